//! A scale request is accepted, unless the oracle itself has seen a reason for rejecting it.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_core::model::Health;
use trueup_models::emr::Emr;

use super::Excuse;
use crate::cloudformation::key;
use crate::{Violation, World};

#[derive(Clone)]
pub(crate) struct ScaleRequest {
    detail: Value,
    sent_at: Timestamp,
    is_taken: bool,
    is_accepted: bool,
    /// The first reason for a rejection that has held since it was sent.
    obstacle: Option<Excuse>,
    /// What trueup said, and the reason that held by then.
    rejection: Option<(String, Option<Excuse>)>,
}

impl ScaleRequest {
    fn ends_at(&self) -> Option<Timestamp> {
        Some(self.sent_at + self.detail["for"].as_str()?.parse::<SignedDuration>().ok()?)
    }

    /// Whether it was sent later, and replaces or releases what the other asked for.
    fn outranks(&self, other: &Self) -> bool {
        let sets_level = |it: &Self| !it.detail["capacity"].is_null() && it.detail["for"].is_null();
        let is_about_a_hold = !other.detail["for"].is_null() || !other.detail["holder"].is_null();
        let has_its_holder =
            !self.detail["holder"].is_null() && self.detail["holder"] == other.detail["holder"];
        let is_later = self.is_taken && self.sent_at > other.sent_at;
        is_later
            && ((sets_level(self) && sets_level(other))
                || has_its_holder
                || (is_about_a_hold && self.detail["release"] == "all"))
    }
}

impl World {
    pub(crate) fn note_scale_request(&mut self, id: &str, detail: &Value) {
        let request = ScaleRequest {
            detail: detail.clone(),
            sent_at: self.now(),
            is_taken: false,
            is_accepted: false,
            obstacle: None,
            rejection: None,
        };
        self.oracle.scale_requests.insert(id.to_owned(), request);
        self.note_obstacles();
    }

    /// `scale` has been invoked with it, and has succeeded.
    pub(crate) fn note_taken(&mut self, id: &str) {
        self.oracle.scale_requests.get_mut(id).into_iter().for_each(|request| request.is_taken = true);
    }

    pub(super) fn note_accepted(&mut self, id: &str) {
        if let Some(request) = self.oracle.scale_requests.get_mut(id) {
            (request.is_taken, request.is_accepted) = (true, true);
        }
    }

    pub(crate) fn note_rejected(&mut self, id: &str, reason: &str) {
        self.note_obstacles();
        let Some(request) = self.oracle.scale_requests.get(id).filter(|it| it.rejection.is_none()) else {
            return;
        };
        let is_outdated = request.ends_at().is_some_and(|at| at <= self.now() + SignedDuration::from_secs(1))
            || self.oracle.scale_requests.values().any(|other| other.outranks(request));
        let excuse = request.obstacle.or(is_outdated.then_some(Excuse::ScaleOutdated));
        self.oracle.scale_requests.get_mut(id).unwrap().rejection = Some((reason.to_owned(), excuse));
        excuse.into_iter().for_each(|excuse| self.excuse(excuse));
    }

    /// A rejection shows some time after it was decided, when its reason may have passed.
    pub(crate) fn note_obstacles(&mut self) {
        let mut requests = std::mem::take(&mut self.oracle.scale_requests);
        for request in requests.values_mut().filter(|it| it.obstacle.is_none() && it.rejection.is_none()) {
            request.obstacle =
                self.obstacle_to_scaling(request.detail["cluster"].as_str().unwrap_or_default());
        }
        self.oracle.scale_requests = requests;
    }

    fn obstacle_to_scaling(&mut self, cluster: &str) -> Option<Excuse> {
        let live = self.models.get::<Emr>().cluster(cluster);
        if !live.is_some_and(|live| live.state.is_up()) {
            return Some(Excuse::ScaleNotRunning);
        }
        let holder = self.cloudformation.stacks.iter().find_map(|(name, stack)| {
            stack.resources.iter().find_map(|(logical_id, held)| {
                let key = key(name, logical_id);
                let is_its = held.id == cluster || self.oracle.rebuilt.get(cluster) == Some(&held.id);
                is_its.then_some((key, stack, held))
            })
        });
        let Some((key, stack, held)) = holder else { return Some(Excuse::ScaleUnmanaged) };
        let asked = self.oracle.asked.get(&key.to_string()).cloned().unwrap_or_default();
        let is_changing_hands = held.is_exposed
            || held.replaced_with.is_some()
            || stack.predecessors.iter().any(|earlier| earlier.id != held.id)
            || stack.status.ends_with("_FAILED");
        // Until trueup has read a new cluster or an Address names it, no job can know its id.
        let is_unannounced = !self.has_been_read(&key, cluster) && !self.oracle.work.was_addressed(cluster);
        let is_being_rebuilt = held.id != cluster
            && (is_unannounced || matches!(self.status(&key).health, Health::Missing | Health::Repairing));
        (asked.may_be_paused().then_some(Excuse::ScalePaused))
            .or((asked.is_released || is_changing_hands).then_some(Excuse::ScaleUnmanaged))
            .or(is_being_rebuilt.then_some(Excuse::ScaleNotRunning))
    }

    /// When each request with `for` ends.
    pub(crate) fn override_ends(&self) -> Vec<Timestamp> {
        self.oracle
            .scale_requests
            .values()
            .filter(|it| it.is_accepted)
            .filter_map(ScaleRequest::ends_at)
            .collect()
    }

    /// Each that was taken shows as accepted, or as rejected for a reason.
    pub fn judge_scale_requests(&self) -> Result<(), Violation> {
        self.oracle.scale_requests.iter().try_for_each(|(id, request)| match &request.rejection {
            Some((why, None)) => Err(format!("needless rejection: scale request {id}: {why}")),
            None if request.is_taken && !request.is_accepted => {
                Err(format!("lost input: scale request {id} was neither accepted nor rejected"))
            }
            _ => Ok(()),
        })
    }
}
