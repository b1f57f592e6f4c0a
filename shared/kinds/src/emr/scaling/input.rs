//! What sizes are decided from.

use jiff::Timestamp;
use trueup_contract::{Occasion, Signal};

use super::resize::SentSize;
use super::slot::{Owner, Slot, Target};
use super::state::TargetMemory;
use super::{Rule, ScalingState};
use crate::emr::Observed;
use crate::emr::pool::Market;

/// Everything that sizes may depend on, besides memory.
pub struct ScalingInput<'a> {
    pub rules: &'a [Rule],
    /// The entries before the deploy that is under way, or else the same.
    pub former: &'a [Rule],
    pub slots: &'a [Slot<'a>],
    pub observed: &'a Observed,
    /// Further ids by which senders may know the cluster.
    pub aliases: &'a [String],
    /// The fewest core nodes.
    pub replication: u32,
    /// The resource's own `ManualHold`, in seconds.
    pub manual_hold: Option<u32>,
    pub signals: &'a [Signal],
    pub occasion: Occasion,
    pub now: Timestamp,
}

impl ScalingInput<'_> {
    pub(super) fn is_up(&self) -> bool {
        self.observed.cluster.as_ref().is_some_and(|cluster| cluster.is_up())
    }

    pub(super) fn catch_up(&self, scaling: &mut ScalingState) {
        for pool in self.slots.iter().filter_map(|slot| slot.live) {
            let sent = scaling.sent.entry(pool.id.clone()).or_insert_with(|| SentSize::first_sight(pool));
            sent.catch_up(pool, self.now);
        }
    }

    /// The market that an entry moves. Where it was left to us, we keep to our first choice.
    pub(super) fn market(&self, target: &Target<'_>, memory: Option<&TargetMemory>) -> Market {
        let is_open_choice = self.slots[target.slot].owner == Owner::Others
            && target.rule.market.is_none()
            && target.stand_in.is_none();
        memory.and_then(|memory| memory.market).filter(|_| is_open_choice).unwrap_or(target.market)
    }

    pub(super) fn names(&self, target: &Target<'_>) -> Vec<&str> {
        self.slots[target.slot].names()
    }
}
