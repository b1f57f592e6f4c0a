//! What a resource can lose while it goes on existing, as the models have it.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trueup_contract::tags;
use trueup_models::LiveResource;
use trueup_models::azure::Azure;
use trueup_models::emr::Emr;
use trueup_models::secrets::Secrets;

use crate::models::Models;
use crate::samples::network;

/// A number may shrink, and anything may be overwritten or deleted.
pub type Holdings = BTreeMap<Holding, Value>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holding {
    Tag(String),
    /// By name, and whether Spot.
    Nodes(String, bool),
    /// By path and key.
    SecretValue(String, String),
    NodePool(String),
    /// A setting of an AKS pool.
    PoolSize(String, &'static str),
    NetworkPart(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Right {
    /// Scaling may take from it, unless paused.
    Scaling,
    Repair,
    /// Only an edit may, or a person who asks for disruption.
    Disruption,
}

pub fn of(type_name: &str, models: &mut Models, id: &str, root: Option<&LiveResource>) -> Holdings {
    let declared_tags = root.map(|root| tags::declarable(&root.tags)).unwrap_or_default();
    let mut held: Holdings =
        declared_tags.into_iter().map(|(key, value)| (Holding::Tag(key), json!(value))).collect();
    match type_name {
        "Custom::EmrCluster" | "Custom::EmrCapacity" => {
            for pool in models.get::<Emr>().cluster(id).iter().flat_map(|cluster| &cluster.pools) {
                for (is_spot, size) in [(false, pool.target.on_demand), (true, pool.target.spot)] {
                    // A twin has its group's name, and may be emptied.
                    let most = held
                        .entry(Holding::Nodes(pool.name.clone().unwrap_or_default(), is_spot))
                        .or_default();
                    *most = json!(most.as_u64().unwrap_or(0).max(size.into()));
                }
            }
        }
        "Custom::SecretStore" => {
            for path in ["db", "api"] {
                let text = models.get::<Secrets>().value(&format!("{id}/{path}")).unwrap_or_default();
                let keys: BTreeMap<String, Value> = serde_json::from_str(text).unwrap_or_default();
                held.extend(
                    keys.into_iter().map(|(key, value)| (Holding::SecretValue(path.to_owned(), key), value)),
                );
            }
        }
        "Custom::AksCluster" => {
            let cluster = models.get::<Azure>().cluster(id).unwrap_or_default();
            for pool in cluster["properties"]["agentPoolProfiles"].as_array().into_iter().flatten() {
                let name = pool["name"].as_str().unwrap_or_default().to_owned();
                held.extend(
                    ["count", "maxCount"]
                        .map(|size| (Holding::PoolSize(name.clone(), size), pool[size].clone())),
                );
                held.insert(Holding::NodePool(name), json!(true));
            }
        }
        "Custom::Network" => {
            held.extend(
                network::parts(models, id)
                    .into_iter()
                    .map(|(name, part)| (Holding::NetworkPart(name), json!(part.id))),
            );
        }
        _ => {}
    }
    held
}

/// The properties that decide whether a network has a part.
fn layout_of(part: &str) -> Vec<&'static str> {
    let zones = ["AvailabilityZoneCount", "AvailabilityZones"];
    let nats = [&zones[..], &["NatPerZone", "NatStrategy"]].concat();
    match part {
        "Vpc" | "InternetGateway" | "PublicRouteTable" => Vec::new(),
        "S3Endpoint" => vec!["S3Endpoint"],
        _ if part.contains("Subnet") => zones.to_vec(),
        _ if part.starts_with("NatGroup") || part.starts_with("NatLaunchTemplate") => {
            [&nats[..], &["FckNatImageId", "FckNatInstanceType"]].concat()
        }
        _ => nats,
    }
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().into_iter().flatten().find(|entry| entry["Name"] == name).unwrap_or(&Value::Null)
}

impl Holding {
    pub fn is_lost(&self, before: &Value, after: Option<&Value>, live: &[LiveResource]) -> bool {
        match (self, before.as_u64(), after.and_then(Value::as_u64)) {
            // A part that is released or renamed has other tags, and is still there.
            (Self::NetworkPart(_), ..) => after.is_none() && live.iter().all(|part| *before != part.id),
            (_, Some(before), Some(after)) => after < before,
            _ => !before.is_null() && after != Some(before),
        }
    }

    /// What a declaration says about it. An edit calls for a change only if this differs.
    pub fn declared_in(&self, properties: &Value) -> Value {
        match self {
            Self::Tag(key) if key == "Name" && properties["Tags"][key].is_null() => {
                properties["Name"].clone()
            }
            Self::Tag(key) => properties["Tags"][key].clone(),
            Self::Nodes(name, is_spot) => {
                let instances = &properties["Instances"];
                let target = if *is_spot { "TargetSpotCapacity" } else { "TargetOnDemandCapacity" };
                let scaling = (self.right(properties) == Right::Scaling).then(|| &properties["Scaling"]);
                let (group, fleet) =
                    (named(&instances["InstanceGroups"], name), named(&instances["InstanceFleets"], name));
                // The stand-ins that a swap of `workers` has called in leave with its rollback.
                let stands_in_for = (name == "backup")
                    .then(|| &named(&instances["InstanceGroups"], "workers")["InstanceType"]);
                json!([group["InstanceCount"], group["InstanceType"], fleet[target], scaling, stands_in_for])
            }
            Self::SecretValue(path, key) => properties["Secrets"][path][key].clone(),
            Self::NodePool(name) => json!(named(&properties["NodePools"], name).is_null()),
            Self::PoolSize(name, _) => named(&properties["NodePools"], name)["MaxNodes"].clone(),
            Self::NetworkPart(part) => {
                layout_of(part).into_iter().map(|name| properties[name].clone()).collect()
            }
        }
    }

    /// What it takes to make it less, when no edit calls for that.
    pub fn right(&self, properties: &Value) -> Right {
        let is_lasting =
            |part: &str| ["Address", "Subnet", "RouteTable", "Vpc"].iter().any(|it| part.contains(it));
        match self {
            Self::Nodes(name, _) if name == "workers" || name == "backup" => Right::Scaling,
            Self::Nodes(name, _) if name == "storage" => Right::Disruption,
            Self::SecretValue(..) => match self.declared_in(properties) {
                Value::String(_) => Right::Repair,
                declared if declared["From"].is_object() => Right::Repair,
                _ => Right::Disruption,
            },
            Self::NodePool(_) | Self::PoolSize(_, "count") => Right::Disruption,
            Self::NetworkPart(part) if is_lasting(part) => Right::Disruption,
            Self::Tag(_) | Self::Nodes(..) | Self::PoolSize(..) | Self::NetworkPart(_) => Right::Repair,
        }
    }
}
