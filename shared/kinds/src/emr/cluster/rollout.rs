//! Puts a cluster that is up into service: first a successor's checks, then the address.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use trueup_contract::text::digest;
use trueup_contract::{CloudError, Condition, Difference, Occasion, Role, Rotatable};

use super::address;
use super::context::{ClusterContext, Plan};
use super::memory::{Checks, Memory};
use crate::emr::route::ClusterEvent;
use crate::emr::values::{earliest, items};
use crate::emr::{Action, Call, LiveCluster, Receipt, Step};

/// The step property by which a check is found again after a lost reply.
pub const CHECK_MARKER: &str = "trueup.check";
/// Clusters that share a window look at its opening within this time, so as not to be throttled.
const WINDOW_SPREAD: SignedDuration = SignedDuration::from_mins(5);

/// `plan` is that of the cluster as declared.
pub fn plan(context: &ClusterContext<'_>, memory: &mut Memory, cluster: &LiveCluster, plan: &mut Plan) {
    let (subject, observed, wanted) = (&context.subject, context.observed, context.spec.address.pointers());
    plan.rollout.has_address = address::names(&wanted, cluster, observed);
    let (role, has_checks) = (subject.service.role, memory.awaits_checks(subject, context.spec));
    if role == Role::Predecessor {
        return;
    }
    let is_new = role == Role::Successor && !subject.service.was_accepted && !memory.address.was_used();
    let is_built = plan.condition == Condition::Ready && plan.changes.iter().all(|it| it.action().is_none());
    if !cluster.is_up() || (is_new && !is_built && memory.checks != Checks::Sent) {
        plan.changes.extend(address::refusals(&wanted, &observed.pointers));
    } else if !has_checks || have_passed(context, memory, cluster, plan) {
        plan.changes.extend(memory.address.place(&wanted, cluster, (subject, context.occasion), observed));
        note_unread_address(context, memory, plan);
        plan.rollout.may_serve = true;
    }
    if role == Role::Successor
        && (memory.awaits_checks(subject, context.spec) || !(wanted.is_empty() || plan.rollout.has_address))
    {
        // Given attributes, `WaitFor: Accepted` would respond now, and the stack would delete the predecessor.
        plan.attributes = None;
    }
    note_age(context, cluster, plan);
}

/// Only a cluster that is still to get its address waits for it to be readable.
fn note_unread_address(context: &ClusterContext<'_>, memory: &Memory, plan: &mut Plan) {
    let Some(error) =
        context.observed.pointer_failure.as_ref().filter(|_| plan.condition == Condition::Ready)
    else {
        return;
    };
    let why = format!("its Address cannot be read: {error}");
    plan.condition = match (error, context.occasion == Occasion::Routine && memory.address.was_used()) {
        (CloudError::Refused(_) | CloudError::Denied(_), true) => Condition::Degraded(why),
        (CloudError::Refused(_) | CloudError::Denied(_), false) => Condition::Failed(why),
        (_, true) => Condition::Ready,
        (_, false) => Condition::working(why),
    };
}

fn have_passed(
    context: &ClusterContext<'_>,
    memory: &mut Memory,
    cluster: &LiveCluster,
    plan: &mut Plan,
) -> bool {
    let declared = &context.spec.rollout.checks;
    let steps: Vec<&Step> = context.observed.checks.iter().flatten().filter(|step| step.is_check).collect();
    let passed = steps.iter().filter(|step| step.state == "COMPLETED").count();
    if let Some(failed) = steps.iter().find(|step| !step.is_unfinished() && step.state != "COMPLETED") {
        let Step { id, name, state, reason, .. } = failed;
        let reason = if reason.is_empty() { "EMR gives no reason" } else { reason };
        plan.condition = Condition::Failed(
            context.blank(&format!("the check {name} ({id} on {}) is {state}: {reason}", cluster.id)),
        );
        return false;
    }
    if passed >= declared.len() && passed == steps.len() {
        memory.checks = Checks::Passed;
        return true;
    }
    if !steps.is_empty() {
        memory.checks = Checks::Sent;
    } else if memory.checks == Checks::NotSent && context.observed.checks.is_some() {
        let role_arn = context.spec.native["StepExecutionRoleArn"].as_str().map(str::to_owned);
        let call = Call::AddSteps { steps: declared.iter().map(marked).collect(), role_arn };
        let action = Action::new(&cluster.id, call).with_receipt(Receipt::ChecksSent);
        plan.changes.push(Difference::new("Rollout.Checks", "not run", "run").harmless(action));
    }
    let on = format!("{passed} of {} checks have passed on cluster {}", declared.len(), cluster.id);
    plan.condition = Condition::Working { on, announced: !steps.is_empty() };
    plan.topics.push(ClusterEvent::Up.topic(&cluster.id));
    false
}

/// A failure must leave the cluster and the other checks alone, so that its reason can be read.
fn marked(check: &Value) -> Value {
    let mut step = check.clone();
    let marker = json!({"Key": CHECK_MARKER, "Value": "true"});
    step["ActionOnFailure"] = json!("CONTINUE");
    step["HadoopJarStep"]["StepProperties"] =
        items(&check["HadoopJarStep"]["StepProperties"]).iter().cloned().chain([marker]).collect();
    step
}

/// Says whether a rotation is due, or else when to look again.
fn note_age(context: &ClusterContext<'_>, cluster: &LiveCluster, plan: &mut Plan) {
    let (rollout, now) = (&context.spec.rollout, context.subject.now);
    let (Some(max_age), Some(created_at)) = (rollout.max_age, cluster.created_at) else { return };
    let old_at = created_at + SignedDuration::from_secs(max_age);
    let next_chance = |from: Timestamp| match rollout.window.as_ref().map(|when| (when, when.window(from))) {
        Some((when, window)) if !window.is_open => {
            let share = i32::from_str_radix(&digest(&[&cluster.id], 2), 16).unwrap_or(0);
            window.edge.map(|opening| opening + WINDOW_SPREAD.min(when.duration / 2) * share / 256)
        }
        _ => Some(from),
    };
    match next_chance(old_at.max(now)) {
        Some(at) if at <= now => plan.rollout.rotation = Rotatable::Due,
        at => plan.wake_at = earliest([plan.wake_at, at]),
    }
}
