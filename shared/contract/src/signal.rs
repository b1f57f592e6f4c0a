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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScaleRequest {
    pub cluster: String,
    pub target: String,
    pub amount: Amount,
    /// Makes the request an override that expires.
    pub lasts: Option<SignedDuration>,
    pub reason: Option<String>,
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
