//! Gets a size to EMR, without repeating it or piling resizes up.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trueup_contract::{Cause, Change, Difference, Impact, Occasion, READ_LAG};

use super::slot::{Lever, Owner, Slot, below_replication};
use crate::emr::{Action, Call, FleetEdit, Form, LivePool, Note, Role, Units, earliest, is_default};

/// Further resizes within [`READ_LAG`] wait, so that a flood of requests collapses into the last.
const BURST: usize = 2;

/// EMR queues a fleet's resizes. Ours waits for the one before, but not for one that is stuck.
const FLEET_PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// How long a pool may go on showing its former state after it has accepted a resize.
const STATE_LAG: SignedDuration = SignedDuration::from_secs(30);

/// The bounds that EMR puts on a fleet's resize timeout.
const TIMEOUT_MINUTES: (i64, i64) = (5, 10_080);

/// What EMR has been told about one pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    /// The size last sent, or last seen to be the wanted one.
    pub size: Units,
    /// Resizes so recent that a read may still show the size before them.
    #[serde(skip_serializing_if = "is_default")]
    recent: Vec<(Timestamp, Units)>,
    /// When a resize was sent that has not been seen to end.
    #[serde(skip_serializing_if = "is_default")]
    pub unfinished_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub units: Units,
    /// For a fleet with a Spot fallback: how long it waits for Spot.
    pub spot_patience: Option<SignedDuration>,
}

impl Size {
    /// A fleet's `ResizeSpecifications` with a Spot timeout, if it needs one and has none. The
    /// fallback would otherwise be queued behind an hour's wait for Spot.
    pub fn resize_specifications(self, fleet: &Value) -> Option<Value> {
        let minutes = self.spot_patience?.as_mins().clamp(TIMEOUT_MINUTES.0, TIMEOUT_MINUTES.1);
        let mut specifications = fleet["ResizeSpecifications"].clone();
        let timeout = &mut specifications["SpotResizeSpecification"]["TimeoutDurationMinutes"];
        let had_none = timeout.is_null();
        *timeout = json!(minutes);
        had_none.then_some(specifications)
    }
}

/// A size to bring a slot to.
pub struct Goal<'a> {
    pub slot: &'a Slot<'a>,
    pub live: &'a LivePool,
    pub size: Size,
    /// Whether `Scaling` has a say in it.
    pub is_steered: bool,
}

#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub cluster_id: &'a str,
    pub replication: u32,
    pub occasion: Occasion,
    pub now: Timestamp,
}

impl Told {
    pub fn first_sight(live: &LivePool) -> Self {
        Self { size: live.requested, ..Self::default() }
    }

    pub fn record(&mut self, from: Units, to: Units, now: Timestamp) {
        self.size = to;
        self.recent.push((now, from));
        self.unfinished_since = Some(now);
    }

    /// Whether the size was changed by something other than us.
    pub fn is_surprised_by(&self, live: &LivePool) -> bool {
        live.requested != self.size && !self.is_outdated(live)
    }

    /// EMR's size, allowing for a read that does not show our last resize yet.
    pub fn current(&self, live: &LivePool) -> Units {
        if self.is_outdated(live) { self.size } else { live.requested }
    }

    fn is_outdated(&self, live: &LivePool) -> bool {
        live.requested != self.size && self.recent.iter().any(|(_, before)| *before == live.requested)
    }

    pub fn catch_up(&mut self, live: &LivePool, now: Timestamp) {
        self.recent.retain(|(at, _)| now.duration_since(*at) < READ_LAG);
        let has_arrived = live.requested == self.size && live.is_filled();
        let is_over = |since: &mut Timestamp| has_arrived || now.duration_since(*since) >= STATE_LAG;
        self.unfinished_since.take_if(|since| !live.is_resizing() && is_over(since));
    }

    /// The change that reaches the goal, if one is needed, and when a held one may go out.
    pub fn pursue(
        &mut self,
        goal: &Goal<'_>,
        at: Circumstances<'_>,
    ) -> Option<(Change<Action>, Option<Timestamp>)> {
        let current = self.current(goal.live);
        let is_outdated = self.is_outdated(goal.live);
        if current == goal.size.units && !is_outdated {
            self.size = goal.size.units;
            return None;
        }
        let has_moved = goal.size.units != self.size || is_outdated;
        let cause = match goal.slot.owner {
            Owner::Emptying { is_twin: true } => Cause::Housekeeping,
            _ if goal.is_steered && has_moved => Cause::Scaling,
            _ => Cause::Declaration,
        };
        let is_sent = current == goal.size.units;
        let difference =
            difference(goal.slot, if is_sent { goal.live.requested } else { current }, goal.size.units);

        let role = goal.slot.role();
        if role == Some(Role::Master) {
            let why = "the number of primary nodes is fixed at launch; put it back, or launch a new cluster";
            return Some((difference.refused(why), None));
        }
        let shrinks_core = role == Some(Role::Core) && !goal.size.units.covers(current);
        if let Some(why) = below_replication(goal.size.units.total(), at.replication).filter(|_| shrinks_core)
        {
            return Some((difference.refused(why), None));
        }
        let held_until = self.held_until(goal.slot, at);
        let change =
            if is_sent || held_until.is_some() || goal.slot.is_held || goal.live.state == "RECONFIGURING" {
                difference.later(if shrinks_core { Impact::Disruptive } else { Impact::Harmless })
            } else if shrinks_core {
                difference.disruptive(action(goal, current, at.cluster_id))
            } else {
                difference.harmless(action(goal, current, at.cluster_id))
            };
        Some((change.because(cause), held_until))
    }

    /// A deploy is never held: it would wait for a resize that may never end.
    fn held_until(&self, slot: &Slot<'_>, at: Circumstances<'_>) -> Option<Timestamp> {
        let flood = self.recent.first().filter(|_| self.recent.len() >= BURST).map(|(at, _)| *at + READ_LAG);
        let queue = self
            .unfinished_since
            .map(|since| since + FLEET_PATIENCE)
            .filter(|until| slot.is_fleet() && *until > at.now);
        earliest([flood, queue]).filter(|_| at.occasion == Occasion::Routine)
    }
}

fn difference(slot: &Slot<'_>, from: Units, to: Units) -> Difference {
    let field = &slot.field;
    match slot.lever {
        Lever::Pool(Form::Group, _) => {
            Difference::new(format!("{field}.InstanceCount"), from.total(), to.total())
        }
        Lever::Pool(Form::Fleet, _) => Difference::new(format!("{field}.TargetCapacity"), from, to),
        Lever::Minimum { .. } => Difference::new(field, from.total(), to.total()),
    }
}

fn action(goal: &Goal<'_>, from: Units, cluster_id: &str) -> Action {
    let (id, to) = (goal.live.id.clone(), goal.size.units);
    let call = match goal.slot.lever {
        Lever::Pool(Form::Group, _) => Call::ResizeGroups(vec![(id.clone(), to.total())]),
        Lever::Pool(Form::Fleet, _) => {
            let timed = goal.size.resize_specifications(&goal.live.settings);
            let settings =
                timed.map(|timed| ("ResizeSpecifications".to_owned(), timed)).into_iter().collect();
            Call::ModifyFleet(FleetEdit { id: id.clone(), targets: to, resizes: true, settings })
        }
        Lever::Minimum { .. } => {
            let mut policy = goal.live.settings.clone();
            policy["ComputeLimits"]["MinimumCapacityUnits"] = json!(to.total());
            Call::MoveMinimum(policy)
        }
    };
    Action::new(cluster_id, call).noting(Note::Resized { id, from, to })
}
