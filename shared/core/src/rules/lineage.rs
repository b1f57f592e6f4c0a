//! How incarnations begin, and how an earlier one comes back.

use jiff::Timestamp;
use serde_json::Value;
use trueup_contract::text::digest;
use trueup_contract::{Declaration, READ_LAG, Removal};

use crate::cloudformation::RequestHeader;
use crate::model::{Incarnation, IncarnationId, Origin, Phase, Record, Task};

const TOKEN_LENGTH: usize = 20;

pub fn add(
    record: &mut Record,
    header: &RequestHeader,
    declaration: Declaration,
    adopts: bool,
) -> IncarnationId {
    let id = record.next_id();
    let origin = match declaration.policies.adopt.clone() {
        Some(cloud_id) if adopts => Origin::Adopted(cloud_id),
        settled_adopt => Origin::Created { settled_adopt },
    };
    let mut incarnation = Incarnation::new(id, declaration, origin, None);
    incarnation.resource.token = digest(&[&header.id(), &id.0.to_string()], TOKEN_LENGTH);
    record.incarnations.push(incarnation);
    id
}

/// Adds one with the same declaration, for a rotation.
pub fn add_copy(record: &mut Record, of: IncarnationId) -> IncarnationId {
    let (id, original) = (record.next_id(), &record[of]);
    let origin = Origin::Created { settled_adopt: original.origin.adopt().cloned() };
    let mut copy = Incarnation::new(id, original.declaration.clone(), origin, None);
    copy.resource.token = digest(&[&original.resource.token, &id.0.to_string()], TOKEN_LENGTH);
    record.incarnations.push(copy);
    id
}

/// Builds a missing resource again under its old physical ids. What is left of it is removed apart.
pub fn recreate(record: &mut Record, id: IncarnationId, memory: Value, removal: Removal, now: Timestamp) {
    let remains_id = record.next_id();
    let mut remains = record[id].recreate(remains_id, memory, now);
    remains.remove(removal, now);
    record.incarnations.push(remains);
}

/// Takes an incarnation back into care, building it again if trueup has destroyed it.
pub fn resume(record: &mut Record, id: IncarnationId, now: Timestamp) {
    if record[id].phase() == Phase::Removed(Removal::Destroy) {
        // A successor that no edit forced had the same place, and what it wrote there can come back.
        let is_written = |it: &&Incarnation| it.id > id && it.writes.touched;
        let successor = record.incarnations.iter().rfind(is_written).map(|it| it.declaration.clone());
        if let Some(left) =
            successor.filter(|_| record[id].replaced.found_missing && !record[id].replaced.was_forced)
        {
            record[id].supersede(left);
        }
        // Only one that had gone missing by itself waits for `OnMissing`.
        record[id].replaced.deleted_first = true;
        recreate(record, id, Value::Null, Removal::Destroy, now);
    }
    record[id].activate(now);
    if record.last_served.is_some() {
        // Another may just have moved the address, which reads do not show yet.
        let others = record.incarnations.iter().filter(|other| other.id != id);
        let settled_at = others.filter_map(|other| other.writes.written_at).max().map(|at| at + READ_LAG);
        record[id].writes.distrust_until = record[id].writes.distrust_until.max(settled_at);
    }
}

/// Keeps an incarnation true to its own declaration again, undoing what was written for another.
pub fn roll_back_to(record: &mut Record, id: IncarnationId, now: Timestamp) {
    record.current = Some(id);
    if record.get(id).is_some_and(|held| held.is_active() || held.replaced.deleted_first) {
        resume(record, id, now);
        record[id].set_task(Some(Task::RollBack));
    }
}
