//! Which changes are permitted, and why the others are not.

use trueup_contract::{
    Cause, Change, Condition, Difference, DriftPolicy, Impact, Occasion, OnMissing, Policies, Remedy,
};

use crate::model::{Consent, Drift, Incarnation, IncarnationId, MAX_REPAIRS, Record, Rotation, Task};

pub struct Policy<'a> {
    incarnation: &'a Incarnation,
    policies: &'a Policies,
    is_requested: bool,
    is_deploying: bool,
    is_rollback: bool,
    is_paused: bool,
    is_rotating: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permission {
    /// Whether the deploy or rollback under way calls for the change.
    pub is_edit: bool,
    pub denial: Option<String>,
}

/// What may be done about a plan's changes.
#[derive(Debug, Default)]
pub struct Permitted {
    /// One for each change.
    pub permissions: Vec<Permission>,
    /// What differs from the declaration, other than by the deploy under way.
    pub drift: Vec<Drift>,
    pub is_contended: bool,
    /// The drift that an edit may be waiting for, when nothing else can be done.
    pub obstacle: Option<String>,
    /// What trueup made besides the resource, and cannot remove.
    pub leftover: Option<String>,
}

impl Permitted {
    pub fn has_action_among<A>(&self, changes: &[Change<A>]) -> bool {
        self.permissions
            .iter()
            .zip(changes)
            .any(|(it, change)| it.denial.is_none() && change.action().is_some())
    }

    pub fn select<A>(&self, changes: Vec<Change<A>>) -> Vec<Change<A>> {
        let permitted = self.permissions.iter().zip(changes).filter(|(it, _)| it.denial.is_none());
        permitted.map(|(it, change)| Change { is_edit: it.is_edit, ..change }).collect()
    }
}

impl<'a> Policy<'a> {
    pub fn of(record: &'a Record, id: IncarnationId, all_paused: bool) -> Self {
        Self {
            incarnation: &record[id],
            policies: &record.declaration_for(id).policies,
            is_requested: record.deploy_of(id).is_some(),
            is_deploying: record.is_deploying(id),
            is_rollback: record.occasion_for(id) == Occasion::Rollback,
            is_rotating: matches!(record.rotation, Some(Rotation::Building { .. })),
            is_paused: all_paused || record.paused,
        }
    }

    pub fn permit<A>(&self, condition: &Condition, changes: &[Change<A>]) -> Permitted {
        let permissions = changes.iter().map(|change| self.permission(condition, change)).collect();
        let mut permitted = Permitted { permissions, ..Permitted::default() };
        // Work that waits for other work cannot go ahead when none of that may be done.
        let mut actions =
            permitted.permissions.iter().zip(changes).filter(|(_, change)| change.action().is_some());
        let obstacle = actions.find_map(|(it, change)| Some((&change.difference.field, it.denial.clone()?)));
        let obstacle = obstacle.filter(|_| !permitted.has_action_among(changes));
        permitted.obstacle = obstacle.as_ref().map(|(field, why)| format!("{field} ({why})"));

        for (Permission { is_edit, denial }, change) in permitted.permissions.iter_mut().zip(changes) {
            if matches!(change.remedy, Remedy::Later) && !*is_edit && denial.is_none() {
                *denial = obstacle.as_ref().map(|(_, why)| why.clone());
            }
            if change.cause == Cause::Declaration && (denial.is_some() || !*is_edit) && self.reports_drift() {
                permitted.is_contended |= denial.is_some() && self.is_contended(&change.difference);
                permitted
                    .drift
                    .push(Drift { difference: change.difference.clone(), left_because: denial.clone() });
            }
            if change.cause == Cause::Housekeeping && denial.is_some() {
                permitted.leftover.clone_from(denial);
            }
        }
        permitted
    }

    fn permission<A>(&self, condition: &Condition, change: &Change<A>) -> Permission {
        // A rollback goes back to the declared value, which can be less than a person had set by hand.
        let undoes_drift =
            self.is_rollback && self.incarnation.edits.drifted_before.contains(&change.difference.field);
        let is_edit = match change.impact {
            Impact::Harmless => {
                change.is_edit || (self.is_deploying && self.incarnation.is_finishing_adoption())
            }
            Impact::Disruptive | Impact::Replacing => change.is_edit && !undoes_drift,
        };
        let has_made_nothing = *condition == Condition::Absent && self.incarnation.resource.is_rebuild;
        let denial = match (&change.remedy, change.cause) {
            (Remedy::Replace, _) => Some("only a replacement can change it".to_owned()),
            (Remedy::Refuse(why) | Remedy::Report(why), _) => Some(why.clone()),
            (_, Cause::Housekeeping) => None,
            // A recreation can still be called off.
            _ if has_made_nothing => self.denial_of_loss().filter(|_| self.incarnation.consent().is_none()),
            _ if is_edit && (self.is_requested || change.cause == Cause::Scaling) => None,
            _ if is_edit => self.contention(&change.difference),
            (_, Cause::Scaling) => self.is_paused.then(|| "paused".to_owned()),
            (_, Cause::Declaration) => self.denial_of_repair(change),
        };
        Permission { is_edit, denial }
    }

    /// Why a missing resource is not built again, if it is not.
    pub fn denial_of_recreation(&self) -> Option<String> {
        if self.is_rotating {
            return Some("its successor is being built already".to_owned());
        }
        if self.incarnation.replaced.deleted_first || self.incarnation.consent() == Some(Consent::Recreate) {
            return None;
        }
        let is_overruled = self.policies.on_missing == OnMissing::Recreate
            && (self.is_repair_asked() || self.finishes_build());
        self.denial_of_loss().filter(|_| !is_overruled).or_else(|| self.contention(&Difference::loss()))
    }

    /// Whether a deploy or a rollback has never got it running. Its loss is then no drift.
    pub fn finishes_build(&self) -> bool {
        self.incarnation.is_being_built() && !self.is_paused
    }

    fn denial_of_loss(&self) -> Option<String> {
        match self.policies.on_missing {
            OnMissing::Report => {
                Some("OnMissing is Report; run `trueup recreate` to build it again".to_owned())
            }
            OnMissing::Recreate => self.denial_of_acting_unasked(),
        }
    }

    fn denial_of_repair<A>(&self, change: &Change<A>) -> Option<String> {
        if change.impact != Impact::Harmless && self.incarnation.consent() != Some(Consent::Disrupt) {
            let why = "undoing this would destroy something; put the live value in the template, or run \
                 `trueup drift RESOURCE --repair --disruptive`";
            return Some(why.to_owned());
        }
        let denial = self.denial_of_acting_unasked().filter(|_| !self.is_repairing());
        denial.or_else(|| self.contention(&change.difference))
    }

    fn denial_of_acting_unasked(&self) -> Option<String> {
        match self.policies.drift_policy {
            DriftPolicy::Correct => self.is_paused.then(|| "paused".to_owned()),
            policy => Some(format!("DriftPolicy is {policy:?}")),
        }
    }

    pub fn reports_drift(&self) -> bool {
        self.policies.drift_policy != DriftPolicy::Ignore || self.is_repairing()
    }

    fn is_repair_asked(&self) -> bool {
        matches!(self.incarnation.consent(), Some(Consent::Repair | Consent::Disrupt))
    }

    /// Whether a person asked for a repair, or a recreation is being seen through.
    fn is_repairing(&self) -> bool {
        let resource = &self.incarnation.resource;
        let is_half_rebuilt = self.is_deploying && resource.is_rebuild && !resource.was_ready;
        self.is_repair_asked() || self.incarnation.task() == Some(Task::Repair) || is_half_rebuilt
    }

    fn contention(&self, difference: &Difference) -> Option<String> {
        self.is_contended(difference).then(|| {
            format!(
                "something undid this repair {MAX_REPAIRS} times; stop it, then run `trueup drift --repair`"
            )
        })
    }

    pub fn is_contended(&self, difference: &Difference) -> bool {
        self.incarnation.repairs.is_contended(&difference.field)
            && !self.incarnation.writes.has_just_written(difference)
    }
}
