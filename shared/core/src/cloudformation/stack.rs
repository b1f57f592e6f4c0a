//! What CloudFormation says of a stack.

use serde::{Deserialize, Serialize};
use trueup_contract::Tags;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stack {
    pub status: String,
    pub tags: Tags,
}

impl Stack {
    pub fn is_mid_operation(&self) -> bool {
        self.status.ends_with("_IN_PROGRESS") && self.status != "REVIEW_IN_PROGRESS"
    }

    /// A failed stack is not settled: a rollback or another Delete may still come.
    pub fn is_settled(&self) -> bool {
        self.status.ends_with("_COMPLETE")
    }

    /// Only another Delete can come, and not for what the failed one removed or skipped.
    pub fn is_half_deleted(&self) -> bool {
        matches!(self.status.as_str(), "DELETE_FAILED" | "ROLLBACK_FAILED")
    }

    /// Until its first deploy ends, it cannot have let go of anything.
    pub fn is_being_created(&self) -> bool {
        matches!(self.status.as_str(), "CREATE_IN_PROGRESS" | "CREATE_FAILED")
    }

    pub fn is_deleted(&self) -> bool {
        self.status == "DELETE_COMPLETE"
    }
}

/// What the stack was doing when it sent a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StackPhase {
    /// `VerifyRequests` is off, and CloudFormation shows no operation.
    #[default]
    Unknown,
    Forward,
    RollingBack,
    Deleting,
}

impl StackPhase {
    pub fn of(stack: Option<&Stack>) -> Self {
        match stack.filter(|stack| stack.is_mid_operation()) {
            None => Self::Unknown,
            Some(stack) if stack.status.contains("ROLLBACK") => Self::RollingBack,
            Some(stack) if stack.status.starts_with("DELETE") => Self::Deleting,
            Some(_) => Self::Forward,
        }
    }

    pub fn may_be_rolling_back(self) -> bool {
        matches!(self, Self::RollingBack | Self::Unknown)
    }
}

/// What a stack holds under one logical id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum StackResource {
    /// It was not asked, or is in the middle of an operation.
    #[default]
    Unknown,
    /// It lists nothing, but is not at rest. It may have retained the resource, or not have heard of it yet.
    Unlisted,
    /// It lists the resource, but has failed, and waits for a person.
    Stuck,
    Nothing,
    Id(String),
}
