//! One real cloud resource, and the ids under which CloudFormation knows it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trueup_contract::text::shorten;
use trueup_contract::{Declaration, OnDelete, Removal};

use super::repairs::Repairs;
use super::resource::{CloudResource, Timing, WriteLog};

/// Counts up within a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IncarnationId(pub(crate) u32);

#[derive(Clone, Debug, PartialEq)]
pub struct Incarnation {
    pub id: IncarnationId,
    /// The last declaration deployed to it, or the one that it is being built from.
    pub declaration: Declaration,
    /// Changed only by the transitions below.
    phase: Phase,
    pub origin: Origin,
    pub stack_ids: StackIds,
    pub replaced: Replaced,
    pub edits: Edits,
    pub leftover: Leftover,
    pub repairs: Repairs,
    pub resource: CloudResource,
    pub writes: WriteLog,
    pub timing: Timing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Both the task and the consent lapse once the work is done or has failed.
    Active {
        task: Option<Task>,
        consent: Option<Consent>,
    },
    Removing {
        how: Removal,
        /// Set from a Delete that follows a failed one until its first plan.
        is_retry: bool,
    },
    /// Nothing is written until another request comes, or a person asks.
    DeleteFailed,
    Removed(Removal),
}

/// Work that goes on with no request open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// The deploy was answered early, under `WaitFor: Accepted`.
    FinishDeploy,
    /// An update failed or was rolled back.
    RollBack,
    /// A repair was asked for, or a recreation has begun.
    Repair,
}

/// What a person has asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Repair,
    Disrupt,
    Recreate,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Created {
        /// An `Adopt` that an earlier resource honoured, so that leaving it in the template changes nothing.
        settled_adopt: Option<String>,
    },
    Adopted(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StackIds {
    /// The id last given to CloudFormation. It differs from the cloud id after a recreation.
    pub physical_id: Option<String>,
    /// Ids given before that one, which still await their Delete.
    pub earlier: Vec<EarlierId>,
    /// Set when the stack turned back from this incarnation, and may never have learnt its id.
    pub rolled_back: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EarlierId {
    pub id: String,
    pub declaration: Declaration,
}

/// How an update replaced it, which decides what a rollback does. All can hold at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Replaced {
    /// It was deleted to make room for its successor, so a rollback must bring it back.
    pub deleted_first: bool,
    pub found_missing: bool,
    /// An edit forced it. Otherwise a rollback has no reason to prefer a missing one to its successor.
    pub was_forced: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits {
    /// Other declarations that writes were made for, until it has come to the one in force.
    pub superseded: Vec<Declaration>,
    /// The fields that had drifted when the last update began.
    pub drifted_before: Vec<String>,
    /// Set when trouble stopped a deploy or a rollback that is to go on once it has passed.
    pub is_unfinished: bool,
    /// Whether its adoption found something to shrink, restart or delete.
    pub adoption_disrupts: bool,
    /// Set while an update adopts a released resource only because `Adopt` was left in the template.
    pub is_taking_back: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Leftover {
    /// Why it could not be removed, when no stack's status says so.
    pub why: Option<String>,
    /// Whether its end will be news to whoever was told of that.
    pub was_announced: bool,
}

impl Phase {
    const ACTIVE: Self = Self::Active { task: None, consent: None };

    /// Without the details that change in the course of one phase.
    pub(crate) fn bare(self) -> Self {
        match self {
            Self::Active { .. } => Self::ACTIVE,
            Self::Removing { how, .. } => Self::Removing { how, is_retry: false },
            other => other,
        }
    }
}

impl Origin {
    /// The `Adopt` that has been honoured.
    pub fn adopt(&self) -> Option<&String> {
        match self {
            Self::Created { settled_adopt } => settled_adopt.as_ref(),
            Self::Adopted(id) => Some(id),
        }
    }

    pub fn adopted(&self) -> Option<&str> {
        if let Self::Adopted(id) = self { Some(id) } else { None }
    }
}

impl Incarnation {
    pub(crate) fn new(
        id: IncarnationId,
        declaration: Declaration,
        origin: Origin,
        phase: Option<Phase>,
    ) -> Self {
        Self {
            id,
            declaration,
            phase: phase.unwrap_or(Phase::ACTIVE),
            origin,
            stack_ids: StackIds::default(),
            replaced: Replaced::default(),
            edits: Edits::default(),
            leftover: Leftover::default(),
            repairs: Repairs::default(),
            resource: CloudResource::default(),
            writes: WriteLog::default(),
            timing: Timing::default(),
        }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Active { .. })
    }

    pub fn is_removing(&self) -> bool {
        matches!(self.phase, Phase::Removing { .. })
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.phase, Phase::Removed(_))
    }

    /// How it is being removed, or was.
    pub fn removal(&self) -> Option<Removal> {
        match self.phase {
            Phase::Removing { how, .. } | Phase::Removed(how) => Some(how),
            Phase::Active { .. } | Phase::DeleteFailed => None,
        }
    }

    pub fn task(&self) -> Option<Task> {
        if let Phase::Active { task, .. } = self.phase { task } else { None }
    }

    pub fn consent(&self) -> Option<Consent> {
        if let Phase::Active { consent, .. } = self.phase { consent } else { None }
    }

    /// Whether it is active, with work under way or asked for.
    pub fn is_busy(&self) -> bool {
        self.is_active() && (self.phase != Phase::ACTIVE || self.timing.waiting_since.is_some())
    }

    /// Whether CloudFormation has been given an id for it.
    pub fn is_published(&self) -> bool {
        self.stack_ids.physical_id.is_some()
    }

    /// Whether jobs may have been sent to it.
    pub fn was_accepted(&self) -> bool {
        self.is_published() || self.resource.was_accepted
    }

    /// Says what it waits for and since when, if it is waiting for its work to finish.
    pub fn describe_drain(&self) -> Option<String> {
        let drain = self.resource.drain.as_ref().filter(|_| self.removal() == Some(Removal::Destroy))?;
        let (work, id) = (drain.waits_for.as_ref()?, self.resource.cloud_id.as_deref()?);
        let overdue = if drain.is_overdue { ", longer than Drain.Timeout" } else { "" };
        Some(format!("{id} has been draining since {:.0}{overdue}, and waits for {work}", drain.since))
    }

    pub fn is_draining(&self) -> bool {
        self.describe_drain().is_some()
    }

    /// The drain, with the ways out of it.
    pub fn describe_stuck_drain(&self) -> Option<String> {
        let (drain, id) = (self.describe_drain()?, self.resource.cloud_id.as_deref()?);
        Some(format!(
            "{drain}. It is terminated once that has finished. Wait, cancel the work with `trueup drain {id} \
             --now`, or keep the cluster with `trueup release {id}`"
        ))
    }

    pub fn is_known_as(&self, id: &str) -> bool {
        self.stack_ids.physical_id.as_deref() == Some(id)
            || self.stack_ids.earlier.iter().any(|earlier| earlier.id == id)
    }

    pub fn is_adopting(&self) -> bool {
        self.origin.adopted().is_some() && !self.is_published()
    }

    /// Whether a deploy is still making it, so that nothing about it can be drift.
    pub(crate) fn is_being_built(&self) -> bool {
        !self.is_published() || !(self.resource.was_ready || self.resource.is_rebuild)
    }

    /// Whether it went missing or made room for a successor, and its recreation has not been seen yet.
    pub(crate) fn awaits_rebuild(&self) -> bool {
        let is_owed = self.resource.is_rebuild || (self.is_published() && !self.resource.is_off);
        is_owed && self.resource.cloud_id.is_none()
    }

    /// Whether its adoption was answered early, and only harmless changes were left.
    /// Anything else that differs now is somebody's later work.
    pub(crate) fn is_finishing_adoption(&self) -> bool {
        let is_answered = self.origin.adopted().is_some() && self.is_published();
        is_answered && self.is_being_built() && !self.edits.adoption_disrupts && !self.edits.is_taking_back
    }

    /// Whether it was rebuilt in place of an adopted resource, which is all that its stack knows of.
    pub(crate) fn stands_in_for_adopted(&self) -> bool {
        matches!(&self.origin, Origin::Created { settled_adopt: Some(id) } if self.is_known_as(id))
    }

    /// Whether its Delete failed in a cleanup, and its stack has gone on without it.
    pub(crate) fn is_dropped_leftover(&self) -> bool {
        self.phase == Phase::DeleteFailed && self.leftover.why.is_some() && !self.is_published()
    }

    /// Names it as something that could not be removed, with the ways out.
    pub fn describe_leftover(&self) -> Option<String> {
        let (why, id) = (self.leftover.why.as_ref()?, self.resource.cloud_id.as_deref().unwrap_or("a part"));
        Some(format!(
            "{id} could not be removed: {why}. Delete it yourself, try again with `trueup drift {id} --repair \
             --disruptive`, or keep it with `trueup release {id}`"
        ))
    }

    /// What a Delete does to it.
    pub fn removal_on_delete(&self) -> Removal {
        let default = if self.origin.adopted().is_some() { OnDelete::Retain } else { OnDelete::Delete };
        match self.declaration.policies.on_delete.unwrap_or(default) {
            OnDelete::Delete => Removal::Destroy,
            OnDelete::Retain => Removal::Release,
        }
    }

    /// When to search again for what a removed incarnation's unknown attempts may have made.
    pub(crate) fn search_at(&self, now: Timestamp) -> Option<Timestamp> {
        let is_searching = self.is_removed() && self.writes.intents.search_since(now).is_some();
        is_searching.then(|| self.timing.wake_at.unwrap_or(now))
    }
}

/// The transitions.
impl Incarnation {
    /// Takes it back into care, whatever was under way.
    pub(crate) fn activate(&mut self, now: Timestamp) {
        self.phase = Phase::ACTIVE;
        (self.stack_ids.rolled_back, self.replaced.found_missing, self.leftover.why) = (false, false, None);
        (self.resource.drain, self.resource.may_interrupt) = (None, false);
        self.repairs = Repairs::default();
        self.reset_progress(now);
    }

    pub(crate) fn set_task(&mut self, wanted: Option<Task>) {
        if let Phase::Active { task, .. } = &mut self.phase {
            *task = wanted;
        }
    }

    pub(crate) fn set_consent(&mut self, given: Option<Consent>) {
        if let Phase::Active { consent, .. } = &mut self.phase {
            *consent = given;
        }
    }

    /// The work under way is over, for better or worse.
    pub(crate) fn finish_work(&mut self) {
        self.put_work_aside();
        self.edits.superseded.clear();
        (self.edits.is_unfinished, self.edits.is_taking_back) = (false, false);
    }

    /// Stops work, but remembers which edits are still owed.
    pub(crate) fn put_work_aside(&mut self) {
        self.phase = self.phase.bare();
        (self.timing.waiting_since, self.timing.failures) = (None, 0);
    }

    /// What is being released has been given away, and no later request can have it destroyed.
    pub(crate) fn remove(&mut self, how: Removal, now: Timestamp) {
        let is_settled = self.is_removed() || [Some(how), Some(Removal::Release)].contains(&self.removal());
        if !is_settled {
            self.phase = Phase::Removing { how, is_retry: self.phase == Phase::DeleteFailed };
            self.edits.superseded.clear();
            self.reset_progress(now);
        }
    }

    /// Undoes it, since the deploy that brought it came to nothing.
    pub(crate) fn abandon(&mut self, now: Timestamp) {
        self.resource.is_abandoned = true;
        self.remove(if self.origin.adopted().is_some() { Removal::Release } else { Removal::Destroy }, now);
    }

    /// Says whether this is the first plan since a failed Delete was taken up again.
    pub(crate) fn take_retry(&mut self) -> bool {
        matches!(&mut self.phase, Phase::Removing { is_retry, .. } if *is_retry) && {
            self.phase = self.phase.bare();
            true
        }
    }

    pub(crate) fn fail_delete(&mut self) {
        self.phase = Phase::DeleteFailed;
    }

    pub(crate) fn finish_removal(&mut self, how: Removal) {
        self.phase = Phase::Removed(how);
        self.leftover = Leftover::default();
        (self.resource.drain, self.resource.may_interrupt) = (None, false);
        self.finish_work();
    }

    /// A duplicate has turned up after the end.
    pub(crate) fn reopen_removal(&mut self, how: Removal) {
        self.phase = Phase::Removing { how, is_retry: false };
    }

    /// Starts a new resource under the same physical ids, and gives what is left of the old one.
    pub(crate) fn recreate(&mut self, remains_id: IncarnationId, memory: Value, now: Timestamp) -> Self {
        let created = Origin::Created { settled_adopt: self.origin.adopt().cloned() };
        let origin = std::mem::replace(&mut self.origin, created);
        let mut remains = Self::new(remains_id, self.declaration.clone(), origin, Some(self.phase.bare()));
        let is_rebuild = !std::mem::take(&mut self.replaced.deleted_first) || self.replaced.found_missing;
        let next = CloudResource { is_rebuild, ..self.resource.next(memory) };
        remains.resource = std::mem::replace(&mut self.resource, next);
        remains.resource.was_accepted |= self.is_published();
        remains.writes = std::mem::take(&mut self.writes);
        remains.timing = std::mem::take(&mut self.timing);
        self.timing.waiting_since = Some(now);
        self.phase = Phase::Active { task: self.task(), consent: self.consent().map(|_| Consent::Repair) };
        remains
    }

    /// Takes away the id that the stack knows it by, and says whether there was one.
    pub(crate) fn unpublish(&mut self) -> bool {
        self.resource.was_accepted = self.was_accepted();
        self.stack_ids.earlier.clear();
        self.stack_ids.physical_id.take().is_some()
    }

    /// Makes `id` the physical id in force, with its own declaration, and forgets any newer one.
    pub(crate) fn fall_back_to(&mut self, id: &str) {
        if let Some(position) = self.stack_ids.earlier.iter().position(|earlier| earlier.id == id)
            && let Some(earlier) = self.stack_ids.earlier.split_off(position).into_iter().next()
        {
            self.stack_ids.physical_id = Some(earlier.id);
            let left = std::mem::replace(&mut self.declaration, earlier.declaration);
            self.supersede(left);
        }
    }

    /// Notes that the resource may be partly as this declaration has it.
    pub(crate) fn supersede(&mut self, declaration: Declaration) {
        const MOST_KEPT: usize = 4;
        let superseded = &mut self.edits.superseded;
        superseded.retain(|kept| !kept.wants_same(&declaration) && !kept.wants_same(&self.declaration));
        superseded.insert(0, declaration);
        if superseded.len() > MOST_KEPT {
            // The oldest stays, since its edits have been owed the longest.
            superseded.remove(MOST_KEPT - 1);
        }
    }

    /// Says whether this is news.
    pub(crate) fn note_leftover(&mut self, why: &str) -> bool {
        self.leftover.was_announced = true;
        self.leftover.why.replace(shorten(why, 600)).is_none()
    }

    /// The goal has changed, under writes that reads may not show yet.
    fn reset_progress(&mut self, now: Timestamp) {
        self.writes.distrust_reads();
        (self.timing.waiting_since, self.timing.failures) = (Some(now), 0);
    }
}
