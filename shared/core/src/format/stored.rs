//! A record as the table has it. These names are released: add members, and rename none.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trueup_contract::{Attributes, Declaration, Drain, Removal};

use crate::cloudformation::{Operation, RequestHeader, StackPhase};
use crate::history::HistoryEntry;
use crate::meter::Meter;
use crate::model::{self, IncarnationId, Intents, Link, Origin, Phase, Repairs, Seen, Status, Task};
use crate::schedule::Cost;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    type_name: String,
    incarnations: Vec<Incarnation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    current: Option<u32>,
    numbers_used: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending: Option<Pending>,
    status: Status,
    #[serde(skip_serializing_if = "Not::not")]
    paused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rotation: Option<Rotation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    awake_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_served: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    newest_request_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tombstones: Vec<String>,
    #[serde(skip_serializing_if = "Not::not")]
    expects_late_create: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unconfirmed_create_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_seen_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    links: BTreeSet<Link>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    unconfirmed_links: BTreeSet<Link>,
    #[serde(skip_serializing_if = "Seen::is_empty")]
    seen: Seen,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outbox: Vec<HistoryEntry>,
    #[serde(skip_serializing_if = "Meter::is_empty")]
    meter: Meter,
    entries_written: u64,
}

#[derive(Serialize, Deserialize)]
enum Rotation {
    Asked,
    Building { successor: u32, since: Timestamp, activity: String },
    Failed { why: String, holds_back_others: bool },
}

#[derive(Serialize, Deserialize)]
struct Pending {
    ticket: RequestHeader,
    operation: Operation,
    #[serde(default)]
    phase: StackPhase,
    goal: Goal,
}

#[derive(Serialize, Deserialize)]
enum Goal {
    Deploy {
        incarnation: u32,
        declaration: Box<Declaration>,
        returning: bool,
        #[serde(default, skip_serializing_if = "Not::not")]
        is_untouched: bool,
    },
    Delete(Vec<u32>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Incarnation {
    number: u32,
    standing: Standing,
    declaration: Declaration,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier_references: Vec<Reference>,
    #[serde(default, skip_serializing_if = "Not::not")]
    stray: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    vacated: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    lost: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    was_forced: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    adopt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mandate: Option<Mandate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    consent: Option<Consent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    superseded: Vec<Declaration>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    drifted_before: Vec<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    is_unfinished: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    adoption_disrupts: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    is_taking_back: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    leftover: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    was_leftover: bool,
    #[serde(default, skip_serializing_if = "Repairs::is_empty")]
    repairs: Repairs,
    life: Life,
}

#[derive(Serialize, Deserialize)]
struct Reference {
    id: String,
    declaration: Declaration,
}

#[derive(Serialize, Deserialize)]
enum Standing {
    Managed,
    Retiring(Removal),
    Halted,
    Ended(Removal),
}

#[derive(Serialize, Deserialize)]
enum Mandate {
    FinishDeploy,
    Restore,
    Repair,
}

#[derive(Serialize, Deserialize)]
enum Consent {
    Repair,
    Disrupt,
    Recreate,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Life {
    token: String,
    #[serde(skip_serializing_if = "Not::not")]
    adopted: bool,
    touched: bool,
    was_ready: bool,
    #[serde(skip_serializing_if = "Not::not")]
    is_rebuild: bool,
    #[serde(skip_serializing_if = "Not::not")]
    is_abandoned: bool,
    #[serde(skip_serializing_if = "Not::not")]
    is_missing: bool,
    #[serde(skip_serializing_if = "Not::not")]
    was_accepted: bool,
    #[serde(skip_serializing_if = "Not::not")]
    is_off: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    drain: Option<Drain>,
    #[serde(skip_serializing_if = "Not::not")]
    may_interrupt: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    rotation_slot: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    written_at: Option<Timestamp>,
    memory: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    cloud_id: Option<String>,
    attributes: Attributes,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    claims: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    topics: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gauges: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tag_keys: Vec<String>,
    intents: Intents,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unconfirmed: BTreeMap<String, Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    distrust_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Not::not")]
    was_halted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_since: Option<Timestamp>,
    failures: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    wake_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    check_interval: Option<SignedDuration>,
    check_cost: Cost,
}

impl From<&model::Record> for Record {
    fn from(record: &model::Record) -> Self {
        Self {
            type_name: record.type_name.clone(),
            incarnations: record.incarnations.iter().map(Incarnation::from).collect(),
            current: record.current.map(|id| id.0),
            numbers_used: record.ids_used,
            pending: record.pending.clone().map(Pending::from),
            status: record.status.clone(),
            paused: record.paused,
            paused_until: record.paused_until,
            rotation: record.rotation.clone().map(Rotation::from),
            awake_until: record.awake_until,
            last_served: record.last_served.map(|id| id.0),
            newest_request_at: record.newest_request_at,
            tombstones: record.tombstones.clone(),
            expects_late_create: record.expects_late_create,
            unconfirmed_create_at: record.unconfirmed_create_at,
            stack_seen_at: record.stack_seen_at,
            links: record.links.all.clone(),
            unconfirmed_links: record.links.unconfirmed.clone(),
            seen: record.seen.clone(),
            outbox: record.outbox.clone(),
            meter: record.meter.clone(),
            entries_written: record.entries_written,
        }
    }
}

impl From<Record> for model::Record {
    fn from(stored: Record) -> Self {
        Self {
            type_name: stored.type_name,
            incarnations: stored.incarnations.into_iter().map(Into::into).collect(),
            current: stored.current.map(IncarnationId),
            pending: stored.pending.map(Into::into),
            status: stored.status,
            paused: stored.paused,
            paused_until: stored.paused_until,
            links: model::Links { all: stored.links, unconfirmed: stored.unconfirmed_links },
            outbox: stored.outbox,
            meter: stored.meter,
            inbox: model::Inbox::default(),
            ids_used: stored.numbers_used,
            entries_written: stored.entries_written,
            seen: stored.seen,
            rotation: stored.rotation.map(Into::into),
            awake_until: stored.awake_until,
            last_served: stored.last_served.map(IncarnationId),
            newest_request_at: stored.newest_request_at,
            tombstones: stored.tombstones,
            expects_late_create: stored.expects_late_create,
            unconfirmed_create_at: stored.unconfirmed_create_at,
            stack_seen_at: stored.stack_seen_at,
        }
    }
}

impl From<model::Rotation> for Rotation {
    fn from(rotation: model::Rotation) -> Self {
        match rotation {
            model::Rotation::Asked => Self::Asked,
            model::Rotation::Building { successor, since, activity } => {
                Self::Building { successor: successor.0, since, activity }
            }
            model::Rotation::Failed { why, holds_back_others } => Self::Failed { why, holds_back_others },
        }
    }
}

impl From<Rotation> for model::Rotation {
    fn from(stored: Rotation) -> Self {
        match stored {
            Rotation::Asked => Self::Asked,
            Rotation::Building { successor, since, activity } => {
                Self::Building { successor: IncarnationId(successor), since, activity }
            }
            Rotation::Failed { why, holds_back_others } => Self::Failed { why, holds_back_others },
        }
    }
}

impl From<model::Pending> for Pending {
    fn from(model::Pending { header, operation, phase, goal }: model::Pending) -> Self {
        let goal = match goal {
            model::Goal::Deploy(deploy) => Goal::Deploy {
                incarnation: deploy.incarnation.0,
                returning: deploy.is_rollback,
                is_untouched: deploy.is_untouched,
                declaration: Box::new(deploy.declaration),
            },
            model::Goal::Delete(ids) => Goal::Delete(ids.iter().map(|id| id.0).collect()),
        };
        Self { ticket: header, operation, phase, goal }
    }
}

impl From<Pending> for model::Pending {
    fn from(Pending { ticket, operation, phase, goal }: Pending) -> Self {
        let goal = match goal {
            Goal::Deploy { incarnation, declaration, returning, is_untouched } => {
                model::Goal::Deploy(Box::new(model::Deploy {
                    incarnation: IncarnationId(incarnation),
                    declaration: *declaration,
                    is_rollback: returning,
                    is_untouched,
                }))
            }
            Goal::Delete(numbers) => model::Goal::Delete(numbers.into_iter().map(IncarnationId).collect()),
        };
        Self { header: ticket, operation, phase, goal }
    }
}

impl From<&model::Incarnation> for Incarnation {
    fn from(incarnation: &model::Incarnation) -> Self {
        let phase = incarnation.phase();
        let model::Incarnation { stack_ids, replaced, edits, leftover, resource, writes, timing, .. } =
            incarnation.clone();
        let earlier = stack_ids.earlier.into_iter();
        Self {
            number: incarnation.id.0,
            standing: match phase {
                Phase::Active { .. } => Standing::Managed,
                Phase::Removing { how, .. } => Standing::Retiring(how),
                Phase::DeleteFailed => Standing::Halted,
                Phase::Removed(how) => Standing::Ended(how),
            },
            declaration: incarnation.declaration.clone(),
            reference: stack_ids.physical_id,
            earlier_references: earlier
                .map(|it| Reference { id: it.id, declaration: it.declaration })
                .collect(),
            stray: stack_ids.rolled_back,
            vacated: replaced.deleted_first,
            lost: replaced.found_missing,
            was_forced: replaced.was_forced,
            adopt: incarnation.origin.adopt().cloned(),
            mandate: incarnation.task().map(|task| match task {
                Task::FinishDeploy => Mandate::FinishDeploy,
                Task::RollBack => Mandate::Restore,
                Task::Repair => Mandate::Repair,
            }),
            consent: incarnation.consent().map(|consent| match consent {
                model::Consent::Repair => Consent::Repair,
                model::Consent::Disrupt => Consent::Disrupt,
                model::Consent::Recreate => Consent::Recreate,
            }),
            superseded: edits.superseded,
            drifted_before: edits.drifted_before,
            is_unfinished: edits.is_unfinished,
            adoption_disrupts: edits.adoption_disrupts,
            is_taking_back: edits.is_taking_back,
            leftover: leftover.why,
            was_leftover: leftover.was_announced,
            repairs: incarnation.repairs.clone(),
            life: Life {
                token: resource.token,
                adopted: incarnation.origin.adopted().is_some(),
                touched: writes.touched,
                was_ready: resource.was_ready,
                is_rebuild: resource.is_rebuild,
                is_abandoned: resource.is_abandoned,
                is_missing: resource.is_missing,
                was_accepted: resource.was_accepted,
                is_off: resource.is_off,
                drain: resource.drain,
                may_interrupt: resource.may_interrupt,
                rotation_slot: resource.rotation_slot,
                written_at: writes.written_at,
                memory: resource.memory,
                cloud_id: resource.cloud_id,
                attributes: resource.attributes,
                claims: resource.claims,
                topics: resource.topics,
                gauges: resource.gauges,
                tag_keys: resource.tag_keys,
                intents: writes.intents,
                unconfirmed: writes.unconfirmed,
                distrust_until: writes.distrust_until,
                was_halted: matches!(phase, Phase::Removing { is_retry: true, .. }),
                waiting_since: timing.waiting_since,
                failures: timing.failures,
                wake_at: timing.wake_at,
                check_interval: timing.check_interval,
                check_cost: timing.check_cost,
            },
        }
    }
}

impl From<Incarnation> for model::Incarnation {
    fn from(stored: Incarnation) -> Self {
        let life = stored.life;
        let phase = match stored.standing {
            Standing::Managed => Phase::Active {
                task: stored.mandate.map(|mandate| match mandate {
                    Mandate::FinishDeploy => Task::FinishDeploy,
                    Mandate::Restore => Task::RollBack,
                    Mandate::Repair => Task::Repair,
                }),
                consent: stored.consent.map(|consent| match consent {
                    Consent::Repair => model::Consent::Repair,
                    Consent::Disrupt => model::Consent::Disrupt,
                    Consent::Recreate => model::Consent::Recreate,
                }),
            },
            Standing::Retiring(how) => Phase::Removing { how, is_retry: life.was_halted },
            Standing::Halted => Phase::DeleteFailed,
            Standing::Ended(how) => Phase::Removed(how),
        };
        let origin = match stored.adopt {
            Some(id) if life.adopted => Origin::Adopted(id),
            settled_adopt => Origin::Created { settled_adopt },
        };
        let earlier = stored.earlier_references.into_iter();
        let mut incarnation =
            Self::new(IncarnationId(stored.number), stored.declaration, origin, Some(phase));
        incarnation.stack_ids = model::StackIds {
            physical_id: stored.reference,
            earlier: earlier.map(|it| model::EarlierId { id: it.id, declaration: it.declaration }).collect(),
            rolled_back: stored.stray,
        };
        incarnation.replaced = model::Replaced {
            deleted_first: stored.vacated,
            found_missing: stored.lost,
            was_forced: stored.was_forced,
        };
        incarnation.edits = model::Edits {
            superseded: stored.superseded,
            drifted_before: stored.drifted_before,
            is_unfinished: stored.is_unfinished,
            adoption_disrupts: stored.adoption_disrupts,
            is_taking_back: stored.is_taking_back,
        };
        incarnation.leftover = model::Leftover { why: stored.leftover, was_announced: stored.was_leftover };
        incarnation.repairs = stored.repairs;
        incarnation.resource = model::CloudResource {
            token: life.token,
            cloud_id: life.cloud_id,
            memory: life.memory,
            attributes: life.attributes,
            claims: life.claims,
            topics: life.topics,
            gauges: life.gauges,
            tag_keys: life.tag_keys,
            was_ready: life.was_ready,
            is_rebuild: life.is_rebuild,
            is_abandoned: life.is_abandoned,
            is_missing: life.is_missing,
            was_accepted: life.was_accepted,
            is_off: life.is_off,
            drain: life.drain,
            may_interrupt: life.may_interrupt,
            rotation_slot: life.rotation_slot,
        };
        incarnation.writes = model::WriteLog {
            touched: life.touched,
            intents: life.intents,
            unconfirmed: life.unconfirmed,
            distrust_until: life.distrust_until,
            written_at: life.written_at,
        };
        incarnation.timing = model::Timing {
            waiting_since: life.waiting_since,
            failures: life.failures,
            wake_at: life.wake_at,
            check_interval: life.check_interval,
            check_cost: life.check_cost,
        };
        incarnation
    }
}
