//! Replaces a resource with no deploy. The successor is built beside it, and then takes its stack's ids.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_contract::properties::format_duration;
use trueup_contract::text::shorten;
use trueup_contract::{Attributes, Condition, Plan, Removal, Rotatable};

use super::context::{Context, Facts, Need, Turn, Wake};
use super::{lineage, stack};
use crate::history::{EventKind, HistoryEntry};
use crate::model::{Health, IncarnationId, Phase, Record, Repairs, Rotation, Task};

/// A successor that is not ready by then has failed.
const TIMEOUT: SignedDuration = SignedDuration::from_hours(2);

/// The claims of which each rotation holds one, until only one of its two resources is left.
pub fn slots(count: u32) -> impl Iterator<Item = String> {
    (1..=count).map(|number| format!("rotation slot {number}"))
}

/// Whether one should begin now, if nothing refuses it and there is a slot.
fn is_wanted<A>(record: &Record, id: IncarnationId, plan: &Plan<Value, A>, cx: &Context<'_>) -> bool {
    let is_due = match record.rotation {
        None => plan.rollout.rotation == Rotatable::Due && plan.condition == Condition::Ready,
        Some(Rotation::Asked) => !matches!(plan.condition, Condition::Working { .. }),
        Some(Rotation::Building { .. } | Rotation::Failed { .. }) => false,
    };
    let is_alone = (record.incarnations.iter())
        .all(|other| other.id == id || other.is_removed() || other.phase() == Phase::DeleteFailed);
    is_due && is_alone && record.pending.is_none() && !record.is_deploying(id) && !cx.is_paused(record)
}

fn refusal<A>(record: &Record, id: IncarnationId, plan: &Plan<Value, A>, cx: &Context<'_>) -> Option<String> {
    let (incarnation, spec) = (&record[id], &record[id].declaration.spec);
    if !matches!(plan.condition, Condition::Ready | Condition::Degraded(_)) {
        Some("it is not running (`trueup recreate` builds a missing one again)".to_owned())
    } else if plan.rollout.rotation == Rotatable::No {
        Some("it has no Address, by which jobs would find its successor".to_owned())
    } else if incarnation.removal_on_delete() == Removal::Release {
        Some("its OnDelete is Retain, so two would be left running; deploy `OnDelete: Delete`".to_owned())
    } else if !plan.rollout.may_overlap && cx.kind.collides(spec, &incarnation.resource.memory, spec) {
        Some("it cannot run beside a successor".to_owned())
    } else {
        plan.protection.clone()
    }
}

/// The slot comes first, since most that are due will find none, and CloudFormation's calls are rationed.
pub(super) fn need<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> Option<Need> {
    if !is_wanted(record, id, plan, cx) || refusal(record, id, plan, cx).is_some() {
        return None;
    }
    match facts.rotation_slot {
        None => Some(Need::RotationSlot { is_asked: record.rotation.is_some() }),
        Some(Ok(_)) if facts.stack_check.is_none() && stack::may_check(record) => Some(Need::StackCheck),
        Some(Ok(_)) if facts.retention.is_none() => Some(Need::Retention),
        Some(_) => None,
    }
}

/// Begins one if it should. The turn of the incarnation that serves goes on either way.
pub(super) fn consider<A>(
    record: &mut Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) {
    if !is_wanted(record, id, plan, cx) {
        return;
    }
    let retained = match &facts.retention {
        Some(Ok(retention)) if retention.on_replace => {
            Some("its UpdateReplacePolicy is Retain, so two would be left running".to_owned())
        }
        Some(Err(why)) => Some(why.clone()),
        _ => None,
    };
    match (refusal(record, id, plan, cx).or(retained), &facts.rotation_slot) {
        // Whoever asked is told, and nothing is wrong with the resource.
        (Some(why), _) if record.rotation.is_some() => {
            record.rotation = None;
            record.log(
                HistoryEntry::new(EventKind::Changed, format!("the rotation was refused, since {why}")),
                cx.now,
            );
        }
        (Some(why), _) => note_failure(record, &why, false, cx.now),
        (None, Some(Ok(slot))) => {
            let successor = lineage::add_copy(record, id);
            record[successor].resource.rotation_slot = Some(slot.clone());
            record[successor].set_task(Some(Task::FinishDeploy));
            let message = if record.rotation.is_some() { "as asked" } else { "since it has reached MaxAge" };
            record.log(HistoryEntry::new(EventKind::Changed, format!("rotating, {message}")), cx.now);
            record.rotation =
                Some(Rotation::Building { successor, since: cx.now, activity: "launching".to_owned() });
        }
        (None, Some(Err(obstacle))) if record.status.health == Health::Ready => {
            record.status.set(Health::Ready, format!("its rotation waits, since {obstacle}"));
        }
        (None, _) => {}
    }
}

/// Ends the successor's turn if it is no longer to be built.
pub(super) fn stop(record: &mut Record, cx: &Context<'_>) -> Option<Turn> {
    let Some(Rotation::Building { since, activity, .. }) = &record.rotation else { return None };
    if record.overlap().is_none() {
        call_off(record, "its stack no longer holds it", cx.now);
    } else if cx.is_paused(record) {
        call_off(record, "it was paused", cx.now);
    } else if *since + TIMEOUT <= cx.now {
        let why = format!("{activity}; the successor was not ready in {}", format_duration(TIMEOUT));
        fail(record, &why, cx.now);
    } else {
        return None;
    }
    Some(Wake::Again.into())
}

pub(super) fn report(record: &mut Record, now_doing: String) {
    if let Some(Rotation::Building { activity, .. }) = &mut record.rotation {
        *activity = now_doing;
    }
}

/// The successor becomes what the stack holds, and its predecessor drains.
pub(super) fn finish(
    record: &mut Record,
    successor: IncarnationId,
    outputs: Attributes,
    now: Timestamp,
) -> Wake {
    hand_over(record, successor, now);
    let heir = &mut record[successor];
    heir.finish_work();
    heir.writes.intents.all_found();
    (heir.resource.was_ready, heir.resource.attributes) = (true, outputs.clone());
    let held = heir.stack_ids.physical_id.clone().unwrap_or_default();
    let message = format!("rotated; the stack holds {held} until its next update");
    record.log(HistoryEntry { outputs, ..HistoryEntry::new(EventKind::OutputsChanged, message) }, now);
    Wake::Again
}

/// With its predecessor gone, the successor takes over before it has the address. Otherwise calling
/// the rotation off could end the only cluster there is, just as jobs begin to find it.
pub(super) fn stand_in(record: &mut Record, successor: IncarnationId, now: Timestamp) -> Wake {
    let attributes = record.active().map(|it| it.resource.attributes.clone()).unwrap_or_default();
    hand_over(record, successor, now);
    record[successor].resource.attributes = attributes;
    record.log(
        HistoryEntry::new(EventKind::Changed, "the rotation's successor takes the place of the missing one"),
        now,
    );
    Wake::Again
}

fn hand_over(record: &mut Record, successor: IncarnationId, now: Timestamp) {
    let Some(predecessor) = record.current.replace(successor) else { return };
    record.rotation = None;
    (record[successor].stack_ids, record[successor].repairs) =
        (record[predecessor].stack_ids.clone(), Repairs::default());
    record[predecessor].unpublish();
    record[predecessor].resource.rotation_slot = record[successor].resource.rotation_slot.take();
    record[predecessor].remove(Removal::Destroy, now);
}

pub(super) fn fail(record: &mut Record, why: &str, now: Timestamp) -> Wake {
    undo(record, now);
    note_failure(record, why, true, now);
    Wake::Again
}

/// Undoes one that is under way, and forgets one that was asked for.
pub(super) fn call_off(record: &mut Record, why: &str, now: Timestamp) {
    if undo(record, now) {
        record.log(
            HistoryEntry::new(EventKind::Changed, format!("the rotation was called off, since {why}")),
            now,
        );
    }
}

fn undo(record: &mut Record, now: Timestamp) -> bool {
    let undone = record.rotation.take_if(|it| !matches!(it, Rotation::Failed { .. }));
    let Some(Rotation::Building { successor, .. }) = undone else { return false };
    record[successor].abandon(now);
    if let Some(current) = record.current {
        // The address may have moved already.
        lineage::roll_back_to(record, current, now);
    }
    true
}

fn note_failure(record: &mut Record, why: &str, holds_back_others: bool, now: Timestamp) {
    let failure = Rotation::Failed { why: shorten(why, 600), holds_back_others };
    record.log(
        HistoryEntry::new(EventKind::ResourceFailed, failure.describe_failure().unwrap_or_default()),
        now,
    );
    record.rotation = Some(failure);
}
