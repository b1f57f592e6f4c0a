//! The turn of the incarnation that runs beside the active one. It leaves the status to that.

use serde_json::Value;
use trueup_contract::{Cause, CloudError, Condition, Plan, Role};

use super::context::{Context, Decision, Facts, Need, Turn, Wake, Work};
use super::keep::keep;
use super::{links, retry, rotation, signals, stack};
use crate::history::{EventKind, HistoryEntry};
use crate::model::{IncarnationId, Record};

/// A stack that is deleted under `Retain` sends no Delete, and a rotation must not then end what it retains.
pub fn need<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> Option<Need> {
    let takes_over = record.role_of(id) == Role::Successor && plan.would_act() && !plan.rollout.has_address;
    (takes_over && stack::is_unchecked(record, facts, cx)).then_some(Need::StackCheck)
}

pub fn decide<A>(
    record: &mut Record,
    id: IncarnationId,
    plan: Plan<Value, A>,
    cx: &Context<'_>,
) -> Decision<A> {
    match record.role_of(id) {
        Role::Predecessor => serve(record, id, plan, cx),
        Role::Successor | Role::Only => build(record, id, plan, cx),
    }
}

/// A deploy's predecessor is scaled, and nothing else about it is touched.
fn serve<A>(
    record: &mut Record,
    id: IncarnationId,
    mut plan: Plan<Value, A>,
    cx: &Context<'_>,
) -> Decision<A> {
    if let Condition::Missing(why) = &plan.condition {
        // That ends the overlap, so the successor takes the requests.
        record[id].resource.is_missing = true;
        let entry =
            HistoryEntry::new(EventKind::ResourceFailed, why).about(record[id].resource.cloud_id.clone());
        record.log(entry, cx.now);
        return Wake::Routine.into();
    }
    keep(record, id, &mut plan, cx);
    plan.changes.retain(|change| {
        change.cause == Cause::Scaling && change.action().is_some() && !cx.is_paused(record)
    });
    if plan.changes.is_empty() {
        record[id].put_work_aside();
        return Wake::Routine.into();
    }
    Decision::Apply(
        plan.changes,
        Work { condition: Condition::Ready, has_new_topics: false, is_accepted: false },
    )
}

/// A rotation's successor is built as a deploy's would be, and takes over once it has converged.
fn build<A>(
    record: &mut Record,
    id: IncarnationId,
    mut plan: Plan<Value, A>,
    cx: &Context<'_>,
) -> Decision<A> {
    let (cloud_id, claims) = links::claims(record, id, &plan, cx);
    (record[id].resource.cloud_id, record[id].resource.claims) = (cloud_id, claims);
    let has_new_topics = keep(record, id, &mut plan, cx);
    let refusals = plan.refusals();
    plan.changes.retain(|change| change.is_actionable());
    let activity = match (&plan.condition, refusals, plan.changes.first()) {
        (
            Condition::Failed(why)
            | Condition::Missing(why)
            | Condition::Degraded(why)
            | Condition::Finished(why),
            ..,
        ) => {
            return rotation::fail(record, why, cx.now).into();
        }
        (_, Some(why), _) => return rotation::fail(record, &why, cx.now).into(),
        _ if plan.rollout.may_serve && record.active().is_some_and(|it| it.resource.is_missing) => {
            return rotation::stand_in(record, id, cx.now).into();
        }
        (Condition::Working { on, .. }, ..) => on.clone(),
        (_, _, Some(change)) => format!("changing {}", change.difference),
        _ if record[id].writes.distrusts_reads() => "reading back its last change".to_owned(),
        _ => return rotation::finish(record, id, plan.attributes.unwrap_or_default(), cx.now).into(),
    };
    rotation::report(record, activity);
    Decision::Apply(plan.changes, Work { condition: plan.condition, has_new_topics, is_accepted: false })
}

pub fn on_error(record: &mut Record, id: IncarnationId, error: &CloudError, cx: &Context<'_>) -> Turn {
    let is_in_doubt = record[id].writes.intents.unsettled_until(cx.now).is_some();
    match (retry::refusal(record, id, error, cx).filter(|_| !is_in_doubt), record.role_of(id)) {
        (None, _) => retry::later(record, id, Some(error), cx).into(),
        (Some(why), Role::Predecessor) => {
            record[id].put_work_aside();
            signals::consume_for(record, id, &[], why, cx.now);
            Wake::Routine.into()
        }
        (Some(why), _) => rotation::fail(record, why, cx.now).into(),
    }
}
