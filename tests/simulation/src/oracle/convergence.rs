//! A settled resource is as declared and trueup is silent, unless the oracle itself knows of a cause.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_core::ResourceKey;
use trueup_core::model::{Health, Status};
use trueup_models::emr::Emr;

use super::Excuse;
use crate::samples::{Edit, Outcome};
use crate::scenarios::A_CHECK;
use crate::{Simulation, Violation, World};

/// A fleet's resize may wait this long for the one before it.
const RESIZE_DELAY: SignedDuration = SignedDuration::from_mins(10);
/// The samples' `After` and `RetrySpotAfter`: a try that is about to fail, and the wait for the next.
const SPOT_RETRY: SignedDuration = SignedDuration::from_mins(6 + 10);

/// Something done from outside that trueup is not bound to put right, and must then name.
#[derive(Clone)]
pub(crate) struct Trouble {
    /// The resource that it was done to. A creation that is doomed may be any resource's.
    key: Option<ResourceKey>,
    symptom: &'static str,
}

impl World {
    /// A new size starts a resize over, so one after another can keep Spot away for as long as a shortage does.
    pub(super) fn note_slow_spot(&mut self, action: &str) {
        /// The samples' `SpotFallback.After`.
        const PATIENCE: SignedDuration = SignedDuration::from_mins(6);
        if !action.starts_with("ModifyInstance") {
            return;
        }
        let (now, waiting) = (self.time.now(), &mut self.oracle.waiting_for_spot);
        for pool in self.models.get::<Emr>().clusters().flat_map(|cluster| &cluster.pools) {
            let has = pool.provisioned.spot;
            let since =
                waiting.remove(&pool.id).filter(|(_, had)| *had == has).map_or(now, |(since, _)| since);
            if since + PATIENCE <= now {
                (self.oracle.has_lacked_spot, self.oracle.spot_kept_away_at) = (true, Some(now));
            }
            waiting.extend((has < pool.target.spot).then(|| (pool.id.clone(), (since, has))));
        }
    }

    /// Whether On-Demand may still stand in for Spot that resizes kept away.
    pub(crate) fn awaits_slow_spot(&self) -> bool {
        self.oracle.spot_kept_away_at.is_some_and(|at| self.now() <= at + SPOT_RETRY + RESIZE_DELAY)
    }

    pub fn note_edit(&mut self, key: &ResourceKey, edit: &Edit) {
        let is_at_work = !self.late_calls.is_empty()
            || self.cloudformation.is_busy(key.stack_name())
            || self.status(key).health != Health::Ready;
        self.oracle.has_lacked_spot |= edit.outcome == Outcome::Shortage;
        let Some(symptom) = self.oracle.sample.and_then(|sample| sample.symptom(edit.name)) else { return };
        let key = match edit.outcome {
            Outcome::AnyTroubled => None,
            Outcome::Destroyed if !is_at_work => return,
            _ => Some(key.clone()),
        };
        self.oracle.troubles.push(Trouble { key, symptom });
    }

    fn trouble_named(&self, key: &ResourceKey, text: &str) -> Option<Excuse> {
        let mut named = self.oracle.troubles.iter().filter(|trouble| text.contains(trouble.symptom));
        named.find_map(|trouble| match &trouble.key {
            Some(edited) => (edited == key).then_some(Excuse::OutsideEdit),
            None => Some(Excuse::FailedCreation),
        })
    }

    /// Every difference needs a cause of its own.
    fn excuse_for_drift(&self, key: &ResourceKey, status: &Status, declared: &Value) -> Option<Excuse> {
        let sample = self.oracle.sample?;
        let excuses = status.drift.iter().map(|drift| {
            let (field, why) = (&drift.difference.field, drift.left_because.as_ref()?);
            let mut tried = self.cloudformation.declarations_of(key);
            match tried.any(|tried| sample.cannot_undo(field, tried, declared)) {
                true => Some(Excuse::Irreversible),
                false => self.trouble_named(key, &format!("{field}: {why}")),
            }
        });
        excuses.collect::<Option<Vec<_>>>()?.pop()
    }

    /// What may have moved a scaling target shortly before a write.
    fn excuse_for_write(&self, at: Timestamp) -> Option<Excuse> {
        let follows =
            |cause: &Timestamp| (*cause - SignedDuration::from_secs(1)..=*cause + RESIZE_DELAY).contains(&at);
        let is_at_edge = self.oracle.sample?.last_schedule_edge(at).as_ref().is_some_and(follows);
        let spot_is_back = self.oracle.calmed_at.filter(|_| self.oracle.has_lacked_spot);
        (is_at_edge.then_some(Excuse::ScheduleEdge))
            .or(self.override_ends().iter().any(follows).then_some(Excuse::OverrideEnd))
            .or(spot_is_back
                .filter(|since| at <= *since + SPOT_RETRY + RESIZE_DELAY)
                .map(|_| Excuse::SpotReturn))
    }
}

impl Simulation {
    /// Holds what `trueup status` says of a settled resource to the models, and to what was done to it.
    pub fn judge_health(&self, key: &ResourceKey) -> Result<Option<Excuse>, Violation> {
        let world = self.world();
        let Some(held) = world.cloudformation.held(key.stack_name(), &key.logical_id).cloned() else {
            return Ok(None);
        };
        if world.cloudformation.stacks[key.stack_name()].status.ends_with("_FAILED") {
            return Ok(Some(Excuse::FailedStack));
        }
        let (status, declared) = (world.status(key), &held.declared.properties);
        let obstacle = world.leftover_in_the_way(&key.to_string(), declared);
        let excuse = match status.health {
            Health::Ready => {
                drop(world);
                return self.judge_ready(key, declared).map(|()| None);
            }
            Health::Released if world.was_released(key) => {
                return Ok(None);
            }
            Health::Drifted => world.excuse_for_drift(key, &status, declared),
            Health::Missing if obstacle.is_some_and(|id| status.detail.contains(&id)) => {
                Some(Excuse::ReleasedInTheWay)
            }
            _ => world.trouble_named(key, &status.detail).filter(|_| world.needs_attention(key)),
        };
        let fields: Vec<_> = status.drift.iter().map(|drift| &drift.difference.field).collect();
        excuse.map(Some).ok_or_else(|| {
            format!("no convergence: {key} is {:?} {fields:?}: {}", status.health, status.detail)
        })
    }

    /// A whole check must pass without a write. One that has a cause only puts that off.
    pub fn judge_silence(&mut self) -> Result<(), Violation> {
        loop {
            let first_call = self.world().calls.len();
            self.run_for(A_CHECK)?;
            self.settle()?;
            let world = &mut *self.world();
            let writes = world.calls[first_call..].iter().filter(|call| call.wrote);
            let excuses = writes.map(|call| {
                world
                    .excuse_for_write(call.at)
                    .ok_or_else(|| format!("no silence: {} at {}", call.name, call.at))
            });
            match excuses.collect::<Result<Vec<_>, _>>()?.first() {
                Some(excuse) => world.excuse(*excuse),
                None => return Ok(()),
            }
        }
    }
}
