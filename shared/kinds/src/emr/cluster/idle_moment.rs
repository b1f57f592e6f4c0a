//! Keeps a reconfiguration, which restarts services, for a moment at which nothing runs.

use serde::{Deserialize, Serialize};
use trueup_contract::text::digest;
use trueup_contract::{Cause, Change, Condition, Occasion, Remedy, WaitFor};

use super::context::{ClusterContext, Plan};
use super::entry::INSTANCE_TYPES;
use super::spec::{Reconfigure, Spec};
use crate::emr::route::ClusterEvent;
use crate::emr::values::earliest;
use crate::emr::work::Activity;
use crate::emr::{Action, Call, LiveCluster, LivePool, Quiet};

/// What a plan would restart.
#[derive(Default)]
pub struct Restarts<'a> {
    pub pools: Vec<&'a LivePool>,
    /// Whether the update edits what restarts or is restarting. Otherwise that may only be drift.
    pub is_edit: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct IdleMoment {
    /// Set while one is awaited.
    awaited: Option<Awaited>,
    /// Only for the plan in hand.
    #[serde(skip)]
    hold: Hold,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Awaited {
    quiet: Quiet,
    /// A digest of the declaration that a rollback returns to. Once answered, it goes on like a deploy.
    rollback_to: Option<String>,
}

/// Which of a deploy's other edits wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Hold {
    #[default]
    Nothing,
    /// So that a deploy which finds no idle moment has changed nothing.
    All,
    /// EMR would put a reconfiguration off until a resize is over, and with it the restart.
    AllButReconfigurations,
}

impl IdleMoment {
    pub fn is_not_awaited(&self) -> bool {
        self.awaited.is_none()
    }

    pub fn is_rollback(&self, context: &ClusterContext<'_>) -> bool {
        let goal = self.awaited.as_ref().and_then(|awaited| awaited.rollback_to.as_ref());
        context.occasion == Occasion::Rollback || goal.is_some_and(|goal| *goal == fingerprint(context.spec))
    }

    pub fn guard(
        &mut self,
        context: &ClusterContext<'_>,
        cluster: &LiveCluster,
        restarts: &Restarts<'_>,
        plan: &mut Plan,
    ) {
        self.hold = Hold::Nothing;
        // Outside a deploy only a person's `--disruptive` restarts anything.
        if context.occasion == Occasion::Routine || context.spec.reconfigure == Reconfigure::Now {
            self.awaited = None;
            return;
        }
        let is_rollback = self.is_rollback(context);
        // A preview does not wait, so that it shows the deploy's end result.
        let holds = restarts.is_edit
            && !is_rollback
            && context.subject.wait_for == WaitFor::Ready
            && !context.subject.is_preview;
        self.hold = if holds { Hold::AllButReconfigurations } else { Hold::Nothing };
        if restarts.pools.is_empty() {
            self.awaited = None;
            return;
        }
        let awaited = self.awaited.get_or_insert_default();
        awaited.rollback_to = is_rollback.then(|| fingerprint(context.spec));
        let Some(obstacle) = obstacle(context, cluster, restarts, &mut awaited.quiet, plan) else { return };

        self.hold = if holds { Hold::All } else { Hold::Nothing };
        let restarts_a_pool = |change: &&mut Change<Action>| {
            reconfigured_id(change).is_some_and(|id| restarts.pools.iter().any(|pool| pool.id == id))
        };
        plan.changes.iter_mut().filter(restarts_a_pool).for_each(|change| change.remedy = Remedy::Later);
        // It may be owed from an update before the last, which only the engine can tell.
        plan.may_wait_long = true;
        if restarts.is_edit && !matches!(plan.condition, Condition::Failed(_)) {
            plan.topics.push(ClusterEvent::Up.topic(&cluster.id));
            let on = format!(
                "reconfiguring restarts services, so it waits for {obstacle} (`Reconfigure: Now` would not wait)"
            );
            plan.condition = Condition::Working { on, announced: context.observed.work.is_some() };
        }
    }

    /// For the finished plan. Scaling goes on, as the work that is waited for may need it.
    pub fn hold_other_edits(&self, plan: &mut Plan) {
        let is_held = |change: &&mut Change<Action>| match self.hold {
            _ if change.cause != Cause::Declaration || change.action().is_none() => false,
            Hold::Nothing => false,
            Hold::All => true,
            Hold::AllButReconfigurations => reconfigured_id(change).is_none(),
        };
        plan.changes.iter_mut().filter(is_held).for_each(|change| change.remedy = Remedy::Later);
    }
}

/// What has to end first, if anything.
fn obstacle(
    context: &ClusterContext<'_>,
    cluster: &LiveCluster,
    restarts: &Restarts<'_>,
    quiet: &mut Quiet,
    plan: &mut Plan,
) -> Option<String> {
    let Some(work) = &context.observed.work else { return Some("a look at the cluster's work".to_owned()) };
    let (expects_metrics, now) = (context.expects_metrics(cluster), context.subject.now);
    match quiet.judge(work, expects_metrics, Default::default(), now) {
        Activity::Busy(work) => Some(work),
        Activity::Unknown { why, look_again_at } => {
            plan.wake_at = earliest([plan.wake_at, look_again_at]);
            Some(why)
        }
        Activity::Idle => {
            let busy = restarts.pools.iter().find(|pool| !pool.is_running() && !pool.is_suspended())?;
            Some(format!("{}, which is {}", busy.label(), busy.describe()))
        }
    }
}

/// The pool whose configurations a change sends.
fn reconfigured_id(change: &Change<Action>) -> Option<&str> {
    match &change.action()?.call {
        Call::ReconfigureGroups(lists) => lists.first().map(|(id, _)| id.as_str()),
        Call::ModifyFleet(edit) if edit.settings.contains_key(INSTANCE_TYPES) => Some(&edit.id),
        _ => None,
    }
}

fn fingerprint(spec: &Spec) -> String {
    digest(&[&spec.native.to_string()], 10)
}
