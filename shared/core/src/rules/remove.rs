//! Removes an incarnation, and for a day afterwards searches for duplicates that turn up late.

use jiff::SignedDuration;
use serde_json::Value;
use trueup_contract::{Cause, Change, CloudError, Condition, Plan, Remedy, Removal};

use super::context::{Context, Decision, Facts, Need, Reply, Turn, Wake, Work};
use super::{drain, retry, stack, status, update};
use crate::history::{EventKind, HistoryEntry};
use crate::model::{Goal, Health, IncarnationId, Phase, Record};
use crate::schedule::{Cost, TICK};

const LONGEST_SEARCH_INTERVAL: SignedDuration = SignedDuration::from_mins(15);
/// A removal that has made no progress for so long needs a person.
const PATIENCE: SignedDuration = SignedDuration::from_hours(2);

/// A stack whose deletion a drain has failed may since have been told to retain the resource.
pub fn need<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> Option<Need> {
    let is_in_doubt = record[id].resource.drain.is_some() && record[id].is_published();
    (is_in_doubt && plan.would_act() && stack::is_unchecked(record, facts, cx)).then_some(Need::StackCheck)
}

pub fn decide<A>(
    record: &mut Record,
    id: IncarnationId,
    mut plan: Plan<Value, A>,
    cx: &Context<'_>,
) -> Decision<A> {
    let unremovable = plan.changes.iter().find_map(|change| match &change.remedy {
        Remedy::Report(why) if change.cause == Cause::Housekeeping => Some(why.clone()),
        _ => None,
    });
    plan.changes.retain(|change| !matches!(change.remedy, Remedy::Report(_)));
    let incarnation = &mut record[id];
    let Some(how) = incarnation.removal() else {
        // Its Delete failed, so nothing is written. This only notices when a person has removed it.
        let is_gone = plan.changes.is_empty() && !matches!(plan.condition, Condition::Working { .. });
        return if is_gone { finish(record, id, Removal::Destroy, cx).into() } else { Wake::Routine.into() };
    };
    incarnation.resource.memory = plan.memory.take();
    (incarnation.timing.wake_at, incarnation.timing.check_cost) = (plan.wake_at, Cost::of(&plan.check_cost));
    if incarnation.is_removed() {
        if plan.changes.is_empty() && unremovable.is_none() {
            return search_later(record, id, cx).into();
        }
        incarnation.reopen_removal(how);
        return Wake::Again.into();
    }

    let is_retry = incarnation.take_retry();
    if let Some(why) = plan.refusals() {
        // It may be news of how an earlier Delete's attempt ended. What still stands is refused again.
        return if is_retry { Wake::Again.into() } else { on_refused(record, id, &why, cx).into() };
    }
    let has_new_topics = drain::keep(record, id, &mut plan, cx.now);
    match (activity(record, id, &plan.condition, plan.changes.first(), cx), unremovable) {
        (Some(activity), _) => report(record, id, activity, cx),
        (None, Some(why)) => return on_refused(record, id, &why, cx).into(),
        (None, None) => return finish(record, id, how, cx).into(),
    }
    Decision::Apply(plan.changes, Work { condition: plan.condition, has_new_topics, is_accepted: false })
}

/// What the removal is waiting for, unless it is complete.
fn activity<A>(
    record: &Record,
    id: IncarnationId,
    condition: &Condition,
    next: Option<&Change<A>>,
    cx: &Context<'_>,
) -> Option<String> {
    let writes = &record[id].writes;
    match (condition, next) {
        (Condition::Working { on, .. }, _) => Some(on.clone()),
        (_, Some(change)) => Some(format!("removing {}", change.difference.field)),
        _ if writes.intents.unsettled_until(cx.now).is_some() || writes.distrusts_reads() => {
            Some("making sure that an earlier call left nothing behind".to_owned())
        }
        _ => None,
    }
}

fn report(record: &mut Record, id: IncarnationId, activity: String, cx: &Context<'_>) {
    let has_stalled = record[id].timing.waiting_since.is_some_and(|since| since + PATIENCE <= cx.now);
    if has_stalled && !record[id].is_draining() {
        status::report_leftover(record, id, &activity, cx.now);
    }
    if is_awaited(record, id, cx) {
        record.status.set(record.status.health, activity);
    }
}

pub fn finish(record: &mut Record, id: IncarnationId, how: Removal, cx: &Context<'_>) -> Turn {
    let incarnation = &record[id];
    let entry = match how {
        Removal::Destroy => (incarnation.is_published()
            || incarnation.leftover.was_announced
            || incarnation.resource.drain.is_some())
        .then(|| HistoryEntry::new(EventKind::ResourceDeleted, "deleted")),
        Removal::Release if incarnation.resource.is_missing => None,
        Removal::Release => Some(HistoryEntry::new(EventKind::Changed, "released, and left running")),
    };
    end(record, id, how, entry, cx)
}

pub fn leave_to_its_holder(record: &mut Record, id: IncarnationId, how: Removal, cx: &Context<'_>) -> Turn {
    let entry = HistoryEntry::new(EventKind::Changed, "left running, since another declaration manages it");
    end(record, id, how, Some(entry), cx)
}

fn end(
    record: &mut Record,
    id: IncarnationId,
    how: Removal,
    entry: Option<HistoryEntry>,
    cx: &Context<'_>,
) -> Turn {
    let incarnation = &mut record[id];
    let was_shown = incarnation.leftover.was_announced || incarnation.resource.drain.is_some();
    incarnation.finish_removal(how);
    let cloud_id = incarnation.resource.cloud_id.clone();
    record.status.address.take_if(|named| Some(&*named) == cloud_id.as_ref());
    if let (Some(entry), Some(cloud_id)) = (entry, cloud_id) {
        record.log(entry.about(Some(cloud_id)), cx.now);
    }
    if was_shown || record.status.health != Health::Failed {
        match how {
            // A rotation's successor may take longer to go.
            Removal::Release if record.active().is_none() => record.status.set(Health::Released, ""),
            Removal::Destroy if was_shown && !record.is_managed() => record.status.set(Health::Deleting, ""),
            Removal::Release | Removal::Destroy => {}
        }
    }
    status::report_if_gone(record);
    search_later(record, id, cx);
    Wake::Removed.into()
}

/// The longer nothing has turned up, the less likely it is to.
fn search_later(record: &mut Record, id: IncarnationId, cx: &Context<'_>) -> Wake {
    let interval = |since| (cx.now.duration_since(since) / 4).clamp(TICK, LONGEST_SEARCH_INTERVAL);
    record[id].timing.wake_at =
        record[id].writes.intents.search_since(cx.now).map(|since| cx.now + interval(since));
    Wake::Behind
}

pub fn on_error(record: &mut Record, id: IncarnationId, error: &CloudError, cx: &Context<'_>) -> Turn {
    match (record[id].phase(), retry::refusal(record, id, error, cx)) {
        (Phase::Removed(_), _) => search_later(record, id, cx).into(),
        (Phase::DeleteFailed, _) => Wake::Routine.into(),
        (_, Some(why)) => on_refused(record, id, why, cx),
        (_, None) => retry::later(record, id, Some(error), cx).into(),
    }
}

fn on_refused(record: &mut Record, id: IncarnationId, why: &str, cx: &Context<'_>) -> Turn {
    if record.pending.is_some() && is_awaited(record, id, cx) {
        return Turn { reply: Some(Reply::Failure(why.to_owned())), wake: Wake::Routine };
    }
    status::report_leftover(record, id, why, cx.now);
    Wake::Routine.into()
}

/// Whether a Delete, or an incarnation that needs its place, is waiting for this one to go.
fn is_awaited(record: &Record, id: IncarnationId, cx: &Context<'_>) -> bool {
    match (record.pending.as_ref().map(|pending| &pending.goal), record.active()) {
        (Some(Goal::Delete(ids)), _) => ids.contains(&id),
        (_, Some(active)) => update::in_the_way_of(record, active.id, cx).contains(&id),
        _ => false,
    }
}
