//! What is saved before the cloud is written to, and what is noted afterwards.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_contract::{Attempt, Cause, Change, CloudError, Creation, Difference};

use crate::history::{EventKind, HistoryEntry, SCALING};
use crate::model::{IncarnationId, Record, Task};

/// No write starts with less of the lease left than it may take, with the save that follows.
const TIME_TO_WRITE: SignedDuration = SignedDuration::from_secs(30);

/// One call.
pub struct Write<Action> {
    pub action: Action,
    pub purpose: Purpose,
}

pub struct Purpose {
    pub creation: Option<Creation>,
    /// The changes that the call makes, without their actions.
    pub closes: Vec<Change<()>>,
}

/// The writes that are safe to make now. The record has their intents, and must be saved first.
pub struct Batch<Action> {
    pub writes: Vec<(Write<Action>, Attempt)>,
    pub begun: Begun,
}

#[derive(Clone, Copy, Debug)]
pub struct Begun {
    pub at: Timestamp,
    has_held_back: bool,
    written_before: Option<Timestamp>,
}

/// What a batch came to.
pub struct Results {
    /// With what each reply left to remember.
    pub memory: Value,
    pub each: Vec<(Purpose, Result<(), CloudError>)>,
}

#[derive(Debug, Default)]
pub struct Applied {
    pub has_written: bool,
    /// Whether a permitted action was not yet safe to take.
    pub has_held_back: bool,
    /// A refusal, if there was one, and otherwise the first failure.
    pub failure: Option<CloudError>,
}

/// An attempt that is in flight when a step begins belongs to one that crashed.
pub fn recover(record: &mut Record, now: Timestamp) {
    for incarnation in &mut record.incarnations {
        incarnation.writes.intents.recover(now);
    }
}

/// `observed_at` is when the reads behind the writes began.
pub fn begin<A>(
    record: &mut Record,
    id: IncarnationId,
    wanted: Vec<Write<A>>,
    observed_at: Timestamp,
    lease_until: Timestamp,
    now: Timestamp,
) -> Batch<A> {
    let tag_keys: Vec<_> = record.declaration_for(id).tags.keys().cloned().collect();
    let (incarnation, count) = (&mut record[id], wanted.len());
    let attempt = |write: Write<A>| {
        let attempt = match &write.purpose.creation {
            Some(creation) => {
                incarnation.writes.intents.begin(creation, &incarnation.resource.token, observed_at, now)?
            }
            None => Attempt::default(),
        };
        Some((write, attempt))
    };
    let writes: Vec<_> =
        wanted.into_iter().filter(|_| now + TIME_TO_WRITE <= lease_until).filter_map(attempt).collect();
    let begun =
        Begun { at: now, has_held_back: writes.len() < count, written_before: incarnation.writes.written_at };
    if !writes.is_empty() {
        incarnation.writes.touched = true;
        // A crash would leave it unknown whether anything was written.
        incarnation.writes.written_at = Some(now);
        incarnation.timing.waiting_since.get_or_insert(now);
        let known_keys = &mut incarnation.resource.tag_keys;
        known_keys.extend(tag_keys);
        known_keys.sort();
        known_keys.dedup();
        if let Some(deploy) = record.deploy_mut().filter(|deploy| deploy.incarnation == id) {
            deploy.is_untouched = false;
        }
    }
    Batch { writes, begun }
}

pub fn on_results(
    record: &mut Record,
    id: IncarnationId,
    begun: Begun,
    results: Results,
    now: Timestamp,
) -> Applied {
    let (incarnation, mut closed) = (&mut record[id], Vec::new());
    let mut applied = Applied { has_held_back: begun.has_held_back, ..Applied::default() };
    incarnation.resource.memory = results.memory;
    incarnation.writes.written_at = begun.written_before;
    for (Purpose { creation, closes }, result) in results.each {
        if let Some(creation) = creation {
            incarnation.writes.intents.finish(&creation.part, result.as_ref().err(), now);
        }
        if matches!(result, Ok(()) | Err(CloudError::Unknown(_))) {
            closes.iter().for_each(|change| incarnation.writes.note(&change.difference, now));
        }
        match result {
            Ok(()) => closed.extend(closes),
            Err(error @ (CloudError::Refused(_) | CloudError::Denied(_))) => applied.failure = Some(error),
            Err(error) => drop(applied.failure.get_or_insert(error)),
        }
    }
    applied.has_written = !closed.is_empty();
    account_for(record, id, &closed, now);
    applied
}

/// Counts repairs, and adds one history entry for each reason why something was written.
fn account_for(record: &mut Record, id: IncarnationId, closed: &[Change<()>], now: Timestamp) {
    let request_id = record.pending.as_ref().map(|pending| pending.header.request_id.clone());
    let is_rollback = record[id].task() == Some(Task::RollBack) || record.is_stack_rolling_back();
    let (is_active, is_abandoned) = (record[id].is_active(), record[id].resource.is_abandoned);
    let reason = |change: &Change<()>| match change.cause {
        Cause::Housekeeping => "clean-up",
        Cause::Scaling => SCALING,
        Cause::Declaration if !is_active && is_abandoned => "rollback",
        Cause::Declaration if !is_active => "removal",
        Cause::Declaration if !change.is_edit => "repair",
        Cause::Declaration if is_rollback => "rollback",
        Cause::Declaration => "deploy",
    };
    for change in closed {
        record.status.has_scaled |= change.cause == Cause::Scaling;
        // While CloudFormation waits, its timeout ends a fight over an edit.
        if change.cause == Cause::Declaration && is_active && (request_id.is_none() || !change.is_edit) {
            record[id].repairs.count(&change.difference.field, now);
        }
    }
    for wanted in ["deploy", "rollback", "repair", "removal", SCALING, "clean-up"] {
        let differences: Vec<Difference> = closed
            .iter()
            .filter(|change| reason(change) == wanted)
            .map(|change| change.difference.clone())
            .collect();
        if !differences.is_empty() {
            let entry =
                HistoryEntry::new(EventKind::Changed, wanted).about(record[id].resource.cloud_id.clone());
            record.log(HistoryEntry { cause_id: request_id.clone(), ..entry.listing(differences) }, now);
        }
    }
}
