//! How long calls and messages take.

use fastrand::Rng;
use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit};

const BEAT_MILLIS: i64 = 250;
const REGULAR_LEG: SignedDuration = SignedDuration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// A call's round trip takes between half of this and all of it, and a message up to this long.
    Random { longest_millis: i64 },
    /// All calls take the same time and messages arrive on a beat, so that runs which have recovered
    /// from different faults come to the very same state.
    Regular,
}

impl Timing {
    /// The way to a service, or the way back.
    pub(crate) fn leg(self, rng: &mut Rng) -> SignedDuration {
        match self {
            Self::Random { longest_millis } => {
                SignedDuration::from_millis(rng.i64(longest_millis / 4..=longest_millis / 2))
            }
            Self::Regular => REGULAR_LEG,
        }
    }

    pub(crate) fn arrival(self, sent_at: Timestamp, rng: &mut Rng) -> Timestamp {
        match self {
            Self::Random { longest_millis } => {
                sent_at + SignedDuration::from_millis(rng.i64(0..=longest_millis))
            }
            Self::Regular => {
                let beat = TimestampRound::new().smallest(Unit::Millisecond).increment(BEAT_MILLIS);
                sent_at.round(beat.mode(RoundMode::Ceil)).unwrap()
            }
        }
    }
}
