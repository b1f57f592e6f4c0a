//! Brings the enforced incarnation in line with its declaration.

use jiff::SignedDuration;
use trueup_contract::erased::{AnyAction, AnyPlan};
use trueup_contract::{Cause, Change, CloudError, Condition, DriftPolicy, Occasion, Remedy, WaitFor};

use super::audit::Audit;
use super::{Authority, Look, SOON, Step, StepResult};
use crate::journal::{Entry, Happening};
use crate::record::{Drift, Life, Mandate};
use crate::schedule::{Check, Cost, poll_delay};

/// How long an expected event may be missing before the first poll goes looking.
const FIRST_POLL: SignedDuration = SignedDuration::from_secs(30);
/// Even a resource whose drift is ignored has its outputs and its stack looked at.
const IGNORED_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

/// A plan's changes, sorted by what may be done about them.
pub(super) struct Ruling {
    pub permitted: Vec<Change<AnyAction>>,
    /// What differs from the declaration outside a deploy, and what a deploy cannot change.
    pub drift: Vec<Drift>,
    pub is_contended: bool,
}

impl Step<'_> {
    pub(super) async fn converge(&mut self, number: u32) -> StepResult<Look> {
        if let Some(look) = self.make_room(number)? {
            return Ok(look);
        }
        let mut plan = match self.survey(number, None).await? {
            Ok(plan) => plan,
            Err(error @ CloudError::NotYet { .. }) => return self.yield_quota(number, error),
            Err(error) => return self.stumble(number, error).await,
        };
        if let Some(look) = self.vet(number, &plan).await? {
            return Ok(look);
        }
        let ruling = self.rule(number, std::mem::take(&mut plan.changes))?;
        if self.needs_audit(&plan, &ruling) {
            match self.audit().await {
                Audit::Unchanged => {}
                Audit::Changed => return Ok(Look::Again),
                Audit::Unknown => return self.retry_later(number, None),
            }
        }
        let has_new_topics = self.keep(number, &mut plan)?;
        match &plan.condition {
            Condition::Missing(why) => return self.face_loss(number, why).await,
            Condition::Failed(why)
                if self.record.occasion_for(self.incarnation(number)?) != Occasion::Routine =>
            {
                return self.give_up(number, why).await;
            }
            _ => {}
        }

        let is_working = matches!(plan.condition, Condition::Working { .. });
        let is_unfinished = is_working || !ruling.permitted.is_empty();
        self.report(number, &plan.condition, &ruling, is_unfinished)?;
        if !is_unfinished && !self.incarnation(number)?.life.distrusts_reads(self.now()) {
            return self.arrive(number, &plan.condition).await;
        }

        let applied = self.apply(number, ruling.permitted).await?;
        if let Some(error) = applied.failure {
            return self.stumble(number, error).await;
        }
        let incarnation = self.incarnation(number)?;
        let is_accepted = self.record.deploy_of(incarnation).is_some_and(|deploy| {
            deploy.declaration.policies.wait_for == WaitFor::Accepted && plan.attributes.is_some()
        });
        let look =
            self.wait(number, &plan.condition, applied.has_written || (has_new_topics && is_working))?;
        if is_accepted && !applied.has_held_back && plan.cloud_id.is_some() {
            self.succeed(number).await?;
        }
        Ok(look)
    }

    fn rule(&mut self, number: u32, changes: Vec<Change<AnyAction>>) -> StepResult<Ruling> {
        let incarnation = self.incarnation(number)?;
        let authority = Authority::over(incarnation, &self.record, self.is_paused());
        let mut ruled: Vec<_> =
            changes.into_iter().map(|change| (authority.objection(&change), change)).collect();
        // Work that waits for other work cannot go ahead when none of that may be done.
        let can_proceed =
            ruled.iter().any(|(objection, change)| objection.is_none() && change.action().is_some());
        let obstacle = ruled.iter().find_map(|(objection, change)| change.action().and(objection.clone()));
        if let Some(obstacle) = obstacle.filter(|_| !can_proceed) {
            for (objection, _) in
                ruled.iter_mut().filter(|(_, change)| matches!(change.remedy, Remedy::Later))
            {
                objection.get_or_insert_with(|| obstacle.clone());
            }
        }

        let mut ruling = Ruling { permitted: Vec::new(), drift: Vec::new(), is_contended: false };
        for (objection, change) in ruled {
            let is_drift =
                change.cause == Cause::Declaration && (objection.is_some() || !authority.is_deploying());
            if is_drift && authority.reports_drift() {
                ruling.is_contended |= objection.is_some() && authority.is_contended(&change.difference);
                ruling
                    .drift
                    .push(Drift { difference: change.difference.clone(), left_because: objection.clone() });
            }
            if objection.is_none() {
                ruling.permitted.push(change);
            }
        }
        Ok(ruling)
    }

    /// The stack must still hold a resource that we change or complain about of our own accord.
    /// A scale request skips the two round trips: somebody has just asked for it.
    fn needs_audit(&self, plan: &AnyPlan, ruling: &Ruling) -> bool {
        let is_asked_for =
            |change: &Change<AnyAction>| change.cause == Cause::Scaling && !plan.outcomes.is_empty();
        ruling.permitted.iter().any(|change| change.action().is_some() && !is_asked_for(change))
            || ruling.drift.iter().any(|drift| !self.record.status.drift.contains(drift))
            || matches!(plan.condition, Condition::Missing(_))
    }

    /// Keeps what a plan has worked out, and says whether it listens to new topics.
    fn keep(&mut self, number: u32, plan: &mut AnyPlan) -> StepResult<bool> {
        self.consume_signals(&plan.outcomes, "the resource cannot be scaled now");
        self.report_outputs(number, plan)?;
        self.report_capacity(std::mem::take(&mut plan.capacity));
        self.record.status.checked_at = Some(self.now());
        let life = &mut self.incarnation_mut(number)?.life;
        let has_new_topics = plan.topics.iter().any(|topic| !life.topics.contains(topic));
        life.topics = std::mem::take(&mut plan.topics);
        life.keep(plan);
        Ok(has_new_topics)
    }

    /// Nothing is left to do.
    async fn arrive(&mut self, number: u32, condition: &Condition) -> StepResult<Look> {
        let incarnation = self.incarnation(number)?;
        let is_first_deploy = self.record.deploy_of(incarnation).is_some() && incarnation.reference.is_none();
        if let Condition::Degraded(why) = condition
            && is_first_deploy
            && !incarnation.life.was_ready
        {
            return self.give_up(number, why).await;
        }
        let declared_keys = self.record.declaration_for(incarnation).tags.keys().cloned().collect();
        let has_deployed = Authority::over(incarnation, &self.record, false).is_deploying();
        let incarnation = self.incarnation_mut(number)?;
        let mandate = incarnation.mandate.take();
        let life = &mut incarnation.life;
        life.settle();
        if *condition != Condition::Absent {
            life.was_ready |= !matches!(condition, Condition::Failed(_));
            life.intents.all_found();
        }
        if has_deployed {
            life.tag_keys = declared_keys;
        }
        if mandate == Some(Mandate::FinishDeploy) {
            let outputs = life.attributes.clone();
            self.log(Entry { outputs, ..Entry::new(Happening::ResourceReady, "deployed") });
        }
        if self.record.deploy().is_some() {
            self.succeed(number).await?;
        }
        self.next_check(number)
    }

    pub(super) fn next_check(&self, number: u32) -> StepResult<Look> {
        let incarnation = self.incarnation(number)?;
        let policies = &self.record.declaration_for(incarnation).policies;
        let is_searching = incarnation.life.intents.search_since(self.now()).is_some();
        let interval = match policies.drift_policy {
            DriftPolicy::Ignore if !is_searching => policies.drift_interval.max(IGNORED_INTERVAL),
            _ => policies.drift_interval,
        };
        Ok(Look::Check(Check {
            at: self.now() + interval,
            is_poll: false,
            cost: incarnation.life.check_cost.clone(),
        }))
    }

    /// Says when to look again at work under way. After progress that is at once, to confirm it.
    pub(super) fn wait(
        &mut self,
        number: u32,
        condition: &Condition,
        has_progressed: bool,
    ) -> StepResult<Look> {
        let now = self.now();
        let life = &mut self.incarnation_mut(number)?.life;
        life.failures = 0;
        if has_progressed {
            life.waiting_since = Some(now);
            return Ok(Look::At(now + SOON));
        }
        let delay = poll_delay(now.duration_since(*life.waiting_since.get_or_insert(now)));
        Ok(match (condition, life.wake_at) {
            (Condition::Working { announced: true, .. }, _) if life.unconfirmed.is_empty() => {
                Look::Check(Check {
                    at: now + delay.max(FIRST_POLL),
                    is_poll: true,
                    cost: life.check_cost.clone(),
                })
            }
            (Condition::Working { .. }, Some(at)) if at < now + SignedDuration::from_mins(2) => {
                Look::At(at.max(now + SOON))
            }
            _ => Look::At(self.after(delay)),
        })
    }
}

impl Life {
    pub(super) fn keep(&mut self, plan: &mut AnyPlan) {
        self.memory = plan.memory.take();
        self.wake_at = plan.wake_at;
        self.check_cost = Cost::of(&plan.check_cost);
    }

    pub(super) fn settle(&mut self) {
        self.waiting_since = None;
        self.failures = 0;
    }
}
