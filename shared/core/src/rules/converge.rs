//! Brings the active incarnation in line with its declaration.

use jiff::SignedDuration;
use serde_json::Value;
use trueup_contract::{CloudError, Condition, Difference, Impact, Occasion, Plan, Removal, WaitFor};

use super::context::{Context, Decision, Facts, Need, Reply, SOON, StackCheck, Turn, Wake, Work};
use super::keep::keep;
use super::links::claims;
use super::policy::{Permitted, Policy};
use super::update::{self, UpdateStrategy};
use super::{hours, lineage, retry, rotation, signals, stack, status, unfinished};
use crate::cloudformation::Retention;
use crate::history::{EventKind, HistoryEntry, REPLACING};
use crate::model::{Consent, Drift, Health, IncarnationId, Record, Task};

/// How long a deploy waits for a stack that has let go of a resource to give up its claim.
const HANDOVER: SignedDuration = SignedDuration::from_secs(120);
/// How long an edit waits, with no progress, beside drift that may not be repaired.
const OBSTACLE_PATIENCE: SignedDuration = SignedDuration::from_mins(3);

/// In the order in which [`decide`] uses them.
pub fn need<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> Option<Need> {
    if facts.retention.is_none() && update::needs_retention(record, id, plan, cx) {
        return Some(Need::Retention);
    }
    if strategy(record, id, plan, facts, cx) != UpdateStrategy::InPlace {
        return None;
    }
    match &facts.claims {
        None => return Some(Need::Claims(claims(record, id, plan, cx).1)),
        Some(Err((_, holder))) => {
            let is_fresh =
                record.pending.as_ref().is_some_and(|it| cx.now < it.header.received_at + HANDOVER);
            return (is_fresh && facts.is_being_handed_over.is_none())
                .then(|| Need::Handover(holder.clone()));
        }
        Some(Ok(())) => {}
    }
    let policy = Policy::of(record, id, cx.all_paused);
    let is_missing = matches!(plan.condition, Condition::Missing(_));
    // The stack must still hold a resource that we change or complain about outside a deploy.
    let would_act = || {
        let permitted = policy.permit(&plan.condition, &plan.changes);
        permitted.has_action_among(&plan.changes)
            || hours::is_closing(record, id, plan, cx)
            || (record[id].resource.is_off && plan.condition == Condition::Absent)
            || permitted.drift.iter().any(|it| !record.status.drift.contains(it))
    };
    match facts.stack_check {
        None if stack::is_unchecked(record, facts, cx) && (is_missing || would_act()) => {
            Some(Need::StackCheck)
        }
        Some(StackCheck::Changed | StackCheck::Unknown) => None,
        _ => {
            let destroys_remains = record[id].removal_on_delete() == Removal::Destroy;
            let is_recreated = is_missing && policy.denial_of_recreation().is_none();
            let need =
                (is_recreated && destroys_remains && facts.retention.is_none()).then_some(Need::Retention);
            need.or_else(|| rotation::need(record, id, plan, facts, cx))
        }
    }
}

pub fn decide<A>(
    record: &mut Record,
    id: IncarnationId,
    mut plan: Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> Decision<A> {
    if let Some(turn) = stop_before_writing(record, id, &plan, facts, cx) {
        return turn.into();
    }
    if unfinished::resume(record, id, &plan.condition, cx) {
        return Wake::Again.into();
    }
    let permitted = Policy::of(record, id, cx.all_paused).permit(&plan.condition, &plan.changes);
    let changes = permitted.select(std::mem::take(&mut plan.changes));
    let has_new_topics = keep(record, id, &mut plan, cx);
    if let Some(turn) = hours::decide(record, id, &plan, cx) {
        return turn.into();
    }
    let is_working = matches!(plan.condition, Condition::Working { .. });
    let is_stalled = record[id].timing.waiting_since.is_some_and(|since| since + OBSTACLE_PATIENCE <= cx.now)
        || (record[id].edits.is_unfinished && record.deploy_of(id).is_none());
    match (&plan.condition, &permitted, changes.first()) {
        (Condition::Missing(why), ..) => {
            rotation::consider(record, id, &plan, facts, cx);
            return on_missing(record, id, why, facts, cx).into();
        }
        (Condition::Failed(why), ..) if record.occasion_for(id) != Occasion::Routine => {
            return on_trouble(record, id, why, cx).into();
        }
        (_, Permitted { obstacle: Some(obstacle), .. }, Some(edit))
            if is_stalled && !is_working && !plan.may_wait_long =>
        {
            let why = format!("{} waits for drift that is not repaired: {obstacle}", edit.difference.field);
            return on_trouble(record, id, &why, cx).into();
        }
        _ => {}
    }

    status::report(record, id, &plan.condition, &permitted, changes.first(), cx.now);
    rotation::consider(record, id, &plan, facts, cx);
    if !is_working && changes.is_empty() && !record[id].writes.distrusts_reads() {
        let is_held_up = match record.is_deploying(id) {
            true => matches!(plan.condition, Condition::Degraded(_)) && !permitted.permissions.is_empty(),
            false => record[id].edits.is_unfinished,
        };
        if is_held_up && cx.kind.profile().resumes_edits && record[id].is_published() {
            unfinished::set_aside(record, id, cx);
            return rest(record, id).into();
        }
        return on_converged(record, id, &plan.condition, cx).into();
    }
    let has_only_to_wait = plan.may_wait_long && changes.iter().all(|change| change.action().is_none());
    let accepts = record.deploy_of(id).is_some_and(|deploy| {
        deploy.declaration.policies.wait_for == WaitFor::Accepted || (deploy.is_rollback && has_only_to_wait)
    });
    let is_accepted = accepts && plan.attributes.is_some() && plan.cloud_id.is_some();
    Decision::Apply(
        changes,
        Work { condition: plan.condition, has_new_topics: has_new_topics && is_working, is_accepted },
    )
}

fn strategy<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> UpdateStrategy {
    match facts.retention.clone().unwrap_or(Ok(Retention::default())) {
        Ok(retention) => update::choose(record, id, plan, retention, cx),
        Err(why) if update::needs_retention(record, id, plan, cx) => UpdateStrategy::Refuse(why),
        Err(_) => update::choose(record, id, plan, Retention::default(), cx),
    }
}

/// Ends the turn if the plan must not be acted on: it is refused, replaces, or is about what is not ours.
fn stop_before_writing<A>(
    record: &mut Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    facts: &Facts,
    cx: &Context<'_>,
) -> Option<Turn> {
    match strategy(record, id, plan, facts, cx) {
        UpdateStrategy::InPlace => {}
        UpdateStrategy::Refuse(why) => return Some(on_refused(record, id, &why, cx)),
        UpdateStrategy::Replace(succession) => {
            let edits = plan.changes.iter().filter(|change| change.impact == Impact::Replacing);
            let entry =
                HistoryEntry::new(EventKind::Changed, REPLACING).about(record[id].resource.cloud_id.clone());
            record.log(entry.listing(edits.map(|change| change.difference.clone())), cx.now);
            update::begin_successor(record, id, succession, cx);
            return Some(Wake::Again.into());
        }
    }
    let (cloud_id, names) = claims(record, id, plan, cx);
    if let Some(Err((name, holder))) = &facts.claims {
        if facts.is_being_handed_over == Some(true) {
            return Some(Wake::At(cx.now + SOON).into());
        }
        // By its id, so that a leftover is released without the resource that replaced it.
        let released = if cloud_id.as_ref() == Some(name) { name.clone() } else { holder.to_string() };
        let why = format!(
            "{name} is already managed as {holder}; remove it there, or run `trueup release {released}`"
        );
        return Some(on_refused(record, id, &why, cx));
    }
    (record[id].resource.cloud_id, record[id].resource.claims) = (cloud_id, names);
    if record.deploy().is_some_and(|deploy| deploy.is_untouched && !deploy.is_rollback) {
        let is_edited =
            |field: &&String| plan.changes.iter().any(|it| it.is_edit && it.difference.field == **field);
        record[id].edits.drifted_before = plan.former_fields.iter().filter(is_edited).cloned().collect();
    }
    if record[id].is_adopting() {
        record[id].edits.adoption_disrupts = plan.changes.iter().any(|it| it.impact != Impact::Harmless);
    }
    None
}

/// Nothing is left to do.
fn on_converged(record: &mut Record, id: IncarnationId, condition: &Condition, cx: &Context<'_>) -> Turn {
    let is_first_deploy = record.deploy_of(id).is_some() && !record[id].is_published();
    if let Condition::Degraded(why) = condition
        && is_first_deploy
        && !record[id].resource.was_ready
    {
        return on_refused(record, id, why, cx);
    }
    if record.is_deploying(id) {
        record[id].resource.tag_keys = record.declaration_for(id).tags.keys().cloned().collect();
    }
    let incarnation = &mut record[id];
    let was_accepted = incarnation.task() == Some(Task::FinishDeploy);
    incarnation.finish_work();
    if *condition != Condition::Absent {
        (incarnation.resource.is_missing, incarnation.resource.is_off) = (false, false);
        incarnation.resource.was_ready |= !matches!(condition, Condition::Failed(_));
        incarnation.writes.intents.all_found();
    }
    if was_accepted {
        let outputs = incarnation.resource.attributes.clone();
        record
            .log(HistoryEntry { outputs, ..HistoryEntry::new(EventKind::ResourceReady, "deployed") }, cx.now);
    }
    rest(record, id)
}

/// A rollback succeeds whatever it could not undo, which then shows in the status.
fn rest(record: &Record, id: IncarnationId) -> Turn {
    Turn { reply: record.deploy_of(id).map(|_| Reply::Success), wake: Wake::Routine }
}

pub fn on_error(record: &mut Record, id: IncarnationId, error: &CloudError, cx: &Context<'_>) -> Turn {
    // A refusal may only be the echo of our own attempt whose reply was lost.
    let is_in_doubt = record[id].writes.intents.unsettled_until(cx.now).is_some();
    match retry::refusal(record, id, error, cx).filter(|_| !is_in_doubt) {
        Some(why) => on_refused(record, id, why, cx),
        None => retry::later(record, id, Some(error), cx).into(),
    }
}

/// Stops working towards the declaration, until the next check or the next request.
fn on_refused(record: &mut Record, id: IncarnationId, why: &str, cx: &Context<'_>) -> Turn {
    fail(record, id, why, cx, |record| record[id].finish_work())
}

/// Like a refusal, but its cause may pass.
fn on_trouble(record: &mut Record, id: IncarnationId, why: &str, cx: &Context<'_>) -> Turn {
    fail(record, id, why, cx, |record| unfinished::set_aside(record, id, cx))
}

fn fail(
    record: &mut Record,
    id: IncarnationId,
    why: &str,
    cx: &Context<'_>,
    stop: impl FnOnce(&mut Record),
) -> Turn {
    if record.deploy_of(id).is_some_and(|deploy| !deploy.is_rollback) {
        return Turn { reply: Some(Reply::Failure(why.to_owned())), wake: Wake::Again };
    }
    stop(record);
    signals::consume_for(record, id, &[], why, cx.now);
    status::report_failure(record, why, cx.now);
    rest(record, id)
}

/// The resource as a whole is gone.
fn on_missing(record: &mut Record, id: IncarnationId, why: &str, facts: &Facts, cx: &Context<'_>) -> Turn {
    let (policy, loss, now) = (Policy::of(record, id, cx.all_paused), Difference::loss(), cx.now);
    let denial = policy.denial_of_recreation().or_else(|| update::wait_for_cleanup(record, id, cx));
    let is_contended = policy.is_contended(&loss);
    let finishes_build = policy.finishes_build();
    let was_deleted_by_us = record[id].replaced.deleted_first;
    let drift = Drift { difference: loss.clone(), left_because: denial.clone() };
    let drift = Vec::from_iter((policy.reports_drift() && !was_deleted_by_us).then_some(drift));
    if !std::mem::replace(&mut record[id].resource.is_missing, true) && !was_deleted_by_us {
        record.log(HistoryEntry::new(EventKind::ResourceFailed, why), now);
    }
    status::report_drift(record, &drift, true, Some(why), now);

    let incarnation = &mut record[id];
    if denial.is_some() {
        incarnation.finish_work();
        record.status.repairing.clear();
        match is_contended {
            true => status::report_contention(record, why, now),
            false => record.status.set(Health::Missing, why),
        }
        return rest(record, id);
    }
    // What is left of it is destroyed only if a Delete would destroy it too.
    let is_retained = facts.retention != Some(Ok(Retention::default()));
    let removal = if is_retained { Removal::Release } else { incarnation.removal_on_delete() };
    incarnation.repairs.count(&loss.field, now);
    incarnation.set_task(incarnation.task().or(Some(Task::Repair)));
    incarnation.set_consent(incarnation.consent().or(finishes_build.then_some(Consent::Repair)));
    let memory = cx.kind.inherit(&incarnation.resource.memory).unwrap_or_default();
    lineage::recreate(record, id, memory, removal, now);
    record.status.set(Health::Repairing, why);
    record.log(HistoryEntry::new(EventKind::Changed, format!("recreating, since {why}")), now);
    Wake::Again.into()
}
