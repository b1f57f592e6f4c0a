//! What trueup's engine and its kinds agree on.
//!
//! A resource type is a [`Kind`], which reads declarations and plans without touching anything,
//! and a [`Driver`], which observes and applies. The engine meets both only through [`erased`].

pub mod audit;
mod bounds;
mod capacity;
mod declaration;
mod driver;
mod edit;
pub mod erased;
mod fingerprint;
mod identity;
mod kind;
pub mod passwords;
mod plan;
pub mod properties;
mod reading;
mod rollout;
mod signal;
pub mod tags;
pub mod text;

pub use bounds::Bounds;
pub use capacity::{Capacity, Grant, Hold, Purpose, Share};
pub use declaration::{
    Declaration, DriftPolicy, MAX_DECLARATION_BYTES, OnDelete, OnMissing, Policies, Profile, Replacement,
    WaitFor,
};
pub use driver::{Attempt, Census, CloudError, Driver, Listed, Meter};
pub use edit::Edit;
pub use identity::Identity;
pub use kind::{Creation, Kind, Occasion, Removal, Situation, Subject};
pub use plan::{
    Attributes, Cause, Change, Condition, Difference, Impact, Plan, Quota, Remedy, SignalOutcome,
};
pub use reading::{Market, Nodes, Reading};
pub use rollout::{Drain, Role, Rollout, Rotatable, Service};
pub use signal::{
    Amount, GaugeReading, Route, SCALE_TOPICS, ScaleRequest, Signal, SignalBody, cluster_topic,
};
pub use tags::Tags;

use jiff::SignedDuration;

/// How long a read may go on showing the state before a write. The engine repeats no change
/// within this time, so a planner need not remember what it has just asked for.
pub const READ_LAG: SignedDuration = SignedDuration::from_secs(10);

/// How long something just created may stay invisible. Until then "not found" proves nothing.
pub const SETTLING: SignedDuration = SignedDuration::from_secs(90);
