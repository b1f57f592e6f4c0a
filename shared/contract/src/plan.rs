//! What a planner returns.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::reading::Reading;
use crate::text::shorten;
use crate::{Capacity, Rollout};

/// What `Fn::GetAtt` reads.
pub type Attributes = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan<Memory, Action> {
    /// The memory to keep. It is dropped when a deploy is refused or turns into a replacement.
    pub memory: Memory,
    pub condition: Condition,
    pub changes: Vec<Change<Action>>,
    /// Whether it stopped at a difference that needs a replacement, and compared nothing else.
    pub is_partial: bool,
    /// What `Ref` gives, from the moment it is known. The engine claims it for an owning kind.
    pub cloud_id: Option<String>,
    /// Every attribute, once all ids exist. `WaitFor: Accepted` answers at that point.
    pub attributes: Option<Attributes>,
    /// Further names that no other declaration may hold. They are claimed before any action.
    pub claims: Vec<String>,
    /// The topics of the events that concern this resource: see [`crate::Route`].
    pub topics: Vec<String>,
    /// What `drift` watches for this resource, each in a form that the [`crate::Meter`] or the [`crate::Census`] reads.
    pub gauges: Vec<String>,
    pub capacity: Vec<Capacity>,
    /// The nodes that run, if they were seen.
    pub reading: Option<Reading>,
    /// One for each scale request among the signals.
    pub outcomes: Vec<SignalOutcome>,
    /// A time to plan again that must be kept: a schedule's edge, a cooldown's end, `Retry-After`.
    pub wake_at: Option<Timestamp>,
    /// Has routine checks come at least this often, as far as the quota affords.
    pub check_interval: Option<SignedDuration>,
    /// The rationed calls that observing this resource makes, one entry for each call.
    pub check_cost: Vec<Quota>,
    /// What protects the resource from deletion, if anything does, and how a person lifts it.
    pub protection: Option<String>,
    /// In a preview: what else a person should know before deploying, such as which services restart.
    pub notes: Vec<String>,
    /// Whether it waits for something that may take longer than a stack can. A rollback then answers, and goes on.
    pub may_wait_long: bool,
    /// The fields that differ from every former declaration, so no edit is behind them. Planners leave this to [`crate::Edit`].
    pub former_fields: Vec<String>,
    pub rollout: Rollout,
}

impl<Memory, Action> Plan<Memory, Action> {
    pub fn new(memory: Memory, condition: Condition) -> Self {
        Self {
            memory,
            condition,
            changes: Vec::new(),
            is_partial: false,
            cloud_id: None,
            attributes: None,
            claims: Vec::new(),
            topics: Vec::new(),
            gauges: Vec::new(),
            capacity: Vec::new(),
            reading: None,
            outcomes: Vec::new(),
            wake_at: None,
            check_interval: None,
            check_cost: Vec::new(),
            protection: None,
            notes: Vec::new(),
            may_wait_long: false,
            former_fields: Vec::new(),
            rollout: Rollout::default(),
        }
    }

    /// Every reason why the plan cannot be carried out, as one line.
    pub fn refusals(&self) -> Option<String> {
        self.refusals_where(|_| true)
    }

    pub fn refusals_where(&self, counts: impl Fn(&Change<Action>) -> bool) -> Option<String> {
        let refusal = |change: &Change<Action>| match &change.remedy {
            Remedy::Refuse(why) => Some(format!("{why} ({})", change.difference.field)),
            _ => None,
        };
        let refusals: Vec<_> =
            self.changes.iter().filter(|change| counts(change)).filter_map(refusal).collect();
        (!refusals.is_empty()).then(|| refusals.join(" | "))
    }

    /// Whether the resource has gone. One that was lost earlier counts until something of it is built again.
    pub fn is_missing(&self, was_lost: bool) -> bool {
        match self.condition {
            Condition::Missing(_) => true,
            Condition::Absent => was_lost,
            _ => was_lost && self.cloud_id.is_none(),
        }
    }

    pub fn would_act(&self) -> bool {
        self.changes.iter().any(|change| change.action().is_some())
    }

    pub fn with_changes(mut self, changes: impl IntoIterator<Item = Change<Action>>) -> Self {
        self.changes.extend(changes);
        self
    }

    /// Ends the plan with a difference that needs a replacement.
    pub fn stopping_at(self, difference: Difference) -> Self {
        Self { is_partial: true, ..self }.with_changes([difference.replacing()])
    }
}

/// The state of the resource as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    /// Not created yet, or removed by us.
    Absent,
    /// On its way somewhere. If an event will announce the arrival, the engine polls only as the
    /// quota affords.
    Working {
        on: String,
        announced: bool,
    },
    Ready,
    /// Present, but a person must act. Only a first deploy fails for it.
    Degraded(String),
    /// What we asked for did not come about. This fails a deploy.
    Failed(String),
    /// It ran its course as declared, and is not to be brought back.
    Finished(String),
    /// It existed and is positively gone. `OnMissing` decides what follows.
    Missing(String),
    /// It is outside its hours, and does not exist until they begin.
    Off(String),
}

impl Condition {
    pub fn working(on: impl Into<String>) -> Self {
        Self::Working { on: on.into(), announced: false }
    }
}

/// A field whose live value is not the declared one. It is shown to users: mask secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    pub field: String,
    pub live: String,
    pub declared: String,
}

impl Difference {
    const MAX_TEXT_BYTES: usize = 300;

    pub fn new(field: impl fmt::Display, live: impl fmt::Display, declared: impl fmt::Display) -> Self {
        let text = |value: &dyn fmt::Display| shorten(&value.to_string(), Self::MAX_TEXT_BYTES);
        Self { field: text(&field), live: text(&live), declared: text(&declared) }
    }

    /// The resource as a whole is gone.
    pub fn loss() -> Self {
        Self::new("Resource", "missing", "present")
    }

    pub fn harmless<A>(self, action: A) -> Change<A> {
        self.with(Impact::Harmless, Remedy::Act(action))
    }

    pub fn disruptive<A>(self, action: A) -> Change<A> {
        self.with(Impact::Disruptive, Remedy::Act(action))
    }

    pub fn replacing<A>(self) -> Change<A> {
        self.with(Impact::Replacing, Remedy::Replace)
    }

    pub fn later<A>(self, impact: Impact) -> Change<A> {
        self.with(impact, Remedy::Later)
    }

    pub fn refused<A>(self, why: impl Into<String>) -> Change<A> {
        self.with(Impact::Disruptive, Remedy::Refuse(why.into()))
    }

    pub fn reported<A>(self, why: impl Into<String>) -> Change<A> {
        self.with(Impact::Disruptive, Remedy::Report(why.into()))
    }

    fn with<A>(self, impact: Impact, remedy: Remedy<A>) -> Change<A> {
        Change { difference: self, impact, cause: Cause::Declaration, remedy, is_edit: false }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} -> {}", self.field, self.live, self.declared)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change<Action> {
    pub difference: Difference,
    pub impact: Impact,
    pub cause: Cause,
    pub remedy: Remedy<Action>,
    /// Whether the deploy under way calls for it. Planners leave this to [`crate::Edit`].
    pub is_edit: bool,
}

impl<Action> Change<Action> {
    pub fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// Whether it will be acted on, now or later.
    pub fn is_actionable(&self) -> bool {
        matches!(self.remedy, Remedy::Act(_) | Remedy::Later)
    }

    pub fn action(&self) -> Option<&Action> {
        match &self.remedy {
            Remedy::Act(action) => Some(action),
            _ => None,
        }
    }

    pub fn map<Other>(self, convert: impl FnOnce(Action) -> Other) -> Change<Other> {
        let remedy = match self.remedy {
            Remedy::Act(action) => Remedy::Act(convert(action)),
            Remedy::Later => Remedy::Later,
            Remedy::Replace => Remedy::Replace,
            Remedy::Refuse(why) => Remedy::Refuse(why),
            Remedy::Report(why) => Remedy::Report(why),
        };
        Change {
            difference: self.difference,
            impact: self.impact,
            cause: self.cause,
            remedy,
            is_edit: self.is_edit,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Impact {
    Harmless,
    /// Destroys or interrupts something. Only an edit, or a person who asks for it, may do that.
    Disruptive,
    Replacing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The resource differs from its declaration. Unless an edit calls for the change, this is drift.
    Declaration,
    /// The scaling target has moved. It is not drift, and `DriftPolicy` does not hold it back.
    Scaling,
    /// Clearing up after ourselves, such as removing a twin. Always permitted, and if it is only
    /// reported, it needs attention.
    Housekeeping,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy<Action> {
    Act(Action),
    /// It will be acted on once other work is done.
    Later,
    /// Only a new incarnation can have the declared value.
    Replace,
    /// It cannot be done. An edit fails with this reason before any write; otherwise it is drift.
    Refuse(String),
    /// It is left as it is, and shown as drift. A deploy succeeds.
    Report(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignalOutcome {
    pub signal_id: String,
    /// What the request did, or why it was rejected.
    pub result: Result<String, String>,
}

/// An account-wide request quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub name: &'static str,
    /// The time in which the quota refills by one call.
    pub refill_millis: u32,
}
