//! The incarnations of one logical id in one stack, and the request that is open for them.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trueup_contract::{Declaration, Occasion, Role, Signal};

use super::incarnation::{Consent, Incarnation, IncarnationId, Task};
use super::rotation::Rotation;
use super::seen::Seen;
use super::status::Status;
use crate::cloudformation::{Operation, RequestHeader, StackPhase};
use crate::history::HistoryEntry;
use crate::meter::Meter;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub type_name: String,
    /// Oldest first.
    pub incarnations: Vec<Incarnation>,
    /// The incarnation that the stack holds.
    pub current: Option<IncarnationId>,
    pub pending: Option<Pending>,
    pub status: Status,
    pub paused: bool,
    /// When the pause ends by itself.
    pub paused_until: Option<Timestamp>,
    pub rotation: Option<Rotation>,
    /// Until when a person has asked for it to run outside its hours.
    pub awake_until: Option<Timestamp>,
    pub links: Links,
    pub meter: Meter,
    /// Entries that are saved with the change that they describe, and written out afterwards.
    pub outbox: Vec<HistoryEntry>,
    pub inbox: Inbox,

    /// The incarnation that last took scale requests, for a kind that hands over.
    pub(crate) last_served: Option<IncarnationId>,
    pub(crate) ids_used: u32,
    pub(crate) entries_written: u64,
    pub(crate) seen: Seen,
    pub(crate) newest_request_at: Option<Timestamp>,
    /// The physical ids most recently deleted, so that a late request for one changes nothing.
    pub(crate) tombstones: Vec<String>,
    /// Set when a Delete came for a Create that has not arrived.
    pub(crate) expects_late_create: bool,
    /// When the Create was sent, for as long as no request has named the id that we answered it with.
    pub(crate) unconfirmed_create_at: Option<Timestamp>,
    /// When CloudFormation last showed the stack. One that it never showed cannot have gone away.
    pub(crate) stack_seen_at: Option<Timestamp>,
}

/// Two incarnations that run side by side, in a replacement, its rollback or a rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overlap {
    pub predecessor: IncarnationId,
    pub successor: IncarnationId,
}

/// What a step has taken from the item's inbox. It is not stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inbox {
    /// Signals that no plan has taken yet, with their ids in the inbox.
    pub signals: Vec<(String, Signal)>,
    /// The ids that the next save removes.
    pub consumed: Vec<String>,
}

/// The table's other items for this resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Links {
    /// Every one that may exist, so that none outlives the resource.
    pub all: BTreeSet<Link>,
    /// Those whose write is not known to have succeeded.
    pub unconfirmed: BTreeSet<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Link {
    Claim(String),
    Topic(String),
    Gauge(String),
}

/// The request that CloudFormation is waiting on.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub header: RequestHeader,
    pub operation: Operation,
    pub phase: StackPhase,
    pub goal: Goal,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Deploy(Box<Deploy>),
    /// Done when these incarnations have been removed.
    Delete(Vec<IncarnationId>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Deploy {
    pub incarnation: IncarnationId,
    /// It becomes the incarnation's own only with a response of SUCCESS.
    pub declaration: Declaration,
    /// Whether this is a return to an earlier declaration, which is never refused.
    pub is_rollback: bool,
    /// Set until something is written for it.
    pub is_untouched: bool,
}

/// For ids that come from the record itself. None is forgotten before a step's end.
impl Index<IncarnationId> for Record {
    type Output = Incarnation;

    fn index(&self, id: IncarnationId) -> &Incarnation {
        self.get(id).expect("the id was taken from this record")
    }
}

impl IndexMut<IncarnationId> for Record {
    fn index_mut(&mut self, id: IncarnationId) -> &mut Incarnation {
        self.get_mut(id).expect("the id was taken from this record")
    }
}

impl Record {
    pub fn get(&self, id: IncarnationId) -> Option<&Incarnation> {
        self.incarnations.iter().find(|incarnation| incarnation.id == id)
    }

    pub(crate) fn get_mut(&mut self, id: IncarnationId) -> Option<&mut Incarnation> {
        self.incarnations.iter_mut().find(|incarnation| incarnation.id == id)
    }

    pub fn known_as(&self, physical_id: &str) -> Option<&Incarnation> {
        self.incarnations.iter().rfind(|incarnation| incarnation.is_known_as(physical_id))
    }

    /// The incarnation being kept true. A predecessor is left as it is until its own Delete.
    pub fn active(&self) -> Option<&Incarnation> {
        let id = self.deploy().map(|deploy| deploy.incarnation).or(self.current)?;
        self.get(id).filter(|incarnation| incarnation.is_active())
    }

    pub fn overlap(&self) -> Option<Overlap> {
        let predecessor = self.get(self.current?).filter(|it| it.is_active())?;
        let successor = match (self.deploy(), &self.rotation) {
            (None, Some(Rotation::Building { successor, .. })) => *successor,
            (Some(deploy), _) if self.last_served == self.current && !predecessor.resource.is_missing => {
                deploy.incarnation
            }
            _ => return None,
        };
        (successor != predecessor.id).then_some(Overlap { predecessor: predecessor.id, successor })
    }

    /// The one of an overlap that is not the active one: a deploy's predecessor, or a rotation's successor.
    pub(crate) fn beside_active(&self) -> Option<&Incarnation> {
        let rotated = match self.rotation {
            Some(Rotation::Building { successor, .. }) => Some(successor),
            _ => None,
        };
        self.get(rotated.or(self.overlap().map(|overlap| overlap.predecessor))?).filter(|it| it.is_active())
    }

    /// Those that the stack may yet return to, of a kind whose successor does not take over their work.
    pub(crate) fn in_reserve(&self) -> impl Iterator<Item = &Incarnation> {
        let active = self.active().map(|active| active.id).filter(|_| self.last_served.is_none());
        let is_other = move |it: &&Incarnation| active.is_some_and(|active| active != it.id);
        self.incarnations.iter().filter(is_other).filter(|it| it.is_active() && it.is_published())
    }

    pub(crate) fn role_of(&self, id: IncarnationId) -> Role {
        let is_replacing = self.deploy_of(id).is_some() && self.current.is_some_and(|current| current != id);
        match self.overlap() {
            Some(overlap) if overlap.predecessor == id => Role::Predecessor,
            Some(overlap) if overlap.successor == id => Role::Successor,
            _ if is_replacing => Role::Successor,
            _ => Role::Only,
        }
    }

    /// The incarnation that should get new work.
    pub fn serving(&self) -> Option<&Incarnation> {
        let is_addressed = |it: &&Incarnation| {
            it.is_active() && it.resource.cloud_id.is_some() && it.resource.cloud_id == self.status.address
        };
        let predecessor = self.overlap().map(|overlap| &self[overlap.predecessor]);
        self.incarnations.iter().find(is_addressed).or(predecessor).or_else(|| self.active())
    }

    /// The incarnation that users mean: the active one, or else the last that has not been removed.
    pub fn latest(&self) -> Option<&Incarnation> {
        self.active().or_else(|| self.incarnations.iter().rfind(|incarnation| !incarnation.is_removed()))
    }

    /// Whether anything in the cloud is still in trueup's care.
    pub fn is_managed(&self) -> bool {
        self.latest().is_some()
    }

    pub fn deploy(&self) -> Option<&Deploy> {
        match &self.pending.as_ref()?.goal {
            Goal::Deploy(deploy) => Some(deploy),
            Goal::Delete(_) => None,
        }
    }

    pub(crate) fn deploy_mut(&mut self) -> Option<&mut Deploy> {
        match &mut self.pending.as_mut()?.goal {
            Goal::Deploy(deploy) => Some(deploy),
            Goal::Delete(_) => None,
        }
    }

    pub(crate) fn deploy_of(&self, id: IncarnationId) -> Option<&Deploy> {
        self.deploy().filter(|deploy| deploy.incarnation == id)
    }

    /// Whether a deploy or a rollback is behind the work on an incarnation.
    pub(crate) fn is_deploying(&self, id: IncarnationId) -> bool {
        self.deploy_of(id).is_some() || matches!(self[id].task(), Some(Task::FinishDeploy | Task::RollBack))
    }

    pub(crate) fn is_stack_rolling_back(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.phase == StackPhase::RollingBack)
    }

    /// The declaration in force for an incarnation.
    pub fn declaration_for(&self, id: IncarnationId) -> &Declaration {
        self.deploy_of(id).map_or(&self[id].declaration, |deploy| &deploy.declaration)
    }

    pub fn declarations_mut(&mut self) -> impl Iterator<Item = &mut Declaration> {
        let pending = self.pending.iter_mut().filter_map(|pending| match &mut pending.goal {
            Goal::Deploy(deploy) => Some(&mut deploy.declaration),
            Goal::Delete(_) => None,
        });
        let deployed = self.incarnations.iter_mut().flat_map(|incarnation| {
            let earlier = incarnation.stack_ids.earlier.iter_mut().map(|earlier| &mut earlier.declaration);
            earlier.chain(&mut incarnation.edits.superseded).chain([&mut incarnation.declaration])
        });
        deployed.chain(pending)
    }

    pub(crate) fn occasion_for(&self, id: IncarnationId) -> Occasion {
        let incarnation = &self[id];
        match (self.deploy_of(id), incarnation.task()) {
            _ if !incarnation.is_active() && incarnation.resource.is_abandoned => Occasion::Rollback,
            (None, _) if incarnation.consent() == Some(Consent::Recreate) => Occasion::Recreation,
            (Some(Deploy { is_rollback: true, .. }), _) | (None, Some(Task::RollBack)) => Occasion::Rollback,
            (Some(_), _) | (None, Some(Task::FinishDeploy)) => Occasion::Deploy,
            (None, Some(Task::Repair) | None) => Occasion::Routine,
        }
    }

    /// Names the first thing that trueup has failed to remove, and the ways out.
    pub fn describe_leftover(&self) -> Option<String> {
        self.incarnations.iter().find_map(Incarnation::describe_leftover)
    }

    /// Names what a person must see to, apart from the state of the active incarnation.
    pub fn describe_trouble(&self) -> Option<String> {
        let is_overdue = |it: &&Incarnation| it.resource.drain.as_ref().is_some_and(|drain| drain.is_overdue);
        (self.describe_leftover())
            .or_else(|| {
                self.incarnations.iter().filter(is_overdue).find_map(Incarnation::describe_stuck_drain)
            })
            .or_else(|| self.rotation.as_ref()?.describe_failure())
    }

    pub(crate) fn next_id(&mut self) -> IncarnationId {
        self.ids_used += 1;
        IncarnationId(self.ids_used)
    }

    pub(crate) fn log(&mut self, entry: HistoryEntry, now: Timestamp) {
        self.entries_written += 1;
        // Sizes are those of the incarnation that serves.
        let about = self.serving().filter(|_| entry.capacity.is_some()).or(self.latest());
        let cloud_id = entry.cloud_id.clone().or_else(|| about?.resource.cloud_id.clone());
        self.outbox.push(HistoryEntry { number: self.entries_written, at: now, cloud_id, ..entry });
    }
}
