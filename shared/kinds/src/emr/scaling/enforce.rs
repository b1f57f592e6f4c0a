//! Turns decided sizes into resizes and subscriptions.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use trueup_contract::{CloudError, Difference, Occasion, Plan, cluster_topic};

use super::demand::Demand;
use super::manual::ByHand;
use super::resize::{Goal, ResizeContext, Size, SizeReason};
use super::slot::{Owner, Slot, Target};
use super::{ScalingInput, ScalingState, rule};
use crate::emr::pool::Market;
use crate::emr::route::{alarm_topic, target_topic};
use crate::emr::values::earliest;
use crate::emr::{Action, LivePool, PoolState, Role, Units, reading};

/// An alarm usually names the cluster's id, so its stack creates it after the cluster.
const ALARM_GRACE: SignedDuration = SignedDuration::from_mins(15);
const ALARM_RETRY: SignedDuration = SignedDuration::from_mins(1);

/// A slot's size, and what status says about it.
pub(super) struct DesiredSize {
    pub size: Units,
    pub reason: String,
    pub scaled: Option<Scaled>,
    pub is_stand_in: bool,
    /// The markets in which capacity is being taken back.
    pub repaid: Vec<Market>,
    /// Whether that is all that we have to do with the slot.
    pub is_only_debt: bool,
    /// The size that the template gives it.
    pub declared: Units,
    /// Its entry's `ManualHold`, in seconds.
    pub manual_hold: Option<u32>,
    pub by_hand: Option<ByHand>,
}

pub(super) struct Scaled {
    pub name: String,
    pub demand: Demand,
    pub is_forced: bool,
    pub market: Market,
    /// The stand-in's position, and the On-Demand capacity that it has anyway.
    pub stand_in: Option<(usize, u32)>,
    pub spot_patience: Option<SignedDuration>,
    pub shortfall: Option<String>,
}

impl DesiredSize {
    pub fn new(size: Units, reason: String) -> Self {
        Self {
            size,
            reason,
            scaled: None,
            is_stand_in: false,
            repaid: Vec::new(),
            is_only_debt: false,
            declared: size,
            manual_hold: None,
            by_hand: None,
        }
    }

    pub fn by_hand(&self, market: Market) -> Option<u32> {
        self.by_hand.as_ref()?.size(market)
    }

    /// With what people hold.
    pub fn whole(&self) -> Units {
        let raise =
            |size: Units, market| size.with(market, size.of(market).max(self.by_hand(market).unwrap_or(0)));
        Market::BOTH.into_iter().fold(self.size, raise)
    }

    pub fn size_reason(&self, market: Market) -> SizeReason {
        let scaled = self.scaled.as_ref();
        let stands_in = self.is_stand_in || scaled.is_some_and(|scaled| scaled.stand_in.is_some());
        if self.repaid.contains(&market) {
            SizeReason::Repaid
        } else if scaled.is_some_and(|scaled| scaled.market == market)
            || (stands_in && market == Market::OnDemand)
        {
            SizeReason::Scaled
        } else {
            SizeReason::Declared
        }
    }

    pub fn size(&self) -> Size {
        Size { units: self.size, spot_patience: self.scaled.as_ref().and_then(|scaled| scaled.spot_patience) }
    }
}

impl ScalingInput<'_> {
    /// Plans one slot's resize, and says how it stands.
    pub(super) fn enforce<M>(
        &self,
        slot: &Slot<'_>,
        desired: Option<&DesiredSize>,
        desired_sizes: &[Option<DesiredSize>],
        scaling: &mut ScalingState,
        plan: &mut Plan<M, Action>,
    ) {
        let (Some(live), Some(cluster)) = (slot.live, &self.observed.cluster) else {
            // A target keeps its holds while another group is being added in its place.
            let is_shown = self.is_up() && self.observed.pools.is_some();
            if let Some(desired) = desired.filter(|desired| is_shown && desired.scaled.is_some()) {
                plan.capacity.push(self.capacity(
                    slot,
                    &LivePool::default(),
                    desired,
                    desired_sizes,
                    scaling,
                ));
            }
            return;
        };
        let is_concern = desired.is_some_and(|desired| !desired.is_only_debt) || slot.owner != Owner::Others;
        if is_concern && live.is_stalled() {
            let running = Difference::new(
                format!("{}.Running", slot.field),
                live.running.total(),
                live.requested.total(),
            );
            plan.changes.push(running.reported(format!(
                "{} is short of capacity: {}",
                slot.label,
                stall(live)
            )));
        } else if is_concern && live.is_suspended() && live.requested.total() > 0 {
            let why = format!("EMR gave up on a change to {}: {}", slot.label, stall(live));
            plan.changes.push(
                Difference::new(format!("{}.State", slot.field), &live.state, PoolState::Running)
                    .reported(why),
            );
        }
        let Some(desired) = desired else {
            scaling.sent.remove(&live.id);
            return;
        };
        self.pursue(slot, desired, scaling, plan);
        if slot.role() != Some(Role::Master) && !desired.is_only_debt {
            plan.claims.push(claim(&cluster.id, live));
            let capacity = self.capacity(slot, live, desired, desired_sizes, scaling);
            if slot.role().is_some() {
                let market = desired.scaled.as_ref().map(|scaled| scaled.market);
                plan.reading.get_or_insert_default().nodes.extend(reading::by_shares(
                    live,
                    &capacity.shares,
                    market,
                ));
            }
            if desired.scaled.is_some() || slot.owner == Owner::Declaration {
                plan.capacity.push(capacity);
            }
        }
    }

    pub(super) fn pursue<M>(
        &self,
        slot: &Slot<'_>,
        desired: &DesiredSize,
        scaling: &mut ScalingState,
        plan: &mut Plan<M, Action>,
    ) {
        let (Some(live), Some(cluster)) = (slot.live, &self.observed.cluster) else { return };
        let Some(sent) = scaling.sent.get_mut(&live.id).filter(|_| cluster.is_up()) else { return };
        let at = ResizeContext {
            cluster_id: &cluster.id,
            replication: self.replication,
            occasion: self.occasion,
            now: self.now,
        };
        for market in Market::BOTH {
            let goal = Goal {
                slot,
                live,
                size: desired.size(),
                market,
                size_reason: desired.size_reason(market),
                by_hand: desired.by_hand(market),
            };
            if let Some((change, held_until)) = sent.pursue(&goal, at) {
                plan.changes.push(change);
                plan.wake_at = earliest([plan.wake_at, held_until]);
            }
        }
    }

    /// Subscribes to requests and alarms, and reports the alarms that cannot be followed.
    pub(super) fn listen<M>(
        &self,
        targets: &[Target<'_>],
        scaling: &ScalingState,
        plan: &mut Plan<M, Action>,
    ) {
        let Some(cluster) = &self.observed.cluster else { return };
        let declared = self.rules.iter().map(|rule| rule.target.as_str());
        let names: BTreeSet<&str> =
            targets.iter().flat_map(|target| self.names(target)).chain(declared).collect();
        let alarms = rule::alarm_names(self.rules);
        let topics: BTreeSet<String> = [cluster.id.as_str(), cluster.name()]
            .into_iter()
            .chain(self.aliases.iter().map(String::as_str))
            .flat_map(|cluster| {
                names.iter().map(|name| target_topic(cluster, name)).chain([cluster_topic(cluster)])
            })
            .chain(alarms.iter().map(|name| alarm_topic(name)))
            .collect();
        plan.topics.extend(topics);

        let has_had_time =
            scaling.up_since.is_some_and(|since| self.now.duration_since(since) >= ALARM_GRACE);
        self.observed.stale_alarms.plan(has_had_time && self.occasion == Occasion::Routine, plan);
        match &self.observed.alarm_failure {
            Some(CloudError::Refused(why) | CloudError::Denied(why)) => plan.changes.push(
                Difference::new("Scaling.Alarms", "unreadable", "readable")
                    .reported(format!("alarms cannot step again: {why}")),
            ),
            Some(_) => plan.wake_at = earliest([plan.wake_at, Some(self.now + ALARM_RETRY)]),
            None if has_had_time && self.observed.pools.is_some() => {
                let absent = alarms.iter().filter(|name| !self.observed.alarms.contains_key(*name));
                plan.changes.extend(absent.map(|name| {
                    Difference::new(format!("Scaling.Alarms[{name}]"), "absent", "present")
                        .reported(format!("CloudWatch has no alarm named {name}, so it scales nothing"))
                }));
            }
            None => {}
        }
    }
}

fn claim(cluster_id: &str, pool: &LivePool) -> String {
    format!("the size of {} in {cluster_id}", pool.id)
}

pub(super) fn stall(pool: &LivePool) -> String {
    format!("it is {}; a new size makes EMR try again", pool.describe())
}
