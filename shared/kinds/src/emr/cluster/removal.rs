//! Ends a cluster, or lets go of it.

use serde_json::json;
use trueup_contract::tags::{self, TagChanges};
use trueup_contract::{
    Cause, Change, Condition, Difference, Drain, Impact, Occasion, READ_LAG, Removal, Situation, Subject,
};

use super::context::{ClusterContext, Plan, new_plan, recognise};
use super::settings::PROTECTION;
use super::spec::minimum_slot;
use super::{EmrCluster, Memory, Spec, drain, review};
use crate::emr::route::ClusterEvent;
use crate::emr::scaling::{let_go, reject_all, slot};
use crate::emr::values::earliest;
use crate::emr::{Action, Call, LiveCluster, Observed, Patch, Receipt, Setting};

pub fn plan(situation: Situation<'_, EmrCluster>, removal: Removal) -> Plan {
    let Situation { subject, occasion, spec, mut memory, mut observed, signals, .. } = situation;
    recognise(&subject, &mut memory, &mut observed);
    memory.is_being_released =
        removal == Removal::Release && !observed.cluster.as_ref().is_some_and(LiveCluster::is_leaving);
    // Without any incarnation's tag, it is one that we adopted or whose tags were taken off.
    let is_ours = |cluster: &&LiveCluster| {
        subject.identity.owns(&cluster.tags)
            || (!cluster.tags.contains_key(tags::INCARNATION)
                && subject.other_installation::<Action>(&cluster.tags).is_none())
    };
    let pools = spec.pools();
    let context = ClusterContext {
        subject,
        occasion,
        spec,
        previous: None,
        pools: &pools,
        observed: &observed,
        signals,
    };
    let withdrawal = memory.gives_up_address().then(|| memory.address.withdraw(&subject, &observed));
    let is_addressed = withdrawal.as_ref().is_some_and(|it| !it.is_done);
    let mut plan = match (observed.cluster.as_ref().filter(is_ours), removal) {
        (Some(cluster), Removal::Destroy) => destruction(&context, &mut memory, cluster, is_addressed),
        (Some(cluster), Removal::Release) if !cluster.is_leaving() => release(&context, &mut memory, cluster),
        (None, _)
            if observed.cluster.is_none()
                && memory.ending.is_none()
                && subject.is_settling(memory.launched_at) =>
        {
            new_plan(Condition::working("the cluster is not visible yet"))
        }
        _ => new_plan(Condition::Absent),
    };
    // A refused Delete leaves the cluster in service.
    if let Some(withdrawal) = withdrawal.filter(|it| !it.is_done && plan.refusals().is_none()) {
        plan.changes.extend(withdrawal.changes);
        plan.wake_at = Some(subject.now + READ_LAG / 2);
        plan.rollout.has_address = true;
        if !matches!(plan.condition, Condition::Working { .. }) {
            plan.condition = Condition::working("its Address still names it");
        }
    }
    if let (Some(draining), None) = (&memory.draining, &plan.rollout.drain) {
        plan.rollout.drain = Some(Drain { since: draining.since, waits_for: None, is_overdue: false });
    }
    plan.claims.extend(memory.hbase_claim.clone());
    plan.claims.extend(memory.address.pointers().filter(|_| is_addressed).map(|it| it.to_string()));
    plan.changes.extend(twins(&subject, spec, &memory, &observed));
    plan.outcomes = reject_all(signals, "the resource is being deleted");
    plan.wake_at = earliest([plan.wake_at, memory.watch.follow_up(&observed, signals, subject.now)]);
    if subject.is_preview
        && removal == Removal::Destroy
        && observed.cluster.as_ref().is_some_and(LiveCluster::is_up)
    {
        plan.notes.extend(review::losses(&observed));
    }
    plan.check_cost = memory.reads_for_removal(&subject, spec).cost();
    Plan { memory, ..plan }
}

/// The cluster keeps running, without our tags and without what we added for a while.
fn release(context: &ClusterContext<'_>, memory: &mut Memory, cluster: &LiveCluster) -> Plan {
    let untag = |edit| Action::new(&cluster.id, Call::Tag(edit));
    let mut plan = new_plan(Condition::Ready)
        .with_changes(TagChanges::releasing(&cluster.tags).into_changes("Tags", untag));
    match &context.observed.pools {
        _ if !memory.scaling.may_owe() => {}
        None => plan.condition = Condition::working("looking for capacity to take back"),
        Some(live) => {
            let found = memory.pool_index.match_pools(
                &context.subject,
                (context.pools, &[]),
                live,
                &mut memory.settings,
            );
            let minimum = slot::minimum_as_pool(&context.observed.managed_scaling, live);
            let slots =
                context.pools.iter().zip(found).map(|(pool, found)| pool.slot(context.spec, found.live()));
            let slots: Vec<_> = slots.chain(minimum_slot(context.spec, minimum.as_ref())).collect();
            // Like a deploy, it does not wait for a resize that may never end.
            let context = ClusterContext { occasion: Occasion::Deploy, ..*context };
            let input = context.scaling_input(&slots, memory.scaling.replication.unwrap_or(1));
            let_go(&input, &mut memory.scaling, &mut plan);
        }
    }
    plan
}

/// It waits for the very end, since the nodes hold on to subnets and security groups until then.
fn destruction(
    context: &ClusterContext<'_>,
    memory: &mut Memory,
    cluster: &LiveCluster,
    is_addressed: bool,
) -> Plan {
    if cluster.has_ended() {
        return new_plan(Condition::Absent);
    }
    let mut plan = new_plan(Condition::Ready);
    plan.topics.push(ClusterEvent::Ended.topic(&cluster.id));
    let presence = Difference::new("Cluster", &cluster.id, "absent");
    let was_just_lifted = !context.spec.asks_for_protection()
        && memory.settings.was_just_written(PROTECTION, context.subject.now);
    let may_lift = may_lift_protection(context, memory, cluster);
    if cluster.is_leaving() || memory.is_terminating {
        plan.condition =
            Condition::Working { on: format!("cluster {} is TERMINATING", cluster.id), announced: true };
    } else if cluster.is_protected() && !may_lift && !was_just_lifted {
        plan.changes.push(presence.refused(how_to_lift_protection(&cluster.id)));
    } else if !drain::is_over(context, memory, cluster, is_addressed, &mut plan) {
        plan.changes.push(presence.later(Impact::Disruptive));
    } else if cluster.is_protected() && may_lift {
        plan.changes.extend([unprotection(PROTECTION, cluster), presence.later(Impact::Disruptive)]);
    } else {
        plan.changes.push(presence.disruptive(termination(cluster)));
    }
    plan
}

/// Only protection that EMR turned on by itself, and only where nobody can be counting on it.
fn may_lift_protection(context: &ClusterContext<'_>, memory: &Memory, cluster: &LiveCluster) -> bool {
    let is_unaccepted = context.occasion == Occasion::Rollback;
    memory.is_protected_by_emr
        && match context.spec.termination_protected() {
            Some(false) => true,
            None => is_unaccepted,
            // Declared protection begins when the cluster is up, as it does with one primary node.
            Some(true) => is_unaccepted && !cluster.is_up(),
        }
}

fn unprotection(field: &str, cluster: &LiveCluster) -> Change<Action> {
    let call = Call::Set(Setting::TerminationProtection, Patch::whole(json!(false)));
    Difference::new(field, true, false).disruptive(Action::new(&cluster.id, call))
}

pub fn how_to_lift_protection(id: &str) -> String {
    format!(
        "cluster {id} has termination protection, which trueup never lifts in order to delete; set \
         Instances.TerminationProtected to false and deploy, or run `aws emr modify-cluster-attributes \
         --cluster-id {id} --no-termination-protected`, then delete again"
    )
}

/// Ends the clusters that a repeated launch made besides the one that we keep.
pub fn twins(
    subject: &Subject<'_>,
    spec: &Spec,
    memory: &Memory,
    observed: &Observed,
) -> Vec<Change<Action>> {
    let is_twin = |cluster: &&LiveCluster| {
        !cluster.is_leaving()
            && subject.identity.owns(&cluster.tags)
            && memory.id.as_ref() != Some(&cluster.id)
    };
    let remove = |twin: &LiveCluster| {
        let presence = Difference::new("Twin", &twin.id, "absent");
        let change = if !twin.is_protected() {
            presence.disruptive(termination(twin))
        } else if memory.is_protected_by_emr || spec.has_several_primaries() {
            // trueup never launches with termination protection, so EMR must have turned it on.
            unprotection(&format!("Twin[{}].TerminationProtected", twin.id), twin)
        } else {
            presence
                .reported(format!("{} is a duplicate with termination protection; end it yourself", twin.id))
        };
        change.because(Cause::Housekeeping)
    };
    observed.namesakes.iter().filter(is_twin).map(remove).collect()
}

fn termination(cluster: &LiveCluster) -> Action {
    Action::new(&cluster.id, Call::Terminate).with_receipt(Receipt::Terminated { id: cluster.id.clone() })
}
