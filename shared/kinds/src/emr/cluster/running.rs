//! Plans a cluster that is starting or up.

use trueup_contract::{Change, Condition, Difference};

use super::carried::Carried;
use super::context::{ClusterContext, Plan, attributes, new_plan};
use super::in_place::{self, POLICY};
use super::pool_index::Found;
use super::settings::MANAGED_SCALING;
use super::spec::{Spec, minimum_slot};
use super::{Memory, reconfigure, replacing, review, swap};
use crate::emr::route::ClusterEvent;
use crate::emr::scaling::slot::{self, Owner, Slot};
use crate::emr::scaling::{Sizes, plan_sizes};
use crate::emr::{Action, Call, Form, LiveCluster, LivePool, Role, Units};

pub fn plan(written: &ClusterContext<'_>, memory: &mut Memory, cluster: &LiveCluster) -> Plan {
    memory.launch_values.learn(written, cluster);
    let [spec, previous] =
        [Some(written.spec), written.previous].map(|spec| memory.launch_values.lay_over(spec?, cluster));
    let (spec, previous) = (spec.as_ref().unwrap_or(written.spec), previous.as_ref().or(written.previous));
    let context = &ClusterContext { spec, previous, pools: &spec.pools(), ..*written };

    let mut plan = Plan { cloud_id: Some(cluster.id.clone()), ..new_plan(Condition::Ready) };
    if let Some(refusal) = context.subject.other_installation(&cluster.tags) {
        return plan.with_changes([refusal]);
    }
    if context.form() != cluster.form {
        let forms =
            [cluster.form, context.form()].map(|form| format!("instance {}s", form.word().to_lowercase()));
        return plan.stopping_at(Difference::new("Instances", &forms[0], &forms[1]));
    }
    let found = match &context.observed.pools {
        Some(live) => {
            let former = previous.map(Spec::pools).unwrap_or_default();
            memory.pool_index.match_pools(
                &context.subject,
                (context.pools, &former),
                live,
                &mut memory.settings,
            )
        }
        None => vec![Found::NotVisibleYet; context.pools.len()],
    };
    let tags = context.subject.tag_changes(&cluster.tags);
    plan.changes
        .extend(replacing::differences(context, cluster, &found).into_iter().map(Difference::replacing));
    plan.changes.extend(tags.into_changes("Tags", |edit| Action::new(&cluster.id, Call::Tag(edit))));

    let minimum = slot::minimum_as_pool(&context.observed.managed_scaling, context.live_pools());
    let sizes = resize(context, memory, cluster, &found, minimum.as_ref(), &mut plan);
    plan.changes.extend(shrunken_by_adoption(context, &found, &sizes));
    if cluster.is_up() && context.observed.pools.is_some() {
        in_place::plan(context, memory, cluster, &found, &sizes, &mut plan);
        let restarts = reconfigure::plan(context, written, memory, cluster, &found, &mut plan);
        plan.changes.extend(swap::additions(context, memory, cluster, &found, &sizes));
        swap::hand_over(context, memory, cluster, &found, &sizes, &mut plan);
        memory.idle_moment.guard(context, cluster, &restarts, &mut plan);
        plan.changes.extend(undeclared(context, memory, &found));
        let live = context.pools.iter().zip(&found).filter_map(|(pool, found)| Some((pool, found.live()?)));
        memory.carried = Carried::of(context.spec, live);
    }

    let knows_all = memory.pool_index.knows_all(context.pools);
    let is_waiting = found.iter().any(|found| matches!(found, Found::NotVisibleYet));
    if !cluster.is_up() {
        plan.condition =
            Condition::Working { on: cluster.describe(), announced: memory.pool_index.is_complete() };
    } else if is_waiting && plan.condition == Condition::Ready {
        plan.condition =
            Condition::working(format!("not all nodes of cluster {} are listed yet", cluster.id));
    }
    if knows_all {
        plan.attributes = Some(
            attributes(cluster).into_iter().chain(memory.pool_index.attributes(context.pools)).collect(),
        );
    }
    plan.topics.extend(ClusterEvent::of_interest(cluster, context.is_managed()));
    if context.subject.is_preview {
        review::complete(written, cluster, &found, &mut plan);
    }
    plan
}

/// Plans the size of the declared pools, of the retired ones and of managed scaling's minimum.
fn resize<'a>(
    context: &ClusterContext<'a>,
    memory: &mut Memory,
    cluster: &LiveCluster,
    found: &[Found<'a>],
    minimum: Option<&'a LivePool>,
    plan: &mut Plan,
) -> Sizes {
    let declared = context.pools.iter().zip(found);
    let core = declared.clone().find(|(pool, _)| pool.role == Role::Core);
    if let Some((pool, live)) = core.and_then(|(pool, found)| Some((pool, found.live()?))) {
        let owner = if cluster.settings["Configurations"].is_null() {
            &context.spec.native
        } else {
            &cluster.settings
        };
        memory
            .scaling
            .replication
            .get_or_insert_with(|| slot::replication(owner, pool.properties(), live.requested));
    }
    if context.observed.pools.is_some() {
        memory.scaling.is_managed = context.is_managed();
    }

    let mut slots: Vec<_> = declared.map(|(pool, found)| pool.slot(context.spec, found.live())).collect();
    for live in context.live_pools().iter().filter(|live| live.role == Role::Task) {
        slots.extend(emptying(live, memory));
    }
    for slot in slots.iter_mut().filter(|slot| slot.role() != Some(Role::Master)) {
        let (owner, field) = match (slot.owner, slot.live) {
            (Owner::ManagedScaling | Owner::AutoScaling, _) => continue,
            (_, Some(live)) if live.has_scaling_policy() => {
                (Owner::AutoScaling, format!("{}.{POLICY}", slot.field))
            }
            (Owner::Declaration, _) if context.is_managed() => {
                (Owner::ManagedScaling, MANAGED_SCALING.to_owned())
            }
            _ => continue,
        };
        // A policy that we added is about to be removed. One that someone else added keeps control of the count.
        slot.is_held = memory.settings.holds(&field);
        if !slot.is_held {
            slot.owner = owner;
        }
    }
    for (pool, slot) in context.pools.iter().zip(&mut slots) {
        swap::start_at_current_size(context, memory, pool, slot);
    }
    slots.extend(minimum_slot(context.spec, minimum));

    let replication = memory.scaling.replication.unwrap_or(1);
    plan_sizes(&context.scaling_input(&slots, replication), &mut memory.scaling, plan)
}

/// The count may only be stale, and core nodes hold HDFS.
fn shrunken_by_adoption(
    context: &ClusterContext<'_>,
    found: &[Found<'_>],
    sizes: &Sizes,
) -> Option<Change<Action>> {
    let (core, found) = context.pools.iter().zip(found).find(|(pool, _)| pool.role == Role::Core)?;
    let (live, wanted) = (found.live()?.requested, sizes.get(&core.field)?.units);
    let show =
        |size: Units| if core.form == Form::Group { size.total().to_string() } else { size.to_string() };
    (context.subject.adopting && !wanted.covers(live)).then(|| {
        Difference::new(&core.field, show(live), show(wanted)).refused(format!(
            "the core is at {}, and an adoption does not shrink it; declare that size, adopt, and then lower it",
            show(live)
        ))
    })
}

/// The slot of a retired pool, until it has been seen empty.
fn emptying<'a>(live: &'a LivePool, memory: &mut Memory) -> Option<Slot<'a>> {
    let retired = memory.pool_index.retired.get_mut(&live.id).filter(|retired| retired.is_emptying())?;
    let has_nodes = live.requested.total() > 0 || memory.scaling.current(live).total() > 0;
    retired.is_emptied = !has_nodes && !live.has_scaling_policy();
    if retired.is_twin {
        memory.settings.hold(&format!("{}.{POLICY}", retired.field), live.properties().scaling_policy());
    }
    let slot = Slot::of_live(live, Owner::Emptying { is_twin: retired.is_twin });
    Some(Slot { field: retired.field.clone(), base: Units::default(), ..slot })
}

/// What others have done to the cluster, and that is left as it is.
fn undeclared(context: &ClusterContext<'_>, memory: &Memory, found: &[Found<'_>]) -> Vec<Change<Action>> {
    let foreign_policy = |field: &str, counts: &str| {
        (!memory.settings.holds(field)).then(|| {
            let why = format!("it is not declared, and {counts} left to it; declare it or remove it");
            Difference::new(field, "present", "absent").reported(why)
        })
    };
    let mut changes = Vec::new();
    if context.is_managed() {
        changes.extend(foreign_policy(MANAGED_SCALING, "the core and task counts are"));
    }
    for (pool, live) in
        context.pools.iter().zip(found).filter_map(|(pool, found)| Some((pool, found.live()?)))
    {
        let field = format!("{}.{POLICY}", pool.field);
        if live.has_scaling_policy() {
            changes.extend(foreign_policy(&field, "the group's count is"));
        } else if let Some(why) = live.policy_failure.as_ref().filter(|_| !pool.scaling_policy().is_null()) {
            changes.push(
                Difference::new(field, "FAILED", "ATTACHED")
                    .reported(format!("EMR could not attach it: {why}")),
            );
        }
    }
    let is_undeclared = |live: &&LivePool| {
        let is_emptying = memory.pool_index.retired.get(&live.id).is_some_and(|retired| !retired.is_emptied);
        // A read may still show the size that a retired pool had.
        let has_nodes = memory.scaling.current(live).total() > 0;
        has_nodes && !live.has_ended() && !is_emptying && !memory.pool_index.has(&live.id)
    };
    changes.extend(context.live_pools().iter().filter(is_undeclared).map(|live| {
        Difference::new(live.field(), format!("{} of size {}", live.id, live.requested.total()), "absent")
            .reported("it is not declared, so it is left alone; declare it or scale it to 0")
    }));
    changes
}
