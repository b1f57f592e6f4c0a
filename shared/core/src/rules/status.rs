//! Turns what a step saw into status, history and events.

use jiff::Timestamp;
use serde_json::Value;
use trueup_contract::{Change, Condition, Difference, Plan, Removal, Role, Rotatable};

use super::policy::Permitted;
use crate::history::{EventKind, HistoryEntry};
use crate::model::{Drift, Health, Incarnation, IncarnationId, Phase, Record, Rotation};

/// Enough to act on; `trueup drift` shows the rest.
const MOST_DRIFT_KEPT: usize = 40;

/// `next` is the first change that is about to be made.
pub fn report<A>(
    record: &mut Record,
    id: IncarnationId,
    condition: &Condition,
    permitted: &Permitted,
    next: Option<&Change<A>>,
    now: Timestamp,
) {
    let activity = match (condition, next) {
        (Condition::Working { on, .. }, _) => Some(on.clone()),
        (_, next) => next.map(|change| format!("changing {}", change.difference)),
    };
    report_drift(record, &permitted.drift, activity.is_some(), None, now);
    let is_drifted = |field: &str| permitted.drift.iter().any(|drift| drift.difference.field == field);
    record[id].repairs.forget_lasting(is_drifted, now);

    let describe =
        |drift: &Drift| Some(format!("{}: {}", drift.difference.field, drift.left_because.as_ref()?));
    let (left, status, is_deploying) =
        (permitted.drift.iter().find_map(describe), &record.status, record.is_deploying(id));
    let (health, detail) = match (condition, activity, left) {
        (Condition::Failed(why), ..) => return report_failure(record, why, now),
        (_, Some(activity), _) if is_deploying => (Health::Deploying, activity),
        (Condition::Degraded(why), ..) => (Health::Degraded, why.clone()),
        _ if permitted.leftover.is_some() => {
            (Health::Degraded, permitted.leftover.clone().unwrap_or_default())
        }
        (Condition::Finished(why), ..) => (Health::Finished, why.clone()),
        // A repair that keeps being refused stays failed, and is not announced at every try.
        (_, Some(_), _) if status.health == Health::Failed => return,
        (_, Some(activity), _) if !status.repairing.is_empty() => (Health::Repairing, activity),
        (_, _, Some(left)) if permitted.is_contended => return report_contention(record, &left, now),
        (Condition::Absent, _, left) => (Health::Missing, left.unwrap_or_default()),
        (_, _, Some(left)) => (Health::Drifted, left),
        (_, activity, None) => match (&record[id].stack_ids.physical_id, &record[id].resource.cloud_id) {
            (Some(held), Some(live)) if held != live && !is_deploying => {
                (Health::Ready, format!("rebuilt as {live}; the stack holds {held} until its next update"))
            }
            _ => (Health::Ready, activity.unwrap_or_default()),
        },
    };
    // Whatever raises the alarm is announced once.
    if health == Health::Degraded && !record.status.health.needs_attention() {
        record.log(HistoryEntry::new(EventKind::ResourceFailed, &detail), now);
    }
    record.status.set(health, detail);
}

/// Drift is announced once when it appears, however many steps its repair takes.
pub fn report_drift(
    record: &mut Record,
    drift: &[Drift],
    is_unfinished: bool,
    loss: Option<&str>,
    now: Timestamp,
) {
    let (status, found) = (&mut record.status, &drift[..drift.len().min(MOST_DRIFT_KEPT)]);
    let mut new = Vec::new();
    if !status.repairing.contains(&Difference::loss()) {
        let known = || status.drift.iter().map(|known| &known.difference).chain(&status.repairing);
        let differences = found.iter().map(|drift| drift.difference.clone());
        new.extend(differences.filter(|it| known().all(|known| known.field != it.field)));
        for drift in found.iter().filter(|drift| drift.left_because.is_none()) {
            if status.repairing.iter().all(|known| known.field != drift.difference.field) {
                status.repairing.push(drift.difference.clone());
            }
        }
    }
    status.repairing.truncate(MOST_DRIFT_KEPT);
    status.drift = found.to_vec();
    let mut corrected = if is_unfinished { Vec::new() } else { std::mem::take(&mut status.repairing) };
    corrected.retain(|repaired| found.iter().all(|drift| drift.difference.field != repaired.field));

    for (what, differences) in [(EventKind::DriftDetected, new), (EventKind::DriftCorrected, corrected)] {
        if !differences.is_empty() {
            let fields: Vec<_> = differences.iter().map(|difference| difference.field.as_str()).collect();
            let message = loss.map_or_else(|| fields.join(", "), str::to_owned);
            let mut entry = HistoryEntry::new(what, message).listing(differences);
            if what == EventKind::DriftDetected {
                let fields = entry.differences.iter().map(|it| it.field.clone()).collect();
                entry.calls = record.status.trail.blame(fields, now);
            }
            record.log(entry, now);
        }
    }
    record.status.trail.age(!found.is_empty(), now);
}

/// `volatile` are the outputs that move in normal use.
pub fn report_outputs<A>(
    record: &mut Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    volatile: &[&str],
    now: Timestamp,
) {
    if matches!(plan.condition, Condition::Off(_)) {
        // The stack keeps the last ids that it could have been given, and gets an empty one for what is new.
        let known = &mut record[id].resource.attributes;
        for (name, value) in plan.attributes.iter().flatten() {
            if !value.is_empty() || !known.contains_key(name) {
                known.insert(name.clone(), value.clone());
            }
        }
        return;
    }
    let is_requested = record.deploy_of(id).is_some();
    let is_settled = !matches!(plan.condition, Condition::Working { .. });
    let Some(outputs) = plan.attributes.clone().filter(|_| is_requested || is_settled) else { return };
    let known = std::mem::replace(&mut record[id].resource.attributes, outputs.clone());
    // An output that is only now known has not changed.
    let has_changed = |(name, value): &(&String, &String)| {
        !volatile.contains(&name.as_str())
            && known.get(*name).is_some_and(|known| !known.is_empty() && known != *value)
    };
    let changed: Vec<_> = outputs.iter().filter(has_changed).map(|(name, _)| name.as_str()).collect();
    if !is_requested && !changed.is_empty() {
        let mut message = changed.join(", ");
        if let Some(held) =
            record[id].stack_ids.physical_id.as_ref().filter(|held| Some(*held) != plan.cloud_id.as_ref())
        {
            message.push_str(&format!("; the stack holds {held} until its next update"));
        }
        record.log(HistoryEntry { outputs, ..HistoryEntry::new(EventKind::OutputsChanged, message) }, now);
    }
}

pub fn report_contention(record: &mut Record, detail: &str, now: Timestamp) {
    let fields: Vec<_> = record.status.drift.iter().map(|drift| drift.difference.field.clone()).collect();
    let call = record.status.trail.last_touch(&fields).cloned();
    let detail =
        call.as_ref().map_or(detail.to_owned(), |call| format!("{detail}. The last call was {call}"));
    if record.status.health != Health::Contended {
        let entry = HistoryEntry::new(EventKind::ResourceFailed, format!("contended: {detail}"));
        record.log(HistoryEntry { calls: Vec::from_iter(call), ..entry }, now);
    }
    record.status.set(Health::Contended, detail);
}

pub fn report_failure(record: &mut Record, why: &str, now: Timestamp) {
    if record.status.health != Health::Failed {
        record.log(HistoryEntry::new(EventKind::ResourceFailed, why), now);
    }
    record.status.set(Health::Failed, why);
}

pub fn report_leftover(record: &mut Record, id: IncarnationId, why: &str, now: Timestamp) {
    let leftover = &mut record[id];
    if leftover.note_leftover(why) {
        let entry =
            HistoryEntry::new(EventKind::ResourceFailed, leftover.describe_leftover().unwrap_or_default());
        let entry = entry.about(leftover.resource.cloud_id.clone());
        record.log(entry, now);
    }
}

/// What the other incarnations are doing shows in the status unless a deploy, or worse trouble, does.
pub fn show_others(record: &mut Record) {
    let is_released =
        |id| record.get(id).is_some_and(|held| held.phase() == Phase::Removed(Removal::Release));
    if !record.is_managed() && record.current.is_some_and(is_released) {
        // Whichever incarnation ended last, the stack's own is the one that users ask about.
        record.status.set(Health::Released, "");
    }
    let (is_active, health) = (record.active().is_some(), record.status.health);
    if record.deploy().is_some() {
        return;
    }
    if is_active && health.needs_attention() {
        // What could not be removed may be what keeps it from coming back.
        let detail = &record.status.detail;
        let leftover =
            record.describe_leftover().filter(|it| health == Health::Missing && !detail.contains(it));
        if let Some(leftover) = leftover {
            record.status.set(health, format!("{leftover}. It is missing: {detail}"));
        }
        return;
    }
    let drain = record.incarnations.iter().find_map(Incarnation::describe_drain);
    // An open Delete may be the next try at a leftover.
    let trouble = record.describe_trouble().filter(|_| record.pending.is_none() || drain.is_some());
    let is_quiet = if is_active {
        matches!(health, Health::Ready | Health::Drifted | Health::Off)
    } else {
        health != Health::Failed
    };
    let (health, detail) = match (trouble, drain, &record.rotation) {
        (Some(trouble), None, _) if !is_active => (Health::Failed, trouble),
        (Some(trouble), ..) => (Health::Degraded, trouble),
        _ if !is_quiet => return,
        (None, Some(drain), _) => (Health::Draining, drain),
        (None, None, Some(Rotation::Building { activity, .. })) => {
            (Health::Deploying, format!("rotating: {activity}"))
        }
        (None, None, _) if health == Health::Draining => (Health::Deleting, "terminating".to_owned()),
        (None, None, _) => return,
    };
    record.status.set(health, detail);
}

pub fn report_address<A>(record: &mut Record, id: IncarnationId, plan: &Plan<Value, A>, now: Timestamp) {
    let Some(cloud_id) = plan.cloud_id.as_ref().filter(|_| plan.rollout.has_address) else {
        if plan.rollout.rotation == Rotatable::No && record.role_of(id) == Role::Only {
            record.status.address = None;
        }
        return;
    };
    let before = record.status.address.replace(cloud_id.clone());
    if before.as_ref() != Some(cloud_id) {
        let message = before
            .map_or(format!("it names {cloud_id}"), |before| format!("it names {cloud_id}, not {before}"));
        record.log(HistoryEntry::new(EventKind::AddressChanged, message).about(Some(cloud_id.clone())), now);
    }
}

/// A failed Create keeps its reason until the rollback's Delete.
pub fn report_if_gone(record: &mut Record) {
    if record.is_managed() {
        return;
    }
    let status = &mut record.status;
    status.drift.clear();
    status.capacity.clear();
    status.announced.clear();
    let is_deleted = !record.tombstones.is_empty() || status.health == Health::Deleting;
    if is_deleted && status.health != Health::Released && record.pending.is_none() {
        status.set(Health::Deleted, "");
    }
}
