//! What a decision is given, and what it gives back.

use jiff::{SignedDuration, Timestamp};
use trueup_contract::erased::KindRules;
use trueup_contract::{Change, Condition};

use crate::ResourceKey;
use crate::cloudformation::Retention;
use crate::model::Record;
use crate::schedule::{Check, jitter};

pub(crate) const SOON: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub now: Timestamp,
    /// Whether the whole installation is paused.
    pub all_paused: bool,
    /// Whether this step has asked CloudFormation what the stack holds.
    pub is_stack_checked: bool,
    /// Spreads the delays of resources that started together.
    pub seed: &'a str,
    pub kind: &'a dyn KindRules,
}

impl Context<'_> {
    pub(crate) fn is_paused(&self, record: &Record) -> bool {
        self.all_paused || record.paused
    }

    pub(crate) fn after(&self, delay: SignedDuration) -> Timestamp {
        self.now + jitter(delay, self.seed)
    }
}

/// A fact that costs a call, and that a decision cannot be made without.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    Retention,
    /// Claim these names, and find the first that another declaration holds.
    Claims(Vec<String>),
    /// If that declaration's stack has let go of it, have it give up its claims.
    Handover(ResourceKey),
    StackCheck,
    /// Claim one of the installation's places for a rotation. One that was asked for is not held back
    /// by the failure of another.
    RotationSlot {
        is_asked: bool,
    },
}

/// The answers so far.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The error says why the template cannot be read.
    pub retention: Option<Result<Retention, String>>,
    /// The error is a name that is taken, with its holder.
    pub claims: Option<Result<(), (String, ResourceKey)>>,
    pub is_being_handed_over: Option<bool>,
    pub stack_check: Option<StackCheck>,
    /// The error says what the rotation must wait for.
    pub rotation_slot: Option<Result<String, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackCheck {
    Unchanged,
    Changed,
    /// CloudFormation could not be asked, or cannot say yet. That does not mean gone.
    Unknown,
}

#[derive(Debug)]
pub enum Decision<Action> {
    Apply(Vec<Change<Action>>, Work),
    End(Turn),
}

/// What is needed to finish a turn once its changes have been applied.
#[derive(Clone, Debug)]
pub struct Work {
    pub(crate) condition: Condition,
    /// Whether the plan listens for events that may have come before it did.
    pub(crate) has_new_topics: bool,
    /// Whether the deploy is answered now, under `WaitFor: Accepted`.
    pub(crate) is_accepted: bool,
}

/// How one incarnation's part in a step ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// For the pending request.
    pub reply: Option<Reply>,
    pub wake: Wake,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Success,
    Failure(String),
}

/// When an incarnation needs its next turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wake {
    /// In this same step, since its situation has changed.
    Again,
    At(Timestamp),
    /// When the quota affords it.
    Check(Check),
    /// At its usual interval.
    Routine,
    /// When an incarnation in its way has been removed.
    Behind,
    /// It has just been removed, which frees those that were behind it.
    Removed,
}

impl From<Wake> for Turn {
    fn from(wake: Wake) -> Self {
        Self { reply: None, wake }
    }
}

impl<Action> From<Turn> for Decision<Action> {
    fn from(turn: Turn) -> Self {
        Self::End(turn)
    }
}

impl<Action> From<Wake> for Decision<Action> {
    fn from(wake: Wake) -> Self {
        Self::End(wake.into())
    }
}
