//! How EMR rewrites what it is given before it shows it again.

use serde_json::{Map, Value, json};

use super::input::{Input, require};
use super::wire::{Refusal, merged, present};

const MASK: &str = "********";
const MOST_VOLUMES: u32 = 25;

const APPLICATION_VERSIONS: [(&str, &str); 8] = [
    ("Flink", "1.20.0"),
    ("Hadoop", "3.4.1"),
    ("HBase", "2.6.2"),
    ("Hive", "3.1.3"),
    ("Livy", "0.8.0"),
    ("Spark", "3.5.5"),
    ("Tez", "0.10.2"),
    ("Trino", "467"),
];

pub fn log_uri(uri: &str) -> String {
    let uri = uri.strip_prefix("s3://").map_or_else(|| uri.to_owned(), |path| format!("s3n://{path}"));
    if uri.ends_with('/') { uri } else { uri + "/" }
}

/// With their versions. A cluster that names none gets Hadoop.
pub fn applications(launch: Input) -> Value {
    let mut names: Vec<&str> = launch.list("Applications").filter_map(|app| app.text("Name")).collect();
    if names.is_empty() {
        names.push("Hadoop");
    }
    let with_version = |name: &str| {
        let known = APPLICATION_VERSIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (name, version) = known.copied().unwrap_or((name, "1.0.0"));
        json!({"Name": name, "Version": version})
    };
    names.into_iter().map(with_version).collect()
}

/// The `Configurations` of `owner`, with passwords masked.
pub fn configurations(owner: Input) -> Value {
    let shown = |configuration: Input| {
        let properties = configuration.0["Properties"].as_object().into_iter().flatten();
        let properties: Map<_, _> = properties
            .map(|(key, value)| (key.clone(), if is_secret(key) { json!(MASK) } else { value.clone() }))
            .collect();
        let nested = configuration.get("Configurations").map(|_| configurations(configuration));
        present(json!({
            "Classification": configuration.text("Classification"),
            "Properties": properties,
            "Configurations": nested,
        }))
    };
    owner.list("Configurations").map(shown).collect()
}

fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.contains("password") || key.contains("secret")
}

pub fn kerberos(launch: Input) -> Value {
    let members = launch.0["KerberosAttributes"].as_object().into_iter().flatten();
    let members: Map<_, _> = members
        .map(|(key, value)| (key.clone(), if key == "Realm" { value.clone() } else { json!(MASK) }))
        .collect();
    members.into()
}

/// `EbsBlockDevices`, one for each volume, and `EbsOptimized`. A type without disks of its own
/// gets two volumes if none is asked for.
pub fn disks(owner: Input) -> Result<Value, Refusal> {
    let ebs = Input(&owner.0["EbsConfiguration"]);
    let mut volumes = Vec::new();
    for config in ebs.list("EbsBlockDeviceConfigs") {
        let volume = config.required("VolumeSpecification")?;
        volume.required_text("VolumeType")?;
        volume.required_count("SizeInGB")?;
        let count = config.within("VolumesPerInstance", 1..=MOST_VOLUMES)?.unwrap_or(1);
        volumes.extend((0..count).map(|_| volume.0.clone()));
    }
    require(volumes.len() <= MOST_VOLUMES as usize, "An instance can have at most 25 EBS volumes.")?;
    let family = owner.required_text("InstanceType")?.split('.').next().unwrap_or_default();
    if volumes.is_empty() && !family.starts_with('i') && !family.contains('d') {
        volumes = vec![json!({"VolumeType": "gp2", "SizeInGB": 32}); 2];
    }
    let device =
        |(volume, letter)| json!({"VolumeSpecification": volume, "Device": format!("/dev/sd{letter}")});
    let devices: Value = volumes.into_iter().zip('b'..='z').map(device).collect();
    Ok(present(json!({"EbsBlockDevices": devices, "EbsOptimized": ebs.flag("EbsOptimized")})))
}

/// A fleet's `InstanceTypeConfigs` as `InstanceTypeSpecifications`.
pub fn instance_types(fleet: Input) -> Result<Value, Refusal> {
    let count = fleet.list("InstanceTypeConfigs").count();
    require((1..=30).contains(&count), "An instance fleet must have between 1 and 30 instance types.")?;
    let specification = |config: Input| {
        let percentage = config.get("BidPrice").is_none().then_some(100.0);
        let filled = json!({
            "WeightedCapacity": config.count("WeightedCapacity")?.unwrap_or(1),
            "BidPriceAsPercentageOfOnDemandPrice":
                config.copy_or("BidPriceAsPercentageOfOnDemandPrice", percentage),
            "Configurations": config.get("Configurations").map(|_| configurations(config)),
        });
        let kept = config.pick(&["InstanceType", "BidPrice", "CustomAmiId", "Priority"]);
        Ok(merged(merged(kept, filled), disks(config)?))
    };
    fleet.list("InstanceTypeConfigs").map(specification).collect()
}

pub fn managed_scaling(policy: Input, uses_fleets: bool) -> Result<Value, Refusal> {
    let limits = policy.required("ComputeLimits")?;
    limits.required_text("UnitType")?;
    let unit = limits.one_of("UnitType", &["InstanceFleetUnits", "Instances", "VCPU"])?;
    require(
        unit != Some(if uses_fleets { "Instances" } else { "InstanceFleetUnits" }),
        "The unit type does not suit the cluster's instance collection type.",
    )?;
    let most = limits.required_count("MaximumCapacityUnits")?;
    require(
        (1..=most).contains(&limits.required_count("MinimumCapacityUnits")?),
        "MinimumCapacityUnits must be positive and no greater than MaximumCapacityUnits.",
    )?;
    let filled = json!({
        "MaximumOnDemandCapacityUnits": limits.within("MaximumOnDemandCapacityUnits", 0..=most)?.unwrap_or(most),
        "MaximumCoreCapacityUnits": limits.within("MaximumCoreCapacityUnits", 0..=most)?.unwrap_or(most),
    });
    Ok(merged(policy.0.clone(), json!({"ComputeLimits": merged(limits.0.clone(), filled)})))
}

pub fn auto_termination(policy: Input) -> Result<Value, Refusal> {
    Ok(json!({"IdleTimeout": policy.within("IdleTimeout", 60..=604_800)?.unwrap_or(3600)}))
}

pub fn autoscaling(policy: Input) -> Result<Value, Refusal> {
    let bounds = policy.required("Constraints")?;
    let ordered = bounds.required_count("MinCapacity")? <= bounds.required_count("MaxCapacity")?;
    require(ordered, "MinCapacity must be no greater than MaxCapacity.")?;
    let rule = |rule: Input| {
        rule.required_text("Name")?;
        let action = rule.required("Action")?;
        let adjustment = merged(
            json!({"AdjustmentType": "CHANGE_IN_CAPACITY", "CoolDown": 0}),
            action.required("SimpleScalingPolicyConfiguration")?.0.clone(),
        );
        let alarm = merged(
            json!({
                "EvaluationPeriods": 1,
                "Namespace": "AWS/ElasticMapReduce",
                "Statistic": "AVERAGE",
                "Unit": "NONE",
            }),
            rule.required("Trigger")?.required("CloudWatchAlarmDefinition")?.0.clone(),
        );
        let filled = json!({
            "Action": merged(action.0.clone(), json!({"SimpleScalingPolicyConfiguration": adjustment})),
            "Trigger": {"CloudWatchAlarmDefinition": alarm},
        });
        Ok(merged(rule.0.clone(), filled))
    };
    let rules: Result<Value, Refusal> = policy.list("Rules").map(rule).collect();
    Ok(json!({"Constraints": bounds.0, "Rules": rules?}))
}

/// An autoscaling policy with its status, and the cluster as a dimension of every alarm.
pub fn attached(policy: &Value, cluster_id: &str) -> Value {
    let mut policy =
        merged(policy.clone(), json!({"Status": {"State": "ATTACHED", "StateChangeReason": {}}}));
    for rule in policy["Rules"].as_array_mut().into_iter().flatten() {
        let alarm = &mut rule["Trigger"]["CloudWatchAlarmDefinition"];
        let others = Input(alarm).list("Dimensions").filter(|other| other.text("Key") != Some("JobFlowId"));
        let own = json!({"Key": "JobFlowId", "Value": cluster_id});
        alarm["Dimensions"] = others.map(|other| other.0.clone()).chain([own]).collect();
    }
    policy
}
