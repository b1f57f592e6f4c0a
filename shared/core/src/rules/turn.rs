//! One incarnation's part in a step, in the order in which the engine calls it.

use jiff::Timestamp;
use serde_json::Value;
use trueup_contract::{CloudError, Condition, Plan};

use super::context::{Context, Decision, Facts, Need, Reply, StackCheck, Turn, Wake, Work};
use super::writes::Applied;
use super::{converge, metering, overlap, remove, retry, rotation, update};
use crate::model::{IncarnationId, Record};

/// The claim that must still be ours, since nothing is removed on the strength of the record alone.
pub fn claim_to_verify(record: &Record, id: IncarnationId) -> Option<String> {
    let (incarnation, resource) = (&record[id], &record[id].resource);
    let is_at_stake = incarnation.is_removing() && incarnation.writes.touched;
    resource.cloud_id.clone().filter(|cloud_id| is_at_stake && resource.claims.contains(cloud_id))
}

/// Ends the turn if it needs no plan.
pub fn begin(record: &mut Record, id: IncarnationId, has_lost_claim: bool, cx: &Context<'_>) -> Option<Turn> {
    let incarnation = &record[id];
    let has_inherited = incarnation.resource.is_rebuild && cx.kind.profile().inherits_parts;
    match incarnation.removal().filter(|_| incarnation.is_removing()) {
        Some(how) if has_lost_claim => Some(remove::leave_to_its_holder(record, id, how, cx)),
        Some(how) if !incarnation.writes.touched && !has_inherited => {
            Some(remove::finish(record, id, how, cx))
        }
        None if is_beside_active(record, id) => rotation::stop(record, cx),
        None if incarnation.is_active() => update::make_room(record, id, cx).map(Turn::from),
        _ => None,
    }
}

pub fn on_plan_failed(record: &mut Record, id: IncarnationId, error: &CloudError, cx: &Context<'_>) -> Turn {
    match error {
        CloudError::NotYet { .. } if record[id].is_active() => {
            retry::after_throttled_read(record, id, error, cx).into()
        }
        _ => on_error(record, id, error, cx),
    }
}

/// `observed_at` is when the reads began: one slow read does not make the others any fresher.
pub fn on_planned<A>(record: &mut Record, id: IncarnationId, plan: &Plan<Value, A>, observed_at: Timestamp) {
    // A plan that tells of a failure need not list what differs.
    if !matches!(plan.condition, Condition::Failed(_)) {
        record[id].writes.confirm(plan.changes.iter().map(|change| &change.difference));
    }
    record[id].writes.forget_old(observed_at);
    metering::take(record, id, plan, observed_at);
}

/// The next fact to fetch. Once there is none, [`decide`] has all that it needs.
pub fn need<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> Option<Need> {
    match record[id].is_active() {
        true if is_beside_active(record, id) => overlap::need(record, id, plan, facts, cx),
        true => converge::need(record, id, plan, facts, cx),
        false => remove::need(record, id, plan, facts, cx),
    }
}

pub fn decide<A>(
    record: &mut Record,
    id: IncarnationId,
    plan: Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> Decision<A> {
    match (facts.stack_check, record[id].is_active()) {
        (Some(StackCheck::Changed), _) => Wake::Again.into(),
        (Some(StackCheck::Unknown), _) => retry::later(record, id, None, cx).into(),
        (_, true) if is_beside_active(record, id) => overlap::decide(record, id, plan, cx),
        (_, true) => converge::decide(record, id, plan, facts, cx),
        (_, false) => remove::decide(record, id, plan, cx),
    }
}

pub fn on_applied(
    record: &mut Record,
    id: IncarnationId,
    work: &Work,
    applied: &Applied,
    cx: &Context<'_>,
) -> Turn {
    if let Some(error) = &applied.failure {
        return on_error(record, id, error, cx);
    }
    let wake = retry::wait(record, id, &work.condition, applied.has_written || work.has_new_topics, cx);
    Turn { reply: (work.is_accepted && !applied.has_held_back).then_some(Reply::Success), wake }
}

fn on_error(record: &mut Record, id: IncarnationId, error: &CloudError, cx: &Context<'_>) -> Turn {
    match record[id].is_active() {
        true if is_beside_active(record, id) => overlap::on_error(record, id, error, cx),
        true => converge::on_error(record, id, error, cx),
        false => remove::on_error(record, id, error, cx),
    }
}

fn is_beside_active(record: &Record, id: IncarnationId) -> bool {
    record.beside_active().is_some_and(|beside| beside.id == id)
}
