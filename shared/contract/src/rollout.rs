//! What a kind and the engine tell each other when a resource runs other people's work.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What only the engine knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Service {
    pub role: Role,
    /// Whether a stack has held it, so that jobs may have been sent to it.
    pub was_accepted: bool,
    /// Whether it was last found missing.
    pub is_missing: bool,
    /// Whether a person has asked for its drain to end now.
    pub may_interrupt: bool,
    /// Until when a person has asked for it to run outside its hours.
    pub awake_until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Only,
    /// It goes on serving while its successor is built.
    Predecessor,
    /// It is being built to take the place of another.
    Successor,
}

/// What only a plan knows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rollout {
    /// Set by a removal, from the moment that it begins to wait for work.
    pub drain: Option<Drain>,
    /// Whether the resource's address was seen to name this incarnation.
    pub has_address: bool,
    /// Whether it has passed its checks, so that the address may be moved to it.
    pub may_serve: bool,
    pub rotation: Rotatable,
    /// Set if a successor can run beside it, though [`crate::Kind::collides`] cannot tell from what is stored.
    pub may_overlap: bool,
    /// Whether its hours are over, so that it should be drained and ended until they begin again.
    pub should_close: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    pub since: Timestamp,
    /// `None` once the wait is over.
    pub waits_for: Option<String>,
    /// Whether it has outlasted its timeout.
    pub is_overdue: bool,
}

/// Whether it can be replaced with no deploy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rotatable {
    /// Jobs could not find a successor.
    #[default]
    No,
    OnRequest,
    Due,
}
