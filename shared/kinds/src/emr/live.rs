//! A cluster as EMR reports it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use trueup_contract::{CloudError, Tags};

use super::values::release;
use super::{ClusterState, Form, Pointer, PoolProperties, PoolState, Role, StaleAlarms, Step, Units, Work};

#[derive(Clone, Default)]
pub struct Observed {
    /// The cluster with the known id, in whatever state.
    pub cluster: Option<LiveCluster>,
    /// `None` if they were not read, or are not visible yet.
    pub pools: Option<Vec<LivePool>>,
    /// Null if there is none, or it was not read.
    pub managed_scaling: Value,
    pub auto_termination: Value,
    /// Whether each alarm that exists is in ALARM.
    pub alarms: BTreeMap<String, bool>,
    pub stale_alarms: StaleAlarms,
    /// Why the alarms could not be read. Trouble in CloudWatch must not hold up anything else.
    pub alarm_failure: Option<CloudError>,
    /// Other clusters with a name that ours may have, launched since a reply was lost.
    pub namesakes: Vec<LiveCluster>,
    /// `None` if it was not read.
    pub work: Option<Work>,
    /// Only a preview reads it. `None` if EMR has published no recent sample, or that cannot be read.
    pub hdfs: Option<Hdfs>,
    /// All of a successor's steps, while its checks are awaited.
    pub checks: Option<Vec<Step>>,
    /// What each pointer that was read holds, if it exists.
    pub pointers: BTreeMap<Pointer, Option<String>>,
    /// Why they could not be read. Trouble in SSM or Route 53 must not hold up scaling.
    pub pointer_failure: Option<CloudError>,
}

#[derive(Clone, Copy)]
pub struct Hdfs {
    pub percent_used: f64,
    pub remaining_gb: f64,
}

impl Observed {
    /// Whether the cluster was seen to have a managed scaling policy.
    pub fn is_managed(&self) -> bool {
        !self.managed_scaling.is_null()
    }
}

#[derive(Clone, Default)]
pub struct LiveCluster {
    pub id: String,
    pub arn: String,
    pub state: ClusterState,
    pub reason_code: String,
    pub reason: String,
    pub primary_dns: String,
    pub created_at: Option<Timestamp>,
    pub form: Form,
    pub tags: Tags,
    /// What can be read back, as it would be declared, without pools and policies.
    pub settings: Value,
}

impl LiveCluster {
    pub fn name(&self) -> &str {
        self.settings["Name"].as_str().unwrap_or_default()
    }

    pub fn release(&self) -> Option<(u32, u32)> {
        release(&self.settings)
    }

    pub fn is_up(&self) -> bool {
        matches!(self.state, ClusterState::Running | ClusterState::Waiting)
    }

    pub fn is_leaving(&self) -> bool {
        self.state.is_leaving()
    }

    pub fn has_ended(&self) -> bool {
        self.state.has_ended()
    }

    pub fn is_protected(&self) -> bool {
        self.settings["Instances"]["TerminationProtected"] == true
    }

    /// Whether it is ending after its last step, or by its idle policy. EMR gives the latter the
    /// code of a user's request, so only the message tells.
    pub fn has_finished(&self) -> bool {
        let is_transient = self.settings["Instances"]["KeepJobFlowAliveWhenNoSteps"] == false;
        self.reason_code == "ALL_STEPS_COMPLETED"
            || self.reason.to_lowercase().contains("auto-termination")
            || (is_transient && self.state == ClusterState::Terminated && self.reason_code.is_empty())
    }

    /// Its state, with EMR's own reason once it is ending.
    pub fn describe(&self) -> String {
        let state = format!("cluster {} is {}", self.id, self.state);
        match (self.is_leaving(), self.reason.as_str(), self.reason_code.as_str()) {
            (false, ..) | (_, "", "") => state,
            (_, reason, "") | (_, "", reason) => format!("{state}: {reason}"),
            (_, reason, code) => format!("{state}: {reason} ({code})"),
        }
    }
}

#[derive(Clone, Default)]
pub struct LivePool {
    pub id: String,
    pub form: Form,
    pub role: Role,
    pub state: PoolState,
    pub reason: String,
    pub requested: Units,
    pub running: Units,
    /// Why EMR could not attach the group's automatic scaling policy.
    pub policy_failure: Option<String>,
    /// Only a group has them.
    pub versions: Versions,
    /// What can be read back, as it would be declared, without the size.
    pub settings: Value,
}

/// Where a group's reconfigurations stand. A request makes a version, and so does a revert.
#[derive(Clone, Default)]
pub struct Versions {
    pub requested: i64,
    pub applied: i64,
    pub applied_configurations: Value,
}

impl LivePool {
    /// A group's own list: the one that EMR last applied, unless a later one is on its way.
    pub fn configurations(&self) -> &Value {
        let Versions { requested, applied, applied_configurations } = &self.versions;
        let is_outcome_known = *requested > 0 && (applied >= requested || self.is_suspended());
        if is_outcome_known { applied_configurations } else { &self.settings["Configurations"] }
    }

    /// Its settings, with those configurations.
    pub fn settings_in_force(&self) -> Value {
        let mut settings = self.settings.clone();
        if *self.configurations() != settings["Configurations"] {
            settings["Configurations"] = self.configurations().clone();
        }
        settings
    }

    pub fn properties(&self) -> PoolProperties<'_> {
        PoolProperties(&self.settings)
    }

    pub fn name(&self) -> Option<&str> {
        self.properties().name()
    }

    pub fn label(&self) -> &str {
        self.name().unwrap_or(&self.id)
    }

    pub fn field(&self) -> String {
        self.form.field(self.role, self.label())
    }

    pub fn has_ended(&self) -> bool {
        use PoolState::{Ended, ShuttingDown, Terminated, Terminating};
        matches!(self.state, Terminating | Terminated | ShuttingDown | Ended)
    }

    pub fn is_running(&self) -> bool {
        self.state == PoolState::Running
    }

    /// Whether a whole node has yet to leave.
    pub fn has_surplus(&self) -> bool {
        self.served().total() >= self.requested.total() + self.properties().heaviest_node()
    }

    pub fn is_resizing(&self) -> bool {
        self.state == PoolState::Resizing
    }

    pub fn is_reconfiguring(&self) -> bool {
        self.state == PoolState::Reconfiguring
    }

    /// Whether EMR has given up on a resize or a revert.
    pub fn is_suspended(&self) -> bool {
        matches!(self.state, PoolState::Suspended | PoolState::Arrested)
    }

    /// Its state, with EMR's own reason.
    pub fn describe(&self) -> String {
        if self.reason.is_empty() {
            self.state.to_string()
        } else {
            format!("{} ({})", self.state, self.reason)
        }
    }

    /// Whether EMR has stopped trying to add nodes.
    pub fn is_stalled(&self) -> bool {
        self.is_suspended() && !self.served().covers(self.requested)
    }

    pub fn has_scaling_policy(&self) -> bool {
        !self.properties().scaling_policy().is_null() && self.policy_failure.is_none()
    }

    /// What runs, by the target that it serves: at launch EMR can fill a Spot target with On-Demand.
    pub fn served(&self) -> Units {
        if !self.properties().switches_to_on_demand() || !self.is_running() {
            return self.running;
        }
        let surplus = self.running.on_demand.saturating_sub(self.requested.on_demand);
        let stand_ins = surplus.min(self.requested.spot.saturating_sub(self.running.spot));
        Units { on_demand: self.running.on_demand - stand_ins, spot: self.running.spot + stand_ins }
    }

    /// Whether what runs is what was requested. A fleet overshoots by less than one node.
    pub fn is_filled(&self) -> bool {
        let (served, weight) = (self.served(), self.properties().heaviest_node());
        let fills =
            |running: u32, requested: u32| running.checked_sub(requested).is_some_and(|over| over < weight);
        fills(served.on_demand, self.requested.on_demand) && fills(served.spot, self.requested.spot)
    }
}

pub fn is_cluster_id(text: &str) -> bool {
    let is_suffix = |rest: &str| rest.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit());
    text.strip_prefix("j-").is_some_and(|rest| !rest.is_empty() && is_suffix(rest))
}
