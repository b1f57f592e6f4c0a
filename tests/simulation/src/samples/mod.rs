//! What each kind supplies to join the suite: declarations, and things that others do to it.

mod aks;
pub mod emr;
pub mod network;
pub mod rollout;
mod secrets;
mod virtual_cluster;

use jiff::Timestamp;
use serde_json::{Value, json};
use trueup_models::{Conditions, LiveResource};

use crate::models::{Models, Mounted};

pub static ALL: &[&dyn Sample] = &[
    //
    &aks::Aks,
    &emr::Cluster::Groups,
    &emr::Cluster::Fleets,
    &emr::Capacity,
    &network::Network::Managed,
    &network::Network::FckNat,
    &virtual_cluster::VirtualCluster,
    &secrets::SecretStore,
    &secrets::SecretRef,
];

/// What storms and crash points run on. The one more is no form of a type, and so has no stored fixtures.
pub fn stressed() -> impl Iterator<Item = &'static dyn Sample> + Send {
    ALL.iter().copied().chain([&rollout::Rollout as &dyn Sample])
}

pub fn named(name: &str) -> Option<&'static dyn Sample> {
    stressed().find(|sample| sample.name() == name)
}

#[derive(Clone)]
pub struct Declarations {
    pub base: Value,
    /// Each differs from the base only in what changes in place.
    pub updates: Vec<(&'static str, Value)>,
    /// Each replaces the base, and every other one.
    pub replacements: Vec<(&'static str, Value)>,
}

/// Something done behind trueup's back, to the resource with the given `Ref`. In a storm that may
/// be in any state, or gone.
#[derive(Clone, Copy)]
pub struct Edit {
    pub name: &'static str,
    pub apply: fn(&mut Models, &str, Timestamp),
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A check puts everything back as it was. Every call of that repair is a crash point.
    Repaired,
    /// The same, for an edit that takes trueup's own tags off. That can hide a resource whose creation
    /// was never heard of, so a storm makes it only once trueup has read the resource.
    Retagged,
    /// The resource as a whole is gone. Its recreation's calls are crash points.
    Destroyed,
    /// It does no lasting harm, as with an alarm. Only storms make this kind and those below.
    Passing,
    /// A Spot pool cannot get its nodes, so On-Demand may stand in until after the storm.
    Shortage,
    /// It may leave the resource in need of a person, as drift that is only reported does.
    Troubled,
    /// It may do so to any resource, as when the next creation is to fail.
    AnyTroubled,
}

pub trait Sample: Sync {
    fn name(&self) -> &'static str;

    fn type_name(&self) -> &'static str;

    fn models(&self, conditions: Conditions) -> Vec<Mounted>;

    /// Makes what must exist first, and any strangers that trueup must leave alone. Resources in
    /// different slots must not collide. The suite adds the common properties that the type takes.
    fn prepare(&self, models: &mut Models, slot: usize, now: Timestamp) -> Declarations;

    /// The `Ref` of a live resource that is a whole of this type. A type that owns nothing has none.
    fn reference(&self, live: &LiveResource) -> Option<String>;

    /// Whether a whole must be deleted before one with these properties can be made.
    fn is_in_the_way(&self, _whole: &LiveResource, _properties: &Value) -> bool {
        false
    }

    /// Whether every declaration has this part, so that it may go only when its whole does.
    fn is_essential(&self, _part: &LiveResource) -> bool {
        false
    }

    fn edits(&self) -> Vec<Edit>;

    /// The service and the parameters of a call that names the resource, if CloudTrail would log one.
    fn naming(&self, reference: &str) -> Option<(&'static str, Value)> {
        Some(match self.type_name().strip_prefix("Custom::")? {
            "EmrCluster" | "EmrCapacity" => ("elasticmapreduce", json!({"clusterId": reference})),
            "EmrVirtualCluster" => ("emr-containers", json!({"id": reference})),
            "Network" => ("ec2", json!({"vpcId": reference})),
            "SecretStore" => ("secretsmanager", json!({"secretId": format!("{reference}/db")})),
            "SecretRef" => ("secretsmanager", json!({"secretId": reference})),
            _ => return None,
        })
    }

    /// Checks a resource that trueup calls Ready against its properties, by the models alone.
    fn verify(&self, models: &mut Models, properties: &Value, reference: &str) -> Result<(), String>;

    /// The detail of a `Scale Request`, for a type that takes them.
    fn scale_request(&self, _reference: &str, _rng: &mut fastrand::Rng) -> Option<Value> {
        None
    }

    /// Whether its resources get steps and applications in storms.
    fn runs_jobs(&self) -> bool {
        self.type_name() == "Custom::EmrCluster"
    }

    /// Whether its `workers` have the scaling that a storm about sizes counts on.
    fn has_storms_about_sizes(&self) -> bool {
        false
    }

    /// Ends whatever edits may have left in the way of converging or deleting: shortages, jobs, alarms.
    fn calm(&self, _models: &mut Models, _now: Timestamp) {}

    /// What status must say if the edit of this name is to excuse a resource that is not Ready.
    fn symptom(&self, _edit: &str) -> Option<&'static str> {
        None
    }

    /// Whether a field may go on differing from its declaration, since an earlier one cannot be undone.
    fn cannot_undo(&self, _field: &str, _earlier: &Value, _declared: &Value) -> bool {
        false
    }

    /// Deletes a part that an adopted resource came with, and that trueup only reports.
    fn remove_by_hand(&self, _models: &mut Models, _id: &str, _field: &str) {}

    /// When a scaling schedule last opened or closed.
    fn last_schedule_edge(&self, _now: Timestamp) -> Option<Timestamp> {
        None
    }

    /// Texts that must show in no history entry, event or reason.
    fn secrets(&self) -> &'static [&'static str] {
        &[]
    }
}
