//! Which changes may be made, and why the others may not.

use trueup_contract::{Cause, Change, Difference, DriftPolicy, Impact, OnMissing, Policies, Remedy};

use crate::record::{Incarnation, MAX_REPAIRS, Mandate, Record};

pub(crate) struct Authority<'a> {
    incarnation: &'a Incarnation,
    is_requested: bool,
    policies: &'a Policies,
    is_paused: bool,
}

impl<'a> Authority<'a> {
    pub fn over(incarnation: &'a Incarnation, record: &'a Record, is_paused: bool) -> Self {
        let policies = &record.declaration_for(incarnation).policies;
        Self { incarnation, is_requested: record.deploy_of(incarnation).is_some(), policies, is_paused }
    }

    /// Whether a deploy is behind the work, so that what differs is not drift.
    pub fn is_deploying(&self) -> bool {
        self.is_requested
            || matches!(self.incarnation.mandate, Some(Mandate::FinishDeploy | Mandate::Restore))
    }

    pub fn reports_drift(&self) -> bool {
        self.policies.drift_policy != DriftPolicy::Ignore || self.incarnation.mandate.is_some()
    }

    /// Why a change is not to be made, if it is not.
    pub fn objection<A>(&self, change: &Change<A>) -> Option<String> {
        match (&change.remedy, change.cause) {
            (Remedy::Replace, _) => Some("only a replacement can change it".to_owned()),
            (Remedy::Refuse(why) | Remedy::Report(why), _) => Some(why.clone()),
            (_, Cause::Housekeeping) => None,
            (_, Cause::Scaling) => (self.is_paused && !self.is_deploying()).then(|| "paused".to_owned()),
            (_, Cause::Declaration) => self.objection_to_repair(&change.difference, change.impact),
        }
    }

    pub fn objection_to_recreation(&self) -> Option<String> {
        if self.policies.on_missing == OnMissing::Report && !self.incarnation.vacated {
            return Some("OnMissing is Report".to_owned());
        }
        let loss = Difference::loss();
        self.objection_to_repair(&loss, Impact::Harmless).or_else(|| self.contention(&loss))
    }

    fn objection_to_repair(&self, difference: &Difference, impact: Impact) -> Option<String> {
        if self.is_requested {
            return None;
        }
        if self.incarnation.mandate.is_none() {
            if self.policies.drift_policy != DriftPolicy::Correct {
                return Some(format!("DriftPolicy is {:?}", self.policies.drift_policy));
            }
            if self.is_paused {
                return Some("paused".to_owned());
            }
        }
        if impact != Impact::Harmless && !self.is_deploying() {
            return Some("repair destroys nothing; the next deploy will make this change".to_owned());
        }
        self.contention(difference)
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
            && !self.incarnation.life.has_just_written(difference)
    }
}
