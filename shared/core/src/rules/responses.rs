//! When the pending request is answered, and what its response leaves behind.

use jiff::Timestamp;
use trueup_contract::{Attributes, Removal};

use super::{drain, lineage, status};
use crate::cloudformation::{Operation, Outcome, RequestHeader, Response, StackPhase};
use crate::history::{EventKind, HistoryEntry};
use crate::model::{
    Deploy, EarlierId, Goal, Health, Incarnation, IncarnationId, Origin, Pending, Record, Task,
};

const TOMBSTONES_KEPT: usize = 4;

/// The response that is due because CloudFormation is about to stop listening.
pub fn if_out_of_time(record: &Record, now: Timestamp) -> Option<Response> {
    let header =
        record.pending.as_ref().map(|pending| &pending.header).filter(|header| now >= header.answer_by())?;
    Some(match has_deleted_all(record) {
        true => Response::done(header),
        false => drain::response_when_out_of_time(record)
            .unwrap_or_else(|| Response::failed(header, &record.status.timeout_reason(header))),
    })
}

/// A rollback is not reported complete while its predecessor is still being brought back.
pub fn if_deleted(record: &Record) -> Option<Response> {
    let is_rolling_back = record.active().is_some_and(|active| active.task() == Some(Task::RollBack));
    let pending = record.pending.as_ref().filter(|_| has_deleted_all(record) && !is_rolling_back)?;
    Some(Response::done(&pending.header))
}

fn has_deleted_all(record: &Record) -> bool {
    let is_removed = |id: &IncarnationId| record.get(*id).is_none_or(Incarnation::is_removed);
    matches!(&record.pending, Some(Pending { goal: Goal::Delete(ids), .. }) if ids.iter().all(is_removed))
}

/// Answers a deploy with what its incarnation last showed.
pub fn success(header: &RequestHeader, incarnation: &Incarnation, secrets: Option<&Attributes>) -> Response {
    match incarnation.resource.cloud_id.clone().or(incarnation.stack_ids.physical_id.clone()) {
        Some(id) => Response::deployed(header, id, incarnation.resource.attributes.clone(), secrets),
        None => Response::failed(header, "the resource has no id"),
    }
}

/// Applies the response that stands for the pending request, whoever decided it.
pub fn on_responded(record: &mut Record, response: &Response, now: Timestamp) {
    let built_id = record.latest().and_then(|latest| latest.resource.cloud_id.clone());
    let Some(Pending { header, operation, phase, goal }) = record.pending.take() else { return };
    let entry = match (goal, &response.outcome) {
        (Goal::Deploy(deploy), Outcome::Success { data, .. }) => {
            record.unconfirmed_create_at = (operation == Operation::Create).then(|| header.started_at());
            publish(record, *deploy, &response.physical_id, now);
            let is_done = record.active().is_some_and(|active| active.task().is_none());
            is_done.then(|| deployed(record.status.health, phase, data))
        }
        (Goal::Delete(ids), Outcome::Success { .. }) => {
            add_tombstone(record, &ids, &response.physical_id);
            None
        }
        (goal, Outcome::Failure { reason }) => {
            match goal {
                Goal::Deploy(deploy) => abandon(record, *deploy, operation, now),
                Goal::Delete(ids) => halt(record, &ids, phase, reason),
            }
            record.status.set(Health::Failed, reason);
            Some(HistoryEntry::new(EventKind::ResourceFailed, reason).about(built_id))
        }
    };
    match entry {
        Some(entry) => record.log(entry.caused_by(&header.request_id), now),
        None => status::report_if_gone(record),
    }
}

fn deployed(health: Health, phase: StackPhase, outputs: &Attributes) -> HistoryEntry {
    let is_rollback = phase == StackPhase::RollingBack;
    let done = if is_rollback { "rolled back" } else { "deployed" };
    match health {
        Health::Missing | Health::Failed => {
            HistoryEntry::new(EventKind::Changed, format!("{done}, but the resource is still {health:?}"))
        }
        _ if is_rollback => HistoryEntry::new(EventKind::Changed, "rolled back, since the deploy failed"),
        _ => HistoryEntry { outputs: outputs.clone(), ..HistoryEntry::new(EventKind::ResourceReady, done) },
    }
}

fn publish(record: &mut Record, deploy: Deploy, physical_id: &str, now: Timestamp) {
    record.tombstones.retain(|deleted| deleted != physical_id);
    record.current = Some(deploy.incarnation);
    // It may be the fix for a rotation that failed.
    record.rotation.take_if(|_| !deploy.is_rollback);
    for incarnation in &mut record.incarnations {
        if incarnation.id == deploy.incarnation {
            take_declaration(incarnation, &deploy, physical_id);
        } else if incarnation.stack_ids.physical_id.take_if(|held| held == physical_id).is_some() {
            // With the id unchanged CloudFormation sees no replacement, and sends no Delete.
            incarnation.remove(Removal::Release, now);
        }
    }
}

fn take_declaration(incarnation: &mut Incarnation, deploy: &Deploy, physical_id: &str) {
    let declaration = std::mem::replace(&mut incarnation.declaration, deploy.declaration.clone());
    let is_unfinished = incarnation.timing.waiting_since.is_some();
    // What is still being built is all its deploy's, but an adopted resource has drift to tell apart.
    let is_update_of_adopted = incarnation.is_published() && incarnation.origin.adopted().is_some();
    if is_unfinished && (is_update_of_adopted || !incarnation.is_being_built()) {
        incarnation.supersede(declaration.clone());
    }
    let ids = &mut incarnation.stack_ids;
    ids.earlier.retain(|earlier| earlier.id != physical_id);
    if let Some(id) = ids.physical_id.replace(physical_id.to_owned()).filter(|held| held != physical_id) {
        ids.earlier.push(EarlierId { id, declaration });
    }
    if let (Origin::Created { settled_adopt }, Some(adopt)) =
        (&mut incarnation.origin, &deploy.declaration.policies.adopt)
    {
        *settled_adopt = Some(adopt.clone());
    }
    incarnation.set_task(is_unfinished.then_some(Task::FinishDeploy));
}

fn abandon(record: &mut Record, deploy: Deploy, operation: Operation, now: Timestamp) {
    match record.get_mut(deploy.incarnation) {
        Some(built) if !built.is_published() => built.abandon(now),
        Some(updated) if !deploy.is_untouched => updated.supersede(deploy.declaration),
        _ => {}
    }
    if let Some(current) = record.current.filter(|_| operation == Operation::Update) {
        lineage::roll_back_to(record, current, now);
    }
}

fn add_tombstone(record: &mut Record, ids: &[IncarnationId], physical_id: &str) {
    for deleted in record.incarnations.iter_mut().filter(|deleted| ids.contains(&deleted.id)) {
        deleted.unpublish();
    }
    record.tombstones.retain(|deleted| deleted != physical_id);
    record.tombstones.insert(0, physical_id.to_owned());
    record.tombstones.truncate(TOMBSTONES_KEPT);
}

/// A release destroys nothing, so it goes on. So does a drain, which has not failed by taking long.
fn halt(record: &mut Record, ids: &[IncarnationId], phase: StackPhase, reason: &str) {
    let is_being_destroyed = |kept: &&mut Incarnation| {
        ids.contains(&kept.id) && kept.is_removing() && kept.removal() == Some(Removal::Destroy)
    };
    for kept in record.incarnations.iter_mut().filter(is_being_destroyed) {
        if kept.is_draining() {
            if phase == StackPhase::Forward {
                kept.unpublish();
            }
            continue;
        }
        kept.fail_delete();
        // After a cleanup the stack succeeds all the same. One that is being deleted fails, and lets
        // go of the resource only if a person tells it to.
        match phase {
            StackPhase::Forward | StackPhase::RollingBack => drop(kept.note_leftover(reason)),
            StackPhase::Deleting | StackPhase::Unknown => kept.leftover.why = None,
        }
    }
}
