//! What CloudFormation has let go of without telling us: `Retain` sends no Delete.

use jiff::{SignedDuration, Timestamp};
use trueup_contract::Removal;

use super::context::{Context, Facts, StackCheck};
use super::{lineage, signals};
use crate::cloudformation::StackResource;
use crate::history::{EventKind, HistoryEntry};
use crate::model::{Incarnation, Phase, Record};

const ROUTINE_INTERVAL: SignedDuration = SignedDuration::from_hours(1);
/// For a record that is expecting a Delete which may never come.
const EXPECTANT_INTERVAL: SignedDuration = SignedDuration::from_mins(5);

pub fn check_due_at(record: &Record) -> Option<Timestamp> {
    let is_held = |it: &&Incarnation| {
        it.is_published() || (it.phase() == Phase::DeleteFailed && !it.is_dropped_leftover())
    };
    let held = || record.incarnations.iter().filter(is_held);
    let is_expectant = held().any(|held| Some(held.id) != record.current);
    let interval = if is_expectant { EXPECTANT_INTERVAL } else { ROUTINE_INTERVAL };
    held().next().and(record.stack_seen_at).map(|seen_at| seen_at + interval)
}

/// A stack with a request open holds the resource, and one that was never seen cannot have gone.
pub fn may_check(record: &Record) -> bool {
    record.pending.is_none() && record.stack_seen_at.is_some()
}

/// Whether CloudFormation can be asked what the stack holds, and this step has not asked yet.
pub(super) fn is_unchecked(record: &Record, facts: &Facts, cx: &Context<'_>) -> bool {
    facts.stack_check.is_none() && !cx.is_stack_checked && may_check(record)
}

/// Whether a record's claims will be given up, or would be if its stack turned out to hold nothing.
pub fn is_letting_go(record: &Record) -> Option<bool> {
    let is_leaving = record.incarnations.iter().all(|held| held.removal().is_some());
    (is_leaving || record.stack_seen_at.is_none()).then_some(is_leaving)
}

pub fn on_checked(record: &mut Record, held: &StackResource, now: Timestamp) -> StackCheck {
    let phases = |record: &Record| {
        (record.current, record.incarnations.iter().map(Incarnation::phase).collect::<Vec<_>>())
    };
    let before = phases(record);
    record.stack_seen_at = Some(now);
    match held {
        StackResource::Unknown => {}
        StackResource::Stuck => signals::stop_waiting_for_stack(record, now),
        StackResource::Unlisted => return StackCheck::Unknown,
        StackResource::Nothing => keep_only(record, None, now),
        StackResource::Id(id) => keep_only(record, Some(id), now),
    }
    if phases(record) == before {
        return StackCheck::Unchanged;
    }
    record.log(
        HistoryEntry::new(EventKind::Requested, "the stack let go of a resource without deleting it"),
        now,
    );
    StackCheck::Changed
}

/// Drops every physical id but the one that a settled stack holds. No Delete will come for those.
pub(super) fn keep_only(record: &mut Record, held: Option<&str>, now: Timestamp) {
    let kept = held.and_then(|id| record.known_as(id)).map(|kept| kept.id);
    if let (Some(id), Some(physical_id)) = (kept, held)
        && (record.current != kept || record[id].stack_ids.physical_id.as_deref() != held)
    {
        record[id].fall_back_to(physical_id);
        lineage::roll_back_to(record, id, now);
    }
    record.current = kept;
    for incarnation in &mut record.incarnations {
        incarnation.stack_ids.earlier.clear();
        if Some(incarnation.id) == kept {
            continue;
        }
        let was_held = incarnation.unpublish();
        match incarnation.phase() {
            Phase::Active { .. } if was_held && incarnation.stack_ids.rolled_back => incarnation.abandon(now),
            Phase::Active { .. } if was_held => incarnation.remove(Removal::Release, now),
            Phase::Removing { .. } if was_held && incarnation.is_draining() => {
                incarnation.remove(Removal::Release, now)
            }
            Phase::DeleteFailed if incarnation.leftover.why.is_none() => {
                incarnation.remove(Removal::Release, now)
            }
            _ => {}
        }
    }
}
