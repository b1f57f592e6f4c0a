//! What happened to a resource: its history, part of which is announced on EventBridge.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trueup_contract::audit::ApiCall;
use trueup_contract::text::shorten;
use trueup_contract::{Attributes, Capacity, Difference};

use crate::ResourceKey;

pub const HISTORY_KEPT_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);
pub const EVENT_SOURCE: &str = "trueup";
/// The messages of the two `Changed` entries that the command looks for.
pub const SCALING: &str = "scaling";
pub const REPLACING: &str = "replacing";

const MAX_MESSAGE_BYTES: usize = 1000;
const MAX_DIFFERENCES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    /// CloudFormation asked for something.
    Requested,
    /// An operator's command was taken.
    Commanded,
    /// trueup wrote to the cloud.
    Changed,
    ScaleRequestAccepted,
    ResourceReady,
    ResourceFailed,
    ResourceDeleted,
    /// CloudTrail has reported somebody else's call.
    OutsideCall,
    DriftDetected,
    /// CloudTrail has reported a call that came before drift which was already announced.
    DriftExplained,
    DriftCorrected,
    OutputsChanged,
    /// The cloud has been given a new target.
    TargetSet,
    CapacityReached,
    ScaleRequestRejected,
    HoldGranted,
    HoldClamped,
    HoldOverruled,
    HoldReached,
    HoldEnded,
    DrainStarted,
    DrainFinished,
    AddressChanged,
}

impl EventKind {
    /// The event's `detail-type`, for those that are announced.
    pub fn detail_type(self) -> Option<&'static str> {
        Some(match self {
            Self::Requested
            | Self::Commanded
            | Self::Changed
            | Self::ScaleRequestAccepted
            | Self::OutsideCall => return None,
            Self::ResourceReady => "Resource Ready",
            Self::ResourceFailed => "Resource Failed",
            Self::ResourceDeleted => "Resource Deleted",
            Self::DriftDetected => "Drift Detected",
            Self::DriftExplained => "Drift Explained",
            Self::DriftCorrected => "Drift Corrected",
            Self::OutputsChanged => "Outputs Changed",
            Self::TargetSet | Self::CapacityReached => "Capacity Changed",
            Self::ScaleRequestRejected => "Scale Request Rejected",
            Self::HoldGranted
            | Self::HoldClamped
            | Self::HoldOverruled
            | Self::HoldReached
            | Self::HoldEnded => "Hold Changed",
            Self::DrainStarted => "Drain Started",
            Self::DrainFinished => "Drain Finished",
            Self::AddressChanged => "Address Changed",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryEntry {
    /// Counts up within a record, so that a repeated event can be told from a new one.
    pub number: u64,
    pub at: Timestamp,
    pub what: EventKind,
    pub message: String,
    /// The id of the request, event or command behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cloud_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// The calls of others that may have caused it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ApiCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// The target that a hold is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    pub outputs: Attributes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    pub detail_type: &'static str,
    pub detail: Value,
}

impl HistoryEntry {
    pub fn new(what: EventKind, message: impl AsRef<str>) -> Self {
        Self {
            number: 0,
            at: Timestamp::UNIX_EPOCH,
            what,
            message: shorten(message.as_ref(), MAX_MESSAGE_BYTES),
            cause_id: None,
            cloud_id: None,
            differences: Vec::new(),
            calls: Vec::new(),
            capacity: None,
            holder: None,
            target: None,
            outputs: Attributes::new(),
        }
    }

    pub fn caused_by(self, id: &str) -> Self {
        Self { cause_id: Some(id.to_owned()), ..self }
    }

    pub fn about(self, cloud_id: Option<String>) -> Self {
        Self { cloud_id, ..self }
    }

    pub fn listing(self, differences: impl IntoIterator<Item = Difference>) -> Self {
        Self { differences: differences.into_iter().take(MAX_DIFFERENCES).collect(), ..self }
    }

    pub fn announcement(
        &self,
        installation: &str,
        key: &ResourceKey,
        type_name: &str,
    ) -> Option<Announcement> {
        let mut detail = json!({
            "installation": installation,
            "resource": key.to_string(),
            "stackId": key.stack_id,
            "logicalId": key.logical_id,
            "type": type_name,
            "cloudId": self.cloud_id,
            "sequence": self.number,
            "reason": self.message,
            "causeId": self.cause_id,
        });
        if !self.differences.is_empty() {
            detail["differences"] = json!(self.differences);
        }
        if !self.calls.is_empty() {
            detail["calls"] = json!(self.calls);
        }
        if !self.outputs.is_empty() {
            detail["outputs"] = json!(self.outputs);
        }
        if let Some(holder) = &self.holder {
            detail["holder"] = json!(holder);
        }
        if let Some(target) = &self.target {
            detail["phase"] = json!(self.what);
            detail["target"] = json!(target);
        }
        if let Some(capacity) = &self.capacity {
            detail["phase"] = json!(self.what);
            detail["target"] = json!(capacity.name);
            detail["capacity"] = json!(capacity.target);
            detail["running"] = json!(capacity.running);
            detail["reason"] = json!(capacity.reason);
        }
        Some(Announcement { detail_type: self.what.detail_type()?, detail })
    }
}
