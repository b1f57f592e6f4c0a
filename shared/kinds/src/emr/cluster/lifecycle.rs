//! Plans a cluster by the stage that it is in: not launched, alive, or ended.

use trueup_contract::{Change, Condition, Difference, Occasion, Rotatable, Situation, cluster_topic};

use super::context::{ClusterContext, Plan, attributes, new_plan, recognise};
use super::hours::{Hours, look_after_deploy};
use super::immutable::replacing_edits;
use super::memory::{EndReason, Ending};
use super::{EmrCluster, Memory, address, hbase, launch, removal, rollout, running};
use crate::emr::listening::listen;
use crate::emr::route::ClusterEvent;
use crate::emr::scaling::reject_all;
use crate::emr::values::earliest;
use crate::emr::{Action, LiveCluster, Need, Pointer, reading};

pub fn plan(situation: Situation<'_, EmrCluster>) -> Plan {
    let Situation { subject, occasion, spec, previous, mut memory, mut observed, signals } = situation;
    recognise(&subject, &mut memory, &mut observed);
    let pools = spec.pools();
    let context =
        ClusterContext { subject, occasion, spec, previous, pools: &pools, observed: &observed, signals };

    let (hours, pointers) = (Hours::of(&context, &memory), spec.address.pointers());
    memory.draining = None;
    let mut plan = match (&observed.cluster, memory.ending.clone(), memory.cluster_id(&subject)) {
        (_, Some(ending), _) => ended(&context, &memory, ending, true),
        (Some(cluster), ..) if cluster.is_leaving() && launch::should_relaunch(&memory, cluster) => {
            launch::relaunch(&context, &mut memory, cluster)
        }
        (Some(cluster), ..) if cluster.is_leaving() => leaving(&context, &mut memory, cluster),
        (Some(cluster), ..) => {
            let mut plan = running::plan(&context, &mut memory, cluster);
            rollout::plan(&context, &mut memory, cluster, &mut plan);
            memory.idle_moment.hold_other_edits(&mut plan);
            plan
        }
        (None, _, Some(id)) if subject.is_settling(memory.launched_at) => Plan {
            cloud_id: Some(id.to_owned()),
            // A scale request must not be told that trueup does not manage it.
            topics: vec![cluster_topic(id)],
            ..new_plan(Condition::working(format!("cluster {id} is not visible yet")))
        },
        (None, _, Some(id)) => new_plan(Condition::Missing(format!("cluster {id} does not exist"))),
        (None, _, None) => hours.and_then(|hours| hours.while_off(&context)).unwrap_or_else(|| {
            launch::plan(&context, &mut memory).with_changes(address::refusals(&pointers, &observed.pointers))
        }),
    };
    if plan.outcomes.is_empty() {
        let why = match &plan.condition {
            Condition::Failed(why) | Condition::Finished(why) | Condition::Missing(why) => why,
            Condition::Working { on, .. } => on,
            _ => "the cluster is not as declared",
        };
        plan.outcomes = reject_all(signals, why);
    }
    plan.changes.extend(removal::twins(&subject, spec, &memory, &observed));
    plan.wake_at = earliest([plan.wake_at, memory.watch.follow_up(&observed, signals, subject.now)]);
    let mut reads = memory.reads(&subject, spec);
    if memory.suspects_managed_scaling(&observed) {
        reads.managed_scaling = Need::IfOffered;
    }
    plan.check_cost = reads.cost();
    listen(&mut plan, memory.cluster_id(&subject), &observed);
    plan.topics.extend(pointers.iter().filter_map(Pointer::topic));
    plan.reading = reading::complete(plan.reading, &observed, false);
    let protected = observed.cluster.iter().find(|cluster| cluster.is_protected() && !cluster.is_leaving());
    plan.protection = protected.map(|cluster| {
        format!(
            "cluster {} has termination protection; deploy `Instances.TerminationProtected: false` on its own",
            cluster.id
        )
    });
    if let Some(hours) = hours {
        hours.apply_to(&context, &memory, &mut plan);
    }
    look_after_deploy(&context, &mut plan);
    if !spec.hours.is_empty() && previous.is_none_or(|previous| previous.hours != spec.hours) {
        plan.notes
            .push("it exists only in its Hours, so the data in HDFS does not survive the night".to_owned());
    }
    memory.hbase_claim = hbase::claim(spec);
    plan.claims.extend(pointers.iter().map(ToString::to_string).chain(memory.hbase_claim.clone()));
    plan.rollout.may_overlap =
        hbase::root(spec).is_none_or(|root| hbase::root(previous.unwrap_or(spec)) != Some(root));
    if !pointers.is_empty() && plan.rollout.rotation == Rotatable::No {
        plan.rollout.rotation = Rotatable::OnRequest;
    }
    Plan { memory, ..plan }
}

fn leaving(context: &ClusterContext<'_>, memory: &mut Memory, cluster: &LiveCluster) -> Plan {
    let why = context.blank(&cluster.describe());
    if !cluster.has_ended() && cluster.reason_code.is_empty() {
        let mut plan = new_plan(Condition::Working { on: why, announced: true });
        plan.cloud_id = Some(cluster.id.clone());
        return Plan { topics: vec![ClusterEvent::Ended.topic(&cluster.id)], ..plan };
    }
    let came_up = memory.scaling.up_since.is_some();
    let reason = match cluster.reason_code.as_str() {
        _ if context.subject.adopting => EndReason::Lost,
        _ if cluster.has_finished() => EndReason::Finished,
        // The declaration asked for this end too, and a relaunch would run the steps again.
        "STEP_FAILURE" if came_up => EndReason::Finished,
        "USER_REQUEST" => EndReason::Lost,
        _ if came_up => EndReason::Lost,
        _ => EndReason::NeverCameUp,
    };
    let ending = Ending { reason, why, attributes: attributes(cluster) };
    memory.ending = cluster.has_ended().then(|| ending.clone());
    ended(context, memory, ending, false)
}

fn ended(context: &ClusterContext<'_>, memory: &Memory, ending: Ending, was_known: bool) -> Plan {
    let is_update = context.occasion == Occasion::Deploy && context.previous.is_some();
    match ending.reason {
        EndReason::Lost => new_plan(Condition::Missing(ending.why)),
        _ if context.occasion == Occasion::Recreation => new_plan(Condition::Missing(ending.why)),
        // An update may well be the cure for a launch that failed behind an accepted deploy.
        EndReason::NeverCameUp if is_update && was_known => new_plan(Condition::Missing(ending.why)),
        EndReason::NeverCameUp => {
            Plan { cloud_id: memory.id.clone(), ..new_plan(Condition::Failed(ending.why)) }
        }
        EndReason::Finished => {
            let mut attributes = ending.attributes;
            attributes.extend(context.pools.iter().map(|pool| (pool.attribute(), String::new())));
            attributes.extend(memory.pool_index.attributes(context.pools));
            let plan = new_plan(Condition::Finished(ending.why)).with_changes(edits_without_cloud(context));
            Plan { cloud_id: memory.id.clone(), attributes: Some(attributes), ..plan }
        }
    }
}

/// A finished cluster is never relaunched, but an update can declare a different one.
fn edits_without_cloud(context: &ClusterContext<'_>) -> Vec<Change<Action>> {
    let previous = context.previous.filter(|_| context.occasion == Occasion::Deploy);
    let edits = previous.map(|previous| replacing_edits(previous, context.spec)).unwrap_or_default();
    edits.into_iter().map(Difference::replacing).collect()
}
