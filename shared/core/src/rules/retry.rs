//! When to look again at work that is under way, or whose call has failed.

use jiff::SignedDuration;
use trueup_contract::{CloudError, Condition};

use super::context::{Context, SOON, Wake};
use super::status;
use crate::model::{IncarnationId, Record};
use crate::schedule::{Check, Cost, TICK, poll_delay, retry_delay};

/// How long an expected event may be missing before the first poll goes looking.
const FIRST_POLL: SignedDuration = SignedDuration::from_secs(30);
/// Short enough that a rate-limited API stays busy while a queue of deploys waits for it.
const LONGEST_RETRY_WHILE_AWAITED: SignedDuration = SignedDuration::from_secs(16);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_mins(5);
/// An unattended resource is called failed once so many tries in a row have come to nothing.
const FAILURES_TOLERATED: u32 = 15;

/// The reason, if an error is one that no retry will mend.
pub fn refusal<'e>(
    record: &Record,
    id: IncarnationId,
    error: &'e CloudError,
    cx: &Context<'_>,
) -> Option<&'e str> {
    match error {
        CloudError::Denied(_) if record[id].writes.may_be_denied(cx.now) => None,
        CloudError::Refused(why) | CloudError::Denied(why) => Some(why),
        CloudError::NotYet { .. } | CloudError::Unknown(_) => None,
    }
}

/// After progress that is at once, to confirm it.
pub fn wait(
    record: &mut Record,
    id: IncarnationId,
    condition: &Condition,
    has_progressed: bool,
    cx: &Context<'_>,
) -> Wake {
    let (incarnation, now) = (&mut record[id], cx.now);
    let timing = &mut incarnation.timing;
    timing.failures = 0;
    if has_progressed {
        timing.waiting_since = Some(now);
        return Wake::At(now + SOON);
    }
    let delay = poll_delay(now.duration_since(*timing.waiting_since.get_or_insert(now)));
    match (condition, timing.wake_at) {
        (Condition::Working { announced: true, .. }, _) if incarnation.writes.unconfirmed.is_empty() => {
            Wake::Check(Check {
                at: now + delay.max(FIRST_POLL),
                is_poll: true,
                cost: timing.check_cost.clone(),
            })
        }
        (Condition::Working { .. }, Some(at)) if at < now + SignedDuration::from_mins(2) => {
            Wake::At(at.max(now + SOON))
        }
        _ => Wake::At(cx.after(delay)),
    }
}

/// With no error, it is CloudFormation that could not say whether the stack holds the resource.
pub fn later(record: &mut Record, id: IncarnationId, error: Option<&CloudError>, cx: &Context<'_>) -> Wake {
    let is_awaited = record.pending.is_some() || !record.inbox.signals.is_empty();
    let incarnation = &mut record[id];
    incarnation.timing.failures = incarnation.timing.failures.saturating_add(1);
    let timing = incarnation.timing.clone();
    let is_urgent = is_awaited
        || error.is_none()
        || incarnation.is_busy()
        || timing.waiting_since.is_some()
        || timing.wake_at.is_some_and(|at| at <= cx.now);
    let is_hopeless = !is_awaited && timing.failures > FAILURES_TOLERATED;
    let longest = if is_hopeless { LONGEST_RETRY } else { LONGEST_RETRY_WHILE_AWAITED };
    let mut at = cx.after(retry_delay(timing.failures, longest));
    if let Some(CloudError::NotYet { retry_after: Some(pause), .. }) = error {
        at = at.max(cx.now + (*pause).min(SignedDuration::from_hours(1)));
    }
    match error.map(CloudError::to_string) {
        Some(why) if is_hopeless && incarnation.is_active() => status::report_failure(record, &why, cx.now),
        Some(why) if is_hopeless => status::report_leftover(record, id, &why, cx.now),
        Some(why) => record.status.set(record.status.health, why),
        None => {}
    }
    match is_urgent {
        true => Wake::At(at),
        false => Wake::Check(Check { at: at.max(cx.now + TICK), is_poll: false, cost: timing.check_cost }),
    }
}

/// When many resources start at once and their reads are throttled, each joins the rationed polls
/// rather than keep the quota drained with retries.
pub fn after_throttled_read(
    record: &mut Record,
    id: IncarnationId,
    throttle: &CloudError,
    cx: &Context<'_>,
) -> Wake {
    let retry = later(record, id, Some(throttle), cx);
    let (incarnation, timing) = (&record[id], &record[id].timing);
    let is_starting =
        incarnation.writes.touched && !incarnation.resource.was_ready && timing.check_cost != Cost::default();
    let poll = Check { at: cx.now, is_poll: true, cost: timing.check_cost.clone() };
    if is_starting && timing.failures > 1 { Wake::Check(poll) } else { retry }
}
