//! Events on their way to a plan. Each scale request is accepted or rejected, exactly once.

use jiff::{SignedDuration, Timestamp};
use trueup_contract::{ScaleRequest, Signal, SignalBody, SignalOutcome, cluster_topic};

use crate::history::{EventKind, HistoryEntry};
use crate::model::{Incarnation, IncarnationId, Record, Sighting};

/// So many inputs at once, or so many scale requests within the window, are a flood.
const FLOOD: usize = 20;
const FLOOD_WINDOW: SignedDuration = SignedDuration::from_secs(10);
/// Every step reads the cloud, and EMR allows an account one `DescribeCluster` a second.
const SHORTEST_STEP_IN_A_FLOOD: SignedDuration = SignedDuration::from_secs(2);

/// Keeps a signal for the next plan, unless it is a scale request that is settled at once.
pub fn take(record: &mut Record, inbox_id: String, signal: Signal, all_paused: bool, now: Timestamp) {
    let rejection = match record.seen.check(&signal.id, signal.at) {
        _ if !matches!(signal.body, SignalBody::Scale(_)) => None,
        Sighting::Repeat => return record.inbox.consumed.push(inbox_id),
        Sighting::TooOld => Some("it is too old to be told from a repeat"),
        Sighting::First => (all_paused || record.paused).then_some("scaling is paused; run `trueup resume`"),
    };
    match rejection {
        Some(why) => settle(record, inbox_id, &signal, Err(why), now),
        None => record.inbox.signals.push((inbox_id, signal)),
    }
}

/// In an overlap, requests and alarms are for the incarnation that serves. Hints are for all.
pub(super) fn is_for(record: &Record, id: IncarnationId, signal: &Signal) -> bool {
    let serves = record[id].is_active() && record.overlap().is_none_or(|overlap| overlap.predecessor == id);
    match &signal.body {
        SignalBody::Hint(_) => true,
        SignalBody::Scale(request) => serves && !awaits_stack(record, id, request),
        SignalBody::Alarm { .. } | SignalBody::Reading(_) => serves,
    }
}

/// A request for a cluster that a deploy is leaving waits until the stack has let go of that, or returned to it.
fn awaits_stack(record: &Record, id: IncarnationId, request: &ScaleRequest) -> bool {
    let topic = cluster_topic(&request.cluster);
    let is_named = |it: &Incarnation| it.resource.topics.contains(&topic);
    !is_named(&record[id]) && record.in_reserve().any(is_named)
}

/// A stack whose rollback has failed may never decide.
pub(super) fn stop_waiting_for_stack(record: &mut Record, now: Timestamp) {
    let is_waiting = |record: &Record, signal: &Signal| match (&signal.body, record.active()) {
        (SignalBody::Scale(request), Some(active)) => awaits_stack(record, active.id, request),
        _ => false,
    };
    let why = "the resource was moving to another cluster when its stack failed";
    consume_where(record, is_waiting, &[], why, now);
}

/// Like [`consume`], for those that one incarnation's plan was given. The active one has the last
/// turn, so the hints are left for that.
pub(super) fn consume_for(
    record: &mut Record,
    id: IncarnationId,
    outcomes: &[SignalOutcome],
    otherwise: &str,
    now: Timestamp,
) {
    let is_last = record.active().is_none_or(|active| active.id == id);
    let is_taken = |record: &Record, signal: &Signal| {
        is_for(record, id, signal) && (is_last || !matches!(signal.body, SignalBody::Hint(_)))
    };
    consume_where(record, is_taken, outcomes, otherwise, now);
}

/// Marks the waiting signals as taken. A scale request that has no outcome is rejected.
pub(super) fn consume(record: &mut Record, outcomes: &[SignalOutcome], otherwise: &str, now: Timestamp) {
    consume_where(record, |_, _| true, outcomes, otherwise, now);
}

fn consume_where(
    record: &mut Record,
    is_taken: impl Fn(&Record, &Signal) -> bool,
    outcomes: &[SignalOutcome],
    otherwise: &str,
    now: Timestamp,
) {
    let waiting = std::mem::take(&mut record.inbox.signals);
    let (taken, left): (Vec<_>, _) = waiting.into_iter().partition(|(_, signal)| is_taken(record, signal));
    record.inbox.signals = left;
    for (inbox_id, signal) in taken {
        let outcome = outcomes.iter().find(|outcome| outcome.signal_id == signal.id);
        let result =
            outcome.map_or(Err(otherwise), |outcome| outcome.result.as_deref().map_err(String::as_str));
        settle(record, inbox_id, &signal, result, now);
    }
}

fn settle(
    record: &mut Record,
    inbox_id: String,
    signal: &Signal,
    result: Result<&str, &str>,
    now: Timestamp,
) {
    record.inbox.consumed.push(inbox_id);
    let SignalBody::Scale(request) = &signal.body else { return };
    record.seen.add(&signal.id, signal.at);
    let entry = match result {
        Ok(effect) => HistoryEntry::new(EventKind::ScaleRequestAccepted, effect),
        Err(why) => HistoryEntry::new(EventKind::ScaleRequestRejected, format!("{why} (asked {request})")),
    };
    record.log(HistoryEntry { holder: request.holder.clone(), ..entry.caused_by(&signal.id) }, now);
}

/// Until when a step keeps its lease, so that one resource's flood cannot use up the quota of all.
/// Each input sends a wake-up of its own, and only a lease can hold those off.
pub fn hold_lease_until(record: &Record, inputs_taken: usize, started_at: Timestamp) -> Option<Timestamp> {
    let recent = record.seen.count_since(started_at - FLOOD_WINDOW);
    (inputs_taken > 0 && inputs_taken.max(recent) >= FLOOD).then(|| started_at + SHORTEST_STEP_IN_A_FLOOD)
}
