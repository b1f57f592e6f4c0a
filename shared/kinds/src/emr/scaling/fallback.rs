//! Splits a Spot target between the markets while Spot is short.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::rule::SpotFallback;
use crate::emr::values::{earliest, is_default};

/// Bounds the further wait for queued resizes, since a shortage holds those up too.
const MOST_QUEUED: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fallback {
    /// How much of the target On-Demand stands in for.
    #[serde(skip_serializing_if = "is_default")]
    standing_in: u32,
    #[serde(skip_serializing_if = "is_default")]
    short_since: Option<Timestamp>,
    /// When Spot was last given up on.
    #[serde(skip_serializing_if = "is_default")]
    given_up_at: Option<Timestamp>,
    /// When Spot was asked for again, or last arrived since then.
    #[serde(skip_serializing_if = "is_default")]
    retrying_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
pub struct Supply {
    /// The Spot capacity that EMR was last told to have. What it was never asked for is not short.
    pub asked: u32,
    pub running: u32,
    /// Whether EMR is still working on a resize.
    pub is_resizing: bool,
    /// How many other resizes a fleet had to finish before it could begin the last.
    pub queued_behind: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    pub spot: u32,
    pub on_demand: u32,

    pub shortfall: Option<String>,
    /// Whether a wait for Spot has just been given up, so that its resize need not be waited for.
    pub gives_up: bool,
    pub wake_at: Option<Timestamp>,
}

impl Fallback {
    pub fn standing_in(&self) -> u32 {
        self.standing_in
    }

    /// For a pool that does not exist yet. Its wait for Spot begins when it does.
    pub fn start_over(&mut self) {
        self.short_since = None;
    }

    pub fn split(
        &mut self,
        rule: &SpotFallback,
        target: u32,
        max: u32,
        supply: Supply,
        now: Timestamp,
    ) -> Split {
        self.release(target.saturating_sub(supply.running).min(rule.max_on_demand), now);
        let lacking = supply.asked.min(target - self.standing_in).saturating_sub(supply.running);
        self.short_since = (lacking > 0).then(|| self.short_since.unwrap_or(now));
        if lacking == 0 && supply.asked <= target - self.standing_in {
            // A try begins once EMR has been asked, which may have to wait for another resize.
            self.retrying_since = self.retrying_since.map(|_| now);
        }

        let has_lasted = |since: Option<Timestamp>, time| since.is_some_and(|since| since + time <= now);
        let patience = rule.after * (1 + supply.queued_behind.min(MOST_QUEUED)).cast_signed();
        let is_overdue = has_lasted(self.short_since, patience);
        let room = rule.max_on_demand - self.standing_in;
        let gives_up = (is_overdue && room > 0) || has_lasted(self.retrying_since, rule.after);
        if gives_up {
            if is_overdue {
                self.standing_in += lacking.min(room);
                self.short_since = self.short_since.filter(|_| lacking > room);
            }
            (self.given_up_at, self.retrying_since) = (Some(now), None);
        } else if has_lasted(self.given_up_at, rule.retry_spot_after) {
            (self.given_up_at, self.retrying_since) = (None, Some(now));
        }

        let trial = self.trial(max.saturating_sub(target), lacking);
        // Only a new size makes EMR try again once it has given up.
        let is_nudged = self.retrying_since.is_some() && trial == 0 && lacking > 0 && !supply.is_resizing;
        let spot = target - self.standing_in + trial - u32::from(is_nudged);
        let on_demand = self.standing_in.min(max.saturating_sub(spot));

        let deadlines = [
            self.short_since.map(|since| since + patience),
            self.retrying_since.map(|since| since + rule.after),
            self.given_up_at.map(|at| at + rule.retry_spot_after),
        ];
        Split {
            spot,
            on_demand,

            shortfall: (is_overdue && lacking > room).then(|| {
                format!("Spot is short by {}, beyond MaxOnDemand {}", lacking - room, rule.max_on_demand)
            }),
            gives_up,
            wake_at: earliest(deadlines.map(|deadline| deadline.filter(|deadline| *deadline > now))),
        }
    }

    /// On-Demand goes as soon as Spot has arrived for it, or the target no longer needs it.
    fn release(&mut self, needed: u32, now: Timestamp) {
        if needed < self.standing_in {
            self.standing_in = needed;
            self.retrying_since = self.retrying_since.map(|_| now);
        }
        if self.standing_in == 0 {
            (self.given_up_at, self.retrying_since) = (None, None);
        }
    }

    /// How much Spot to ask for again. It comes on top of the stand-ins as far as `Max` leaves room.
    /// At least half of them are tried, and make way if they must, unless Spot is visibly still short.
    fn trial(&self, headroom: u32, lacking: u32) -> u32 {
        match (self.retrying_since, self.standing_in.min(headroom)) {
            (None, _) => 0,
            (_, on_top) if lacking == 0 => on_top.max(self.standing_in.div_ceil(2)),
            (_, on_top) => on_top,
        }
    }
}
