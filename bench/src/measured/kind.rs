//! The resources that the benchmarks declare.

use serde_json::{Value, json};
use trueup_sandbox::custom_resource;

/// The task group or fleet of each EMR cluster.
pub const WORKERS: &str = "workers";
pub const DECLARED_WORKERS: usize = 4;
/// The one secret of each store.
pub const SECRET_PATH: &str = "database";
/// The one pool of each AKS cluster.
pub const NODE_POOL: &str = "system";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    EmrGroups,
    EmrFleets,
    VirtualCluster,
    Network,
    SecretStore,
    AksCluster,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::EmrGroups => "EMR cluster with groups",
            Self::EmrFleets => "EMR cluster with fleets",
            Self::VirtualCluster => "Virtual cluster",
            Self::Network => "Network in two zones",
            Self::SecretStore => "Secret store",
            Self::AksCluster => "AKS cluster",
        }
    }

    /// Its entry in a template. `name` must be unique in the account.
    pub fn declaration(self, name: &str) -> Value {
        match self {
            Self::EmrGroups => emr_cluster(name, groups()),
            Self::EmrFleets => emr_cluster(name, fleets()),
            Self::VirtualCluster => virtual_cluster(name),
            Self::Network => custom_resource("Custom::Network", json!({"Name": name})),
            Self::SecretStore => secret_store(name),
            Self::AksCluster => aks_cluster(name),
        }
    }
}

fn emr_cluster(name: &str, instances: Value) -> Value {
    let properties = json!({
        "Name": name,
        "ReleaseLabel": "emr-7.9.0",
        "Applications": [{"Name": "Spark"}],
        "ServiceRole": "EMR_DefaultRole",
        "JobFlowRole": "EMR_EC2_DefaultRole",
        "Instances": instances,
        "Scaling": [{"Target": WORKERS, "Min": 0, "Max": 500}],
    });
    custom_resource("Custom::EmrCluster", properties)
}

fn groups() -> Value {
    let group = |name, count| json!({"Name": name, "InstanceType": "m5.xlarge", "InstanceCount": count});
    json!({
        "MasterInstanceGroup": group("primary", 1),
        "CoreInstanceGroup": group("core", 2),
        "TaskInstanceGroups": [group(WORKERS, DECLARED_WORKERS)],
    })
}

fn fleets() -> Value {
    let types = json!([{"InstanceType": "m5.xlarge"}]);
    let fleet =
        |name, units| json!({"Name": name, "InstanceTypeConfigs": types, "TargetOnDemandCapacity": units});
    json!({
        "MasterInstanceFleet": fleet("primary", 1),
        "CoreInstanceFleet": fleet("core", 2),
        "TaskInstanceFleets": [fleet(WORKERS, DECLARED_WORKERS)],
    })
}

fn virtual_cluster(name: &str) -> Value {
    let properties = json!({
        "ContainerProvider": {"Id": name, "Info": {"EksInfo": {"Namespace": "emr"}}},
        "Tags": {"team": "data"},
    });
    custom_resource("Custom::EmrVirtualCluster", properties)
}

fn secret_store(name: &str) -> Value {
    let properties = json!({
        "Name": name,
        "RecoveryWindowInDays": 0,
        "Secrets": {SECRET_PATH: {"host": "db.example.com", "password": {"Generate": {}}}},
    });
    custom_resource("Custom::SecretStore", properties)
}

fn aks_cluster(name: &str) -> Value {
    let properties = json!({
        "Name": name,
        "SubscriptionId": "subscription",
        "ResourceGroupName": "data",
        "Location": "westeurope",
        "Credentials": {"TenantId": "tenant", "ClientId": "client"},
        "NodePools": [
            {"Name": NODE_POOL, "Mode": "System", "InstanceType": "Standard_D4ds_v5", "MinNodes": 1, "MaxNodes": 3},
        ],
    });
    custom_resource("Custom::AksCluster", properties)
}
