//! Gets a size to EMR, without repeating it or piling resizes up.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trueup_contract::{Cause, Change, Difference, Impact, Occasion, READ_LAG};

use super::fallback::Supply;
use super::manual::ManualHold;
use super::provenance::Provenance;
use super::slot::{Owner, Slot, SlotKind, below_replication};
use crate::emr::managed_scaling::ComputeLimits;
use crate::emr::patch::Place;
use crate::emr::pool::Market;
use crate::emr::values::{earliest, is_default};
use crate::emr::{
    Action, Call, FleetEdit, Form, GroupResize, LivePool, Patch, PoolProperties, Receipt, Resize, Role,
    Setting, Units,
};

/// Further resizes within [`READ_LAG`] wait, so that a flood of requests collapses into the last.
const BURST: usize = 2;

/// EMR queues a fleet's resizes. Ours waits for the one before, but not for one that is stuck.
const FLEET_PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// How long a pool may go on showing its former state after it has accepted a resize.
const STATE_LAG: SignedDuration = SignedDuration::from_secs(30);

/// The bounds that EMR puts on a fleet's resize timeout.
const TIMEOUT_MINUTES: (i64, i64) = (5, 10_080);

/// Work on a group that is replaced or removed gets as long as that on a draining cluster does by default.
const RETIRED_GROUP_DRAIN_SECONDS: i32 = 86_400;

/// The sizes that have been sent to EMR for one pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SentSize {
    /// The size last sent, or last seen to be the wanted one.
    pub size: Units,
    /// Resizes so recent that a read may still show the size before them.
    #[serde(skip_serializing_if = "is_default")]
    recent: Vec<(Timestamp, Units)>,
    /// When a resize was sent that has not been seen to end.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) unfinished_since: Option<Timestamp>,
    /// How many resizes were still unfinished when that one was sent.
    #[serde(skip_serializing_if = "is_default")]
    sent_behind: u32,
    #[serde(skip_serializing_if = "is_default")]
    on_demand: Provenance,
    #[serde(skip_serializing_if = "is_default")]
    spot: Provenance,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) manual: Vec<ManualHold>,
    /// A task pool's declared size at the last look.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) declared: Option<Units>,
}

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub units: Units,
    /// For a fleet with a Spot fallback: how long it waits for Spot.
    pub spot_patience: Option<SignedDuration>,
}

impl Size {
    /// The Spot timeout to put in a fleet's `ResizeSpecifications`, if it needs one and has none.
    /// The fallback would otherwise be queued behind an hour's wait for Spot.
    pub fn spot_timeout(self, fleet: PoolProperties<'_>) -> Option<(Place, Value)> {
        let minutes = self.spot_patience?.as_mins().clamp(TIMEOUT_MINUTES.0, TIMEOUT_MINUTES.1);
        let place = Place::of(&["SpotResizeSpecification", "TimeoutDurationMinutes"]);
        (!fleet.has_spot_resize_timeout()).then(|| (place, json!(minutes)))
    }
}

/// Why a market is to have its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeReason {
    Declared,
    /// `Scaling` has a say in it.
    Scaled,
    /// We are taking back what we added.
    Repaid,
}

/// A size to bring a slot to. Each market is pursued by itself, as each can drift by itself.
pub struct Goal<'a> {
    pub slot: &'a Slot<'a>,
    pub live: &'a LivePool,
    pub size: Size,
    pub market: Market,
    pub size_reason: SizeReason,
    /// The size that a person holds the market at.
    pub by_hand: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct ResizeContext<'a> {
    pub cluster_id: &'a str,
    pub replication: u32,
    pub occasion: Occasion,
    pub now: Timestamp,
}

impl SentSize {
    pub fn first_sight(live: &LivePool) -> Self {
        Self { size: live.requested, sent_behind: live.is_resizing().into(), ..Self::default() }
    }

    pub fn record(&mut self, market: Market, from: u32, to: u32, now: Timestamp) {
        // One call that moves both of a fleet's targets is one resize.
        let before = self.recent.pop_if(|(at, _)| *at == now).map_or(self.size, |(_, before)| before);
        self.recent.push((now, before.with(market, from)));
        self.size = self.size.with(market, to);
        self.note_unfinished(now);
    }

    fn note_unfinished(&mut self, now: Timestamp) {
        let earlier = self.unfinished_since.replace(now);
        self.sent_behind = self.sent_behind.saturating_add(earlier.is_some_and(|since| since < now).into());
    }

    /// The resizes so far have ended, or are not worth waiting for.
    pub(super) fn stop_waiting(&mut self) {
        (self.unfinished_since, self.sent_behind) = (None, 0);
    }

    pub(super) fn spot_supply(&self, live: &LivePool) -> Supply {
        Supply {
            asked: self.size.spot.min(self.current(live).spot),
            running: live.served().spot,
            is_resizing: live.is_resizing() || self.unfinished_since.is_some(),
            queued_behind: if live.form == Form::Fleet { self.sent_behind } else { 0 },
        }
    }

    pub(super) fn provenance(&mut self, market: Market) -> &mut Provenance {
        match market {
            Market::OnDemand => &mut self.on_demand,
            Market::Spot => &mut self.spot,
        }
    }

    /// Whether EMR has been given a size, or has more because a person holds that.
    pub fn has_sent(&self, wanted: Units) -> bool {
        Market::BOTH.into_iter().all(|market| {
            let (sent, wanted) = (self.size.of(market), wanted.of(market));
            sent == wanted
                || self.manual.iter().any(|hold| hold.market == market && hold.size == sent && sent > wanted)
        })
    }

    /// Whether the size was changed by something other than us.
    pub fn is_surprised_by(&self, live: &LivePool) -> bool {
        self.current(live) != self.size
    }

    /// EMR's size, allowing for a read that does not show our last resize yet.
    pub fn current(&self, live: &LivePool) -> Units {
        let outdated = Market::BOTH.into_iter().filter(|market| self.is_outdated(live, *market));
        outdated.fold(live.requested, |size, market| size.with(market, self.size.of(market)))
    }

    fn is_outdated(&self, live: &LivePool, market: Market) -> bool {
        let read = live.requested.of(market);
        read != self.size.of(market) && self.recent.iter().any(|(_, before)| before.of(market) == read)
    }

    pub fn catch_up(&mut self, live: &LivePool, now: Timestamp) {
        self.recent.retain(|(at, _)| now.duration_since(*at) < READ_LAG);
        for market in Market::BOTH {
            let size = self.current(live).of(market);
            // A resize whose reply was lost has taken effect.
            if self.provenance(market).take_arrival(size) && self.size.of(market) != size {
                self.size = self.size.with(market, size);
                self.note_unfinished(now);
            }
            self.provenance(market).forget_settled(now);
        }
        let has_arrived = live.requested == self.size && live.is_filled();
        // A fleet that is sent back to the size that it still has must first go where it was sent before.
        let is_queued = live.form == Form::Fleet && self.sent_behind > 0;
        let is_over = |since| (has_arrived && !is_queued) || now.duration_since(since) >= STATE_LAG;
        if !live.is_resizing() && self.unfinished_since.map_or(has_arrived, is_over) {
            self.stop_waiting();
        }
    }

    /// The change that reaches the goal, if one is needed, and when a held one may go out.
    pub fn pursue(
        &mut self,
        goal: &Goal<'_>,
        at: ResizeContext<'_>,
    ) -> Option<(Change<Action>, Option<Timestamp>)> {
        let (market, role) = (goal.market, goal.slot.role());
        let (current, own) = (self.current(goal.live), goal.size.units.of(market));
        let wanted = own.max(goal.by_hand.unwrap_or(0));
        let (is_sent, is_outdated) = (current.of(market) == wanted, self.is_outdated(goal.live, market));
        if is_sent && !is_outdated {
            // A size that a person holds is not recorded as sent, so it becomes drift when the hold ends.
            if wanted == own || self.recent.is_empty() {
                self.size = self.size.with(market, own);
            }
            self.provenance(market).confirm(at.now);
            return None;
        }
        let has_moved = wanted != self.size.of(market) || is_outdated;
        let cause = match (goal.size_reason, goal.slot.owner) {
            (_, Owner::Emptying { is_twin: true }) => Cause::Housekeeping,
            (SizeReason::Repaid, _) if role != Some(Role::Core) => Cause::Housekeeping,
            (SizeReason::Repaid | SizeReason::Scaled, _) if has_moved => Cause::Scaling,
            _ => Cause::Declaration,
        };
        let shown = if is_sent { goal.live.requested } else { current };
        let difference = Difference::new(field(goal), shown.of(market), wanted);

        if role == Some(Role::Master) {
            let why = "the number of primary nodes is fixed at launch; put it back, or launch a new cluster";
            return Some((difference.refused(why), None));
        }
        let shrinks_core = role == Some(Role::Core) && wanted < current.of(market);
        if let Some(why) = below_replication(goal.size.units.total(), at.replication).filter(|_| shrinks_core)
        {
            return Some((difference.refused(why), None));
        }
        let held_until = self.held_until(goal.slot, at);
        let change = if is_sent || held_until.is_some() || goal.slot.is_held || goal.live.is_reconfiguring() {
            difference.later(if shrinks_core { Impact::Disruptive } else { Impact::Harmless })
        } else {
            // Somebody else's resize may be under way too, even if the pool's state does not show that yet.
            let is_behind_another = self.is_surprised_by(goal.live)
                || (self.unfinished_since.is_none() && goal.live.has_surplus());
            self.sent_behind = self.sent_behind.max(is_behind_another.into());
            self.provenance(market).plan_resize(current.of(market), wanted, at.now);
            let action = action(goal, current, wanted, at.cluster_id);
            if shrinks_core { difference.disruptive(action) } else { difference.harmless(action) }
        };
        Some((change.because(cause), held_until))
    }

    /// A deploy is never held: it would wait for a resize that may never end.
    fn held_until(&self, slot: &Slot<'_>, at: ResizeContext<'_>) -> Option<Timestamp> {
        let flood = self.recent.first().filter(|_| self.recent.len() >= BURST).map(|(at, _)| *at + READ_LAG);
        let queue = self
            .unfinished_since
            .map(|since| since + FLEET_PATIENCE)
            .filter(|until| slot.is_fleet() && *until > at.now);
        earliest([flood, queue]).filter(|_| at.occasion == Occasion::Routine)
    }
}

fn field(goal: &Goal<'_>) -> String {
    let property = match (goal.slot.kind, goal.market) {
        (SlotKind::Pool(Form::Group, _), _) => ".InstanceCount",
        (SlotKind::Pool(Form::Fleet, _), Market::OnDemand) => ".TargetOnDemandCapacity",
        (SlotKind::Pool(Form::Fleet, _), Market::Spot) => ".TargetSpotCapacity",
        (SlotKind::Minimum { .. }, _) => "",
    };
    format!("{}{property}", goal.slot.field)
}

fn action(goal: &Goal<'_>, current: Units, to: u32, cluster_id: &str) -> Action {
    let (id, market, live) = (goal.live.id.clone(), goal.market, goal.live);
    let call = match goal.slot.kind {
        SlotKind::Pool(Form::Group, _) => {
            let is_retired = matches!(goal.slot.owner, Owner::Emptying { .. });
            let decommission_timeout = is_retired.then_some(RETIRED_GROUP_DRAIN_SECONDS);
            Call::ResizeGroups(vec![GroupResize { id: id.clone(), count: to, decommission_timeout }])
        }
        SlotKind::Pool(Form::Fleet, _) => {
            let fleet = live.properties();
            let timed = |(place, minutes)| {
                ("ResizeSpecifications", Patch::of_read(fleet.resize_specifications()).with(place, minutes))
            };
            Call::ModifyFleet(FleetEdit {
                id: id.clone(),
                resize: Some(Resize { targets: current.with(market, to), moved: market }),
                settings: goal.size.spot_timeout(fleet).map(timed).into_iter().collect(),
            })
        }
        SlotKind::Minimum { .. } => {
            let minimum = ComputeLimits::place_of_minimum();
            Call::Set(Setting::ManagedScaling, Patch::of_read(&live.settings).with(minimum, json!(to)))
        }
    };
    Action::new(cluster_id, call).with_receipt(Receipt::Resized { id, market, from: current.of(market), to })
}
