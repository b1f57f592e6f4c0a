//! Which incarnation each request means.

use jiff::Timestamp;
use trueup_contract::{Declaration, Removal};

use super::{lineage, rotation, stack};
use crate::cloudformation::{
    Request, RequestBody, RequestHeader, Response, Retention, StackPhase, StackResource, is_placeholder,
};
use crate::format::lack_of_room_for;
use crate::history::{EventKind, HistoryEntry};
use crate::model::{Deploy, Goal, Health, Incarnation, IncarnationId, Pending, Record};

/// What CloudFormation has been asked about a request, where the record alone cannot settle it.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Asked if [`contradicts`].
    pub stack_resource: StackResource,
    /// Asked if there is a [`create_in_doubt`].
    pub was_create_missed: bool,
    /// Asked if it [`needs_retention`].
    pub retention: Retention,
}

/// The response to a request that must change nothing.
pub fn screen(record: &Record, request: &Request, now: Timestamp) -> Option<Response> {
    let late = is_late(record, request, now)
        .then(|| "this request arrived after CloudFormation had moved on".to_owned());
    late.or_else(|| lack_of_room_for(record, request)).map(|why| Response::failed(&request.header, &why))
}

/// Once a Create has its stored response or is pending, none is expected late. Any sooner, a step
/// that failed would leave the next one to build it.
pub fn on_taken(record: &mut Record, request: &Request) {
    record.expects_late_create &= !matches!(request.body, RequestBody::Create(_));
}

fn is_late(record: &Record, request: &Request, now: Timestamp) -> bool {
    let header = &request.header;
    let is_overtaken = header.issued_at.is_some() && header.issued_at < record.newest_request_at;
    let is_deleted = match request.body {
        RequestBody::Create(_) => record.expects_late_create && request.phase != StackPhase::Forward,
        RequestBody::Update(_) => {
            header.physical_id.as_ref().is_some_and(|id| record.tombstones.contains(id))
        }
        RequestBody::Delete => false,
    };
    is_overtaken || is_deleted || now >= header.deadline()
}

fn named<'a>(record: &'a Record, header: &RequestHeader) -> Option<&'a Incarnation> {
    record.known_as(header.physical_id.as_deref()?)
}

/// Whether a request contradicts the record, so that only CloudFormation can say which is right.
pub fn contradicts(record: &Record, request: &Request) -> bool {
    record.current.is_some()
        && named(record, &request.header).is_none()
        && request.phase != StackPhase::Unknown
}

/// When the last Create was sent, if this Delete may be its rollback under an id that CloudFormation
/// made up. The Delete may instead belong to a later Create that never arrived, and then the resource
/// was retained. The stack's events since that time tell the two apart.
pub fn create_in_doubt(record: &Record, request: &Request, held: &StackResource) -> Option<Timestamp> {
    let id = request.header.physical_id.as_ref().filter(|id| !record.tombstones.contains(id))?;
    let stack_lacks_our_id = match held {
        StackResource::Id(held) => held == id,
        StackResource::Nothing => matches!(request.phase, StackPhase::RollingBack | StackPhase::Deleting),
        StackResource::Unknown | StackResource::Unlisted | StackResource::Stuck => false,
    };
    record.unconfirmed_create_at.filter(|_| matches!(request.body, RequestBody::Delete) && stack_lacks_our_id)
}

/// Whether the stack's template has a say in a request. A rollback deletes what it has just made
/// whatever the policies are, and CloudFormation shows those Deletes one by one.
pub fn needs_retention(record: &Record, request: &Request) -> bool {
    let is_destroyed =
        |named: &Incarnation| !named.is_removed() && named.removal_on_delete() == Removal::Destroy;
    matches!(request.body, RequestBody::Delete)
        && request.phase != StackPhase::RollingBack
        && named(record, &request.header).is_some_and(is_destroyed)
}

/// Makes a request the pending one, or gives its response if there is nothing to do.
pub fn accept(
    record: &mut Record,
    request: Request,
    evidence: &Evidence,
    now: Timestamp,
) -> Option<Response> {
    on_taken(record, &request);
    let Request { header, phase, body } = request;
    // CloudFormation missed the Create's SUCCESS, so what that built was never handed over.
    if let Some(unheld) =
        record.current.take_if(|_| evidence.was_create_missed).and_then(|id| record.get_mut(id))
    {
        unheld.stack_ids.physical_id = None;
    }
    let (operation, purpose) =
        (body.operation(), if phase == StackPhase::RollingBack { " to roll back" } else { "" });
    let entry =
        HistoryEntry::new(EventKind::Requested, format!("CloudFormation sent {operation:?}{purpose}"));
    record.log(entry.caused_by(&header.request_id), now);
    record.newest_request_at = record.newest_request_at.max(header.issued_at);
    if phase != StackPhase::Unknown {
        record.stack_seen_at = Some(now);
    }
    if named(record, &header).is_some() {
        record.unconfirmed_create_at = None;
    }

    rotation::call_off(record, "its stack is being deployed", now);
    let goal = match body {
        RequestBody::Create(declaration) => {
            create(record, &header, phase, declaration, &evidence.stack_resource, now)
        }
        RequestBody::Update(declaration) => update(record, &header, phase, declaration, now),
        RequestBody::Delete => Ok(Goal::Delete(delete(record, &header, phase, evidence.retention, now))),
    };
    let goal = match goal {
        Ok(goal) => goal,
        Err(response) => return Some(response),
    };
    if let Goal::Deploy(deploy) = &goal {
        record.type_name.clone_from(&deploy.declaration.type_name);
        record.status.set(Health::Deploying, "");
        record.status.repairing.clear();
    }
    record.pending = Some(Pending { header, operation, phase, goal });
    None
}

fn create(
    record: &mut Record,
    header: &RequestHeader,
    phase: StackPhase,
    declaration: Declaration,
    held: &StackResource,
    now: Timestamp,
) -> Result<Goal, Response> {
    if matches!(held, StackResource::Id(id) if record.known_as(id).is_some()) {
        return Err(Response::refused(header, "the stack already holds this resource"));
    }
    if phase == StackPhase::Unknown
        && let Some(existing) = record.active()
        && existing.declaration.fingerprint == declaration.fingerprint
    {
        return Ok(deploy(existing.id, declaration, false));
    }
    // CloudFormation creates only what it does not hold, so whatever we hold was retained.
    stack::keep_only(record, None, now);
    Ok(deploy(begin(record, header, &declaration), declaration, false))
}

fn update(
    record: &mut Record,
    header: &RequestHeader,
    phase: StackPhase,
    declaration: Declaration,
    now: Timestamp,
) -> Result<Goal, Response> {
    let physical_id = header.physical_id.as_deref().unwrap_or_default();
    let adopts = declaration.policies.adopt.is_some();
    let Some(named) = record.known_as(physical_id) else {
        return match phase {
            StackPhase::RollingBack => Err(Response::done(header)),
            _ if record.current.is_none() && (is_placeholder(physical_id) || adopts) => {
                Ok(deploy(begin(record, header, &declaration), declaration, false))
            }
            _ => {
                let reason = format!("trueup does not manage {physical_id} here; add `Adopt: {physical_id}`");
                Err(Response::failed(header, &reason))
            }
        };
    };
    if named.declaration.type_name != declaration.type_name {
        return Err(Response::failed(header, "a resource's type cannot change; give it a new logical id"));
    }
    let named = named.id;
    turn_back_to(record, named, physical_id);

    let declares =
        |held: &&Incarnation| held.is_published() && held.declaration.fingerprint == declaration.fingerprint;
    let is_preferred = |held: &&Incarnation| held.replaced.was_forced || !held.replaced.found_missing;
    let predecessors = record.incarnations.iter().rev().filter(is_preferred);
    let predecessors = predecessors.filter(|_| phase.may_be_rolling_back());
    let earlier = std::iter::once(&record[named]).chain(predecessors).find(declares).map(|held| held.id);
    let (id, is_rollback) = (earlier.unwrap_or(named), earlier.is_some() || phase == StackPhase::RollingBack);

    match record[id].removal() {
        Some(Removal::Release) if is_rollback => {
            // The request may name a resource that the failed update adopted in its place.
            let held = record[id].stack_ids.physical_id.clone().unwrap_or_else(|| physical_id.to_owned());
            turn_back_to(record, id, &held);
            // Nothing is undone, but a later update is an edit of what the stack has gone back to.
            record[id].declaration = declaration;
            record.status.set(Health::Released, "");
            Err(Response::deployed(header, held, record[id].resource.attributes.clone(), None))
        }
        Some(Removal::Release) => adopt_after_release(record, id, header, declaration),
        _ => {
            lineage::resume(record, id, now);
            Ok(deploy(id, declaration, is_rollback))
        }
    }
}

/// An `Adopt` that was merely left in the template can take back what was released, and nothing else.
fn adopt_after_release(
    record: &mut Record,
    released: IncarnationId,
    header: &RequestHeader,
    declaration: Declaration,
) -> Result<Goal, Response> {
    let (released, adopt) = (&record[released], &declaration.policies.adopt);
    let (is_same, is_left_in) =
        (*adopt == released.resource.cloud_id, *adopt == released.declaration.policies.adopt);
    if adopt.is_none() || (is_left_in && !is_same) {
        let id = released.resource.cloud_id.as_ref().or(header.physical_id.as_ref());
        let id = id.map_or("", String::as_str);
        let reason = format!("{id} was released; remove it from the template, or add `Adopt: {id}`");
        return Err(Response::failed(header, &reason));
    }
    // What the update has taken out of the template is an edit, as in any other.
    let former = is_same.then(|| released.declaration.clone());
    let id = begin(record, header, &declaration);
    former.into_iter().for_each(|former| record[id].supersede(former));
    record[id].edits.is_taking_back = is_left_in;
    Ok(deploy(id, declaration, false))
}

/// Gives the incarnations that must be removed before the Delete is answered.
fn delete(
    record: &mut Record,
    header: &RequestHeader,
    phase: StackPhase,
    retention: Retention,
    now: Timestamp,
) -> Vec<IncarnationId> {
    let physical_id = header.physical_id.as_deref().unwrap_or_default();
    let Some(id) = record.known_as(physical_id).map(|named| named.id) else {
        return delete_unanswered(record, physical_id, now);
    };
    if phase == StackPhase::Deleting {
        turn_back_to(record, id, physical_id);
    }
    let is_current = record.current == Some(id);
    let named = &mut record[id];
    if named.stack_ids.physical_id.as_deref() != Some(physical_id) {
        named.stack_ids.earlier.retain(|earlier| earlier.id != physical_id);
        return Vec::new();
    }
    if phase.may_be_rolling_back()
        && let Some(earlier) = named.stack_ids.earlier.last().map(|earlier| earlier.id.clone())
    {
        named.fall_back_to(&earlier);
        lineage::roll_back_to(record, id, now);
        return Vec::new();
    }
    let is_undone = phase == StackPhase::RollingBack;
    let is_retained = if is_current { retention.on_delete } else { retention.on_replace };
    let is_kept = is_retained || (is_undone && named.origin.adopted().is_some());
    named.replaced.deleted_first = false;
    named.resource.is_abandoned |= is_undone && (is_current || named.stack_ids.rolled_back);
    named.remove(if is_kept { Removal::Release } else { named.removal_on_delete() }, now);
    if is_current {
        record.current = None;
        let is_predecessor =
            |other: &&Incarnation| other.id < id && other.is_published() && !other.stack_ids.rolled_back;
        match record.incarnations.iter().rfind(is_predecessor) {
            Some(predecessor) if phase.may_be_rolling_back() => {
                lineage::roll_back_to(record, predecessor.id, now)
            }
            _ => record.status.set(Health::Deleting, ""),
        }
    }
    // A stack that is being deleted removes the roles next, which earlier clusters may still be using.
    let is_awaited = |other: &&Incarnation| {
        other.id == id
            || (phase == StackPhase::Deleting && other.is_removing() && other.resource.drain.is_some())
    };
    record.incarnations.iter().filter(is_awaited).map(|awaited| awaited.id).collect()
}

/// A Delete for an id that we never issued removes only what a Create built and did not hand over.
fn delete_unanswered(record: &mut Record, physical_id: &str, now: Timestamp) -> Vec<IncarnationId> {
    if record.tombstones.iter().any(|deleted| deleted == physical_id) {
        return Vec::new();
    }
    record.expects_late_create = record.incarnations.is_empty() && !is_placeholder(physical_id);
    let is_unanswered = |built: &&mut Incarnation| {
        let is_draining = built.resource.drain.is_some();
        !built.is_published() && !built.is_removed() && !built.is_dropped_leftover() && !is_draining
    };
    let abandon = |built: &mut Incarnation| {
        if !built.is_removing() {
            built.abandon(now);
        }
        built.id
    };
    record.incarnations.iter_mut().filter(is_unanswered).map(abandon).collect()
}

/// The stack holds this physical id, so anything issued after it was rolled back or never arrived.
fn turn_back_to(record: &mut Record, id: IncarnationId, physical_id: &str) {
    record.current = Some(id);
    record[id].fall_back_to(physical_id);
    for later in record.incarnations.iter_mut().filter(|other| other.id > id && other.is_published()) {
        later.stack_ids.rolled_back = true;
    }
}

/// Adds an incarnation that succeeds none.
fn begin(record: &mut Record, header: &RequestHeader, declaration: &Declaration) -> IncarnationId {
    record.last_served = None;
    lineage::add(record, header, declaration.clone(), declaration.policies.adopt.is_some())
}

fn deploy(incarnation: IncarnationId, declaration: Declaration, is_rollback: bool) -> Goal {
    Goal::Deploy(Box::new(Deploy { incarnation, declaration, is_rollback, is_untouched: true }))
}
