//! `Hours`: when the cluster should exist.

use jiff::{SignedDuration, Timestamp};
use trueup_contract::{Condition, Occasion, cluster_topic};

use super::context::{ClusterContext, Plan, new_plan};
use super::memory::{EndReason, Memory};
use crate::emr::ClusterState;
use crate::emr::scaling::reject_all;
use crate::emr::values::earliest;

/// A cluster is launched at least so long before its window opens.
const LEAST_LEAD: SignedDuration = SignedDuration::from_mins(15);
/// How long after a launch that failed the next one is made.
const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(15);

/// `Hours` do not apply during a deploy, so the cluster is looked at again when that has ended.
pub fn look_after_deploy(context: &ClusterContext<'_>, plan: &mut Plan) {
    let is_ending = context.occasion != Occasion::Routine && plan.condition == Condition::Ready;
    let soon = context.subject.now + SignedDuration::from_secs(2);
    plan.wake_at = earliest([plan.wake_at, (is_ending && !context.spec.hours.is_empty()).then_some(soon)]);
}

/// Whether it should exist now, and when that may change.
#[derive(Clone, Copy)]
pub struct Hours {
    is_on: bool,
    edge: Option<Timestamp>,
}

impl Hours {
    /// A deploy needs a cluster's id to answer with, so hours apply only once it has had one.
    pub fn of(context: &ClusterContext<'_>, memory: &Memory) -> Option<Self> {
        let (service, now) = (context.subject.service, context.subject.now);
        if context.spec.hours.is_empty() || !service.was_accepted {
            return None;
        }
        let lead = LEAST_LEAD.max(SignedDuration::from_secs(memory.start_up_seconds) * 5 / 4);
        let windows = context.spec.hours.iter().map(|when| when.window(now));
        let each = windows.map(|window| match window.edge {
            Some(opening) if !window.is_open && now < opening - lead => {
                Self { is_on: false, edge: Some(opening - lead) }
            }
            edge => Self { is_on: edge.is_some(), edge },
        });
        let woken = service
            .awake_until
            .filter(|until| now < *until)
            .map(|until| Self { is_on: true, edge: Some(until) });
        each.chain(woken).reduce(|one, other| Self {
            is_on: one.is_on || other.is_on,
            edge: earliest([one.edge, other.edge]),
        })
    }

    /// The plan while there is no cluster, if there should be none.
    pub fn while_off(self, context: &ClusterContext<'_>) -> Option<Plan> {
        let next = self.edge.map(|at| format!("; it is launched at {at:.0}")).unwrap_or_default();
        let why = format!("it is outside its Hours{next}");
        let ids = context.pools.iter().map(|pool| (pool.attribute(), String::new()));
        (!self.is_on).then(|| Plan {
            attributes: Some(
                ids.chain([("State".to_owned(), ClusterState::Terminated.to_string())]).collect(),
            ),
            topics: vec![cluster_topic(context.spec.name())],
            outcomes: reject_all(context.signals, &format!("{why}, or by `trueup wake`")),
            ..new_plan(Condition::Off(why))
        })
    }

    /// Has the engine end what there is, once its hours are over or its launch has failed.
    pub fn apply_to(self, context: &ClusterContext<'_>, memory: &Memory, plan: &mut Plan) {
        let has_failed = memory.ending.as_ref().is_some_and(|ending| ending.reason == EndReason::NeverCameUp);
        let retry_at = memory.launched_at.filter(|_| has_failed).map(|at| at + RETRY_AFTER);
        let is_over =
            memory.id.is_some() && (!self.is_on || retry_at.is_some_and(|at| at <= context.subject.now));
        match plan.protection.as_ref().filter(|_| is_over) {
            Some(protection) if plan.condition == Condition::Ready => {
                plan.condition = Condition::Degraded(format!("its Hours are over, but {protection}"));
            }
            Some(_) => {}
            None => plan.rollout.should_close = is_over,
        }
        plan.wake_at = earliest([plan.wake_at, self.edge, retry_at.filter(|at| context.subject.now < *at)]);
    }
}
