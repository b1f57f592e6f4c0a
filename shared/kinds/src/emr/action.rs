//! The writes that the EMR planners ask for. Their JSON is in the declaration's vocabulary.

use serde_json::Value;
use trueup_contract::tags::TagEdit;

use super::{Form, Units};

/// It may hold passwords, so it prints only in tests.
#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct Action {
    /// Empty for a launch.
    pub cluster_id: String,
    pub call: Call,
    /// What to remember if the call succeeds.
    pub notes: Vec<Note>,
}

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub enum Call {
    Launch {
        /// The cluster's, with its pools in the API's own list.
        properties: Value,
        /// Whether an instance profile that EMR does not know may only be too new for it.
        awaits_profile: bool,
    },
    Terminate,
    Tag(TagEdit),
    /// Task pools: the field and the properties of each.
    AddPools(Form, Vec<(String, Value)>),
    /// The id and the count of each.
    ResizeGroups(Vec<(String, u32)>),
    ModifyFleet(FleetEdit),
    /// Null removes a policy.
    Set(Setting, Value),
    /// Puts the live managed scaling policy back with another minimum.
    MoveMinimum(Value),
}

#[derive(Clone, Default, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct FleetEdit {
    pub id: String,
    /// EMR wants both targets in every call.
    pub targets: Units,
    /// Whether the targets are new, rather than repeated.
    pub resizes: bool,
    /// `ResizeSpecifications` and `InstanceTypeConfigs`, if they are to change.
    pub settings: serde_json::Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    StepConcurrency,
    VisibleToAllUsers,
    TerminationProtection,
    KeepAlive,
    UnhealthyNodeReplacement,
    AutoTermination,
    ManagedScaling,
    AutoScaling { group_id: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    Launched { id: String },
    Added { field: String, id: String },
    Resized { id: String, from: Units, to: Units },
    Wrote { field: String, digest: String },
    Terminated { id: String },
}

impl Action {
    pub(super) fn new(cluster_id: &str, call: Call) -> Self {
        Self { cluster_id: cluster_id.to_owned(), call, notes: Vec::new() }
    }

    pub(super) fn noting(mut self, note: Note) -> Self {
        self.notes.push(note);
        self
    }

    /// Takes `other` into this call if they belong together, and hands it back otherwise.
    pub(super) fn absorb(&mut self, mut other: Self) -> Option<Self> {
        match (&mut self.call, &mut other.call) {
            (Call::ResizeGroups(all), Call::ResizeGroups(more)) => all.append(more),
            (Call::AddPools(Form::Group, all), Call::AddPools(Form::Group, more)) => all.append(more),
            (Call::ModifyFleet(edit), Call::ModifyFleet(more)) if edit.id == more.id => {
                // The resize has the targets to keep, and the other edit the settings.
                if more.resizes {
                    std::mem::swap(edit, more);
                }
                edit.settings.append(&mut more.settings);
            }
            // The declared policy is put with the minimum that scaling wants.
            (Call::Set(Setting::ManagedScaling, _), Call::MoveMinimum(_)) => {}
            (Call::MoveMinimum(_), Call::Set(Setting::ManagedScaling, _)) => self.call = other.call,
            _ => return Some(other),
        }
        self.notes.append(&mut other.notes);
        None
    }
}
