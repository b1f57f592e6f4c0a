//! Events on their way to a planner.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Where an incoming event goes: to every resource whose plan lists `topic`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub topic: String,
    /// For a scale request whose topic has no subscriber: any one subscriber of this topic gets it
    /// instead, and rejects it knowing which targets there are.
    pub fallback_topic: Option<String>,
    pub body: SignalBody,
}

/// How the topics of scale requests begin.
pub const SCALE_TOPICS: &str = "scale/";

/// Where requests for a cluster go when nothing has their target, to be told which targets exist.
pub fn cluster_topic(cluster: &str) -> String {
    format!("{SCALE_TOPICS}{cluster}")
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal {
    /// The event's id.
    pub id: String,
    /// When the event was sent.
    pub at: Timestamp,
    pub body: SignalBody,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SignalBody {
    /// Needs exactly one subscriber, and an outcome.
    Scale(ScaleRequest),
    Alarm {
        name: String,
        firing: bool,
    },
    /// The cloud says that something changed. Hints with one text collapse into one.
    Hint(String),
    Reading(GaugeReading),
}

/// What a [`crate::Meter`] has made of one of a plan's gauges.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GaugeReading {
    /// Names the gauge, so that a plan can tell a reading that is out of date.
    pub gauge: String,
    /// The size that the metric asks for. There is none when it has no data.
    pub units: Option<u32>,
    /// The sample behind that, for people.
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScaleRequest {
    pub cluster: String,
    pub target: String,
    /// Without one, the request releases the holder's hold, or every hold if it names no holder.
    pub amount: Option<Amount>,
    /// Makes the request a hold.
    pub lasts: Option<SignedDuration>,
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
}

impl ScaleRequest {
    /// The oldest stored format that has all that it says.
    pub fn format(&self) -> u32 {
        if self.amount.is_none() || self.holder.is_some() || self.force { 2 } else { 1 }
    }
}

impl fmt::Display for ScaleRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.amount, &self.holder) {
            (Some(amount), None) => write!(f, "{amount} of {}", self.target),
            (Some(amount), Some(holder)) => write!(f, "{amount} of {} for {holder}", self.target),
            (None, Some(holder)) => write!(f, "to release the hold of {holder} on {}", self.target),
            (None, None) => write!(f, "to release every hold on {}", self.target),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Amount {
    Exactly(u32),
    By(i32),
    ByPercent(i32),
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(capacity) => write!(f, "{capacity}"),
            Self::By(step) => write!(f, "{step:+}"),
            Self::ByPercent(percent) => write!(f, "{percent:+}%"),
        }
    }
}
