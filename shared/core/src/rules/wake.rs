//! Whose turn it is within a step, and when the next step is due.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use trueup_contract::{DriftPolicy, SignalBody};

use super::context::{SOON, Wake};
use super::{links, signals, stack, status};
use crate::REMEMBERED_FOR;
use crate::model::{Incarnation, IncarnationId, Phase, Record, Rotation};
use crate::schedule::{Check, Cost, Schedule, TICK};

/// Even a resource whose drift is ignored has its outputs and its stack looked at.
const IGNORED_INTERVAL: SignedDuration = SignedDuration::from_hours(1);
/// For what could not be removed.
const LEFTOVER_INTERVAL: SignedDuration = SignedDuration::from_mins(5);
/// Up to here, a retry comes sooner than most polls.
const FAILURES_BEFORE_PACING: u32 = 3;

/// The incarnations that have had their turn in this step, each with the phase that it had then.
#[derive(Debug, Default)]
pub struct Turns(BTreeMap<IncarnationId, (Phase, Wake)>);

impl Turns {
    /// What is leaving goes first, since it may be in the way of what is coming.
    pub fn next(&self, record: &Record, now: Timestamp) -> Option<(IncarnationId, Phase)> {
        let is_leaving = |it: &&Incarnation| {
            it.is_removing() || it.is_dropped_leftover() || it.search_at(now).is_some_and(|at| at <= now)
        };
        let beside = record.beside_active().filter(|beside| has_work_beside(record, beside, now));
        let mut waiting = record.incarnations.iter().filter(is_leaving).chain(beside).chain(record.active());
        waiting.find(|next| self.wake_of(next).is_none()).map(|next| (next.id, next.phase().bare()))
    }

    /// Takes what [`Self::next`] gave, and how that turn ended.
    pub fn end(&mut self, record: &Record, (id, phase): (IncarnationId, Phase), wake: Wake, now: Timestamp) {
        let wake = match wake {
            Wake::Again => return,
            Wake::Routine => Wake::Check(routine_check(record, id, phase, now)),
            Wake::Removed => {
                self.0.retain(|_, (_, wake)| *wake != Wake::Behind);
                Wake::Behind
            }
            other => other,
        };
        self.0.insert(id, (phase, wake));
    }

    /// Passes over the active incarnation's turn.
    pub fn postpone(&mut self, record: &Record, wake: Wake) {
        self.0.extend(record.active().map(|active| (active.id, (active.phase().bare(), wake))));
    }

    /// A request that fails changes what every incarnation is for.
    pub fn start_over(&mut self) {
        self.0.clear();
    }

    fn wake_of(&self, incarnation: &Incarnation) -> Option<&Wake> {
        let (phase, wake) = self.0.get(&incarnation.id)?;
        (*phase == incarnation.phase().bare()).then_some(wake)
    }

    /// Every step gives the active incarnation a turn. If a removal's polls set the pace of its retries,
    /// resources that throttle one another would never draw apart.
    fn end_of_backoff(&self, record: &Record) -> Option<Timestamp> {
        let failing = record.active().filter(|active| active.timing.failures > FAILURES_BEFORE_PACING)?;
        if let Wake::At(at) = self.wake_of(failing)? { Some(*at) } else { None }
    }

    pub fn schedule(&self, record: &Record, started_at: Timestamp, now: Timestamp) -> Schedule {
        let mut schedule = Schedule::default();
        let [active, beside] = [record.active(), record.beside_active()].map(|it| it.map(|it| it.id));
        let retry_at = self.end_of_backoff(record);
        for incarnation in &record.incarnations {
            let timing = &incarnation.timing;
            let paced = |at: Timestamp| {
                retry_at.filter(|_| incarnation.is_removing()).map_or(at, |retry_at| at.max(retry_at))
            };
            if let Some(at) = incarnation.search_at(now) {
                schedule.routinely(Check { at, is_poll: false, cost: timing.check_cost.clone() });
            } else if beside == Some(incarnation.id) && !has_work_beside(record, incarnation, now) {
                timing.wake_at.into_iter().for_each(|at| schedule.urgently(at));
            } else if [active, beside].contains(&Some(incarnation.id))
                || incarnation.is_removing()
                || incarnation.is_dropped_leftover()
            {
                match self.wake_of(incarnation) {
                    Some(Wake::At(at)) => schedule.urgently(paced(*at)),
                    Some(Wake::Check(check)) => schedule.routinely(check.clone()),
                    Some(_) => {}
                    None => schedule.urgently(now + SOON),
                }
                // A time that was past before the step began has been acted on, or is being retried.
                if let Some(at) = timing.wake_at.filter(|at| *at > started_at) {
                    schedule.urgently(paced(at));
                }
            }
        }
        if let Some(pending) = &record.pending {
            schedule.urgently(pending.header.answer_by().max(now + SOON));
            schedule.rescue_at = Some(pending.header.rescue_at());
        }
        // This step's look may have come before reads showed somebody's call.
        let has_looked = record.status.checked_at >= Some(started_at);
        if let Some(at) = record.status.trail.shows_at().filter(|at| has_looked && *at > started_at) {
            schedule.urgently(at);
        }
        if let Some(until) = record.paused_until.filter(|_| record.is_managed()) {
            schedule.urgently(until.max(now));
        }
        if !record.outbox.is_empty() || !record.meter.ended.is_empty() || links::are_behind(record) {
            schedule.urgently(now + TICK);
        }
        if let Some(at) = stack::check_due_at(record).filter(|_| schedule.due().is_none()) {
            schedule.routinely(Check { at: at.max(now + TICK), is_poll: false, cost: Cost::default() });
        }
        schedule
    }
}

/// A deploy's predecessor is read only when it may have to be scaled.
fn has_work_beside(record: &Record, beside: &Incarnation, now: Timestamp) -> bool {
    let is_asked = record.inbox.signals.iter().any(|(_, signal)| !matches!(signal.body, SignalBody::Hint(_)));
    is_asked || beside.is_busy() || beside.timing.wake_at.is_some_and(|at| at <= now)
}

fn routine_check(record: &Record, id: IncarnationId, phase: Phase, now: Timestamp) -> Check {
    let (incarnation, policies) = (&record[id], &record.declaration_for(id).policies);
    let is_searching = incarnation.writes.intents.search_since(now).is_some();
    let interval = match (phase, policies.drift_policy) {
        (Phase::Active { .. }, DriftPolicy::Ignore) if !is_searching => {
            // What is left to check is the stack, and other steps must not put that off.
            let until_due = stack::check_due_at(record).map_or(IGNORED_INTERVAL, |at| at.duration_since(now));
            policies.drift_interval.max(until_due.min(IGNORED_INTERVAL))
        }
        (Phase::Active { .. }, _) => policies.drift_interval,
        _ => LEFTOVER_INTERVAL,
    };
    let interval = incarnation.timing.check_interval.map_or(interval, |asked| asked.min(interval));
    Check { at: now + interval, is_poll: false, cost: incarnation.timing.check_cost.clone() }
}

/// For a step that was cut short. `before` is the schedule that it began with.
pub fn after_interruption(schedule: Schedule, before: &Schedule, may_pass: bool, now: Timestamp) -> Schedule {
    let urgent_at = Some(now + if may_pass { SOON * 5 } else { TICK });
    Schedule { urgent_at, rescue_at: schedule.rescue_at.or(before.rescue_at), ..schedule }
}

/// Settles what no turn has, once all have been taken.
pub fn after_turns(record: &mut Record, now: Timestamp) {
    if record.active().is_none() {
        signals::consume(record, &[], "the resource is not being managed", now);
        record.rotation.take_if(|it| !matches!(it, Rotation::Building { .. }));
    }
    record.awake_until.take_if(|until| *until <= now);
    status::show_others(record);
}

/// Forgets what nothing refers to or searches for, and says when the item expires if that leaves nothing.
pub fn forget_old(record: &mut Record, schedule: &Schedule, now: Timestamp) -> Option<Timestamp> {
    record.incarnations.retain(|it| !it.is_removed() || it.is_published() || it.search_at(now).is_some());
    record.seen.forget_old(now);
    (record.incarnations.is_empty() && schedule.due().is_none()).then(|| now + REMEMBERED_FOR)
}
