//! The properties of an AKS cluster, and the rule for each.

use ipnet::Ipv4Net;
use trueup_contract::properties::{Field, Shape, TextRule};

use super::id::{self, edged};
use super::version::Version;

pub const DNS_PREFIX: TextRule = TextRule { min: 1, max: 54, check: Some(|text| edged("-", text)) };

/// Azure's own limits.
const MAX_POOLS: usize = 100;
const MAX_NODES: i64 = 1000;

const MAX_LABELS: usize = 64;
const RESERVED_PREFIXES: [&str; 2] = ["kubernetes.azure.com/", "kubernetes.io/"];

pub fn all() -> Vec<Field> {
    let tenant = || text(253, |tenant| edged("-.", tenant));
    let credentials = vec![
        Field::new("TenantId", tenant()).required().about("The Entra tenant of the application."),
        Field::new("ClientId", text(64, |client| edged("-", client)))
            .required()
            .about("The application's client id."),
        Field::new("ClientSecretArn", text(2048, |arn| TextRule::letters_digits_and(":/_+=.@-", arn)))
            .about("A secret that holds the client secret. If absent, trueup federates from its own role."),
    ];
    vec![
        Field::new("Name", Shape::Text(id::CLUSTER_NAME)).required().replaces().about("The cluster's name."),
        Field::new("SubscriptionId", Shape::Text(id::SUBSCRIPTION))
            .required()
            .replaces()
            .about("The Azure subscription."),
        Field::new("ResourceGroupName", Shape::Text(id::RESOURCE_GROUP))
            .required()
            .replaces()
            .about("A resource group that already exists."),
        Field::new("Location", text(64, |location| edged(" ", location)))
            .required()
            .about("The Azure region, such as westeurope. Fixed."),
        Field::new("Version", text(20, Version::check)).about(
            "The Kubernetes version, in quotes. If absent, Azure's default, and trueup never upgrades.",
        ),
        Field::new("DnsPrefix", Shape::Text(DNS_PREFIX))
            .about("The start of the API server's host name. The default is the name. Fixed."),
        Field::new("SubnetId", text(1024, |id| resource_id("subnets", id)))
            .about("The resource id of the nodes' subnet. If absent, Azure makes one. Fixed for each pool."),
        Field::new("AzureCni", Shape::Boolean)
            .default(true)
            .about("Whether the network plugin is azure rather than kubenet. Fixed."),
        Field::new("ServiceCidr", text(18, service_range))
            .default("10.240.0.0/16")
            .about("The range for Kubernetes services, with DNS at its .10. Fixed."),
        Field::new("VirtualNodes", Shape::Boolean)
            .default(false)
            .about("Whether pods may run on Azure Container Instances."),
        Field::new("VirtualNodeSubnetName", text(80, |name| TextRule::letters_digits_and("-_.", name)))
            .default("aci-subnet")
            .about("The subnet for virtual nodes, in the nodes' virtual network."),
        Field::new("AadTenantId", tenant())
            .about("Turns on Entra sign-in with Azure RBAC, for this tenant. Fixed once set."),
        Field::new("UserAssignedIdentityId", text(1024, |id| resource_id("userAssignedIdentities", id)))
            .about("The resource id of the control plane's identity. If absent, it is system-assigned."),
        Field::new("Credentials", Shape::Object(credentials))
            .required()
            .about("How trueup signs in to Azure."),
        Field::new("NodePools", Shape::list(Shape::Object(pool()), MAX_POOLS))
            .required()
            .about("Linux scale sets. At least one has the mode System."),
    ]
}

fn pool() -> Vec<Field> {
    let nodes = || Shape::integer(0, MAX_NODES);
    let key = TextRule::checked(1, 317, kubernetes_key);
    let value = |min| Shape::Text(TextRule::checked(min, 63, |value| edged("-_.", value)));
    let taint = vec![
        Field::new("Key", Shape::Text(key)).required(),
        Field::new("Value", value(1)),
        Field::new("Effect", Shape::Choice(&["NoSchedule", "PreferNoSchedule", "NoExecute"])).required(),
    ];
    vec![
        Field::new("Name", text(12, pool_name)).required().about("Up to 12 lowercase letters and digits."),
        Field::new("InstanceType", text(64, |size| edged("_-", size)))
            .required()
            .about("The VM size, such as Standard_D4ds_v5. Fixed."),
        Field::new("MinNodes", nodes()).required().about("The autoscaler's lower bound."),
        Field::new("MaxNodes", nodes()).required().about("The autoscaler's upper bound."),
        Field::new("DesiredNodes", nodes()).about(
            "The count when the pool is created; the autoscaler owns it afterwards. The default is MinNodes.",
        ),
        Field::new("Mode", Shape::Choice(&["System", "User"]))
            .default("User")
            .about("System pools run the cluster's own pods."),
        Field::new("Spot", Shape::Boolean)
            .default(false)
            .about("Spot VMs, at up to the on-demand price, deleted on eviction. Fixed."),
        Field::new("OsDiskSizeGb", Shape::integer(1, 2048)).default(128).about("Each node's OS disk. Fixed."),
        Field::new("Labels", Shape::map(key, value(0), MAX_LABELS)).about("Kubernetes labels for the nodes."),
        Field::new("Taints", Shape::list(Shape::Object(taint), MAX_LABELS))
            .about("Kubernetes taints for the nodes."),
    ]
}

fn text(max: usize, check: fn(&str) -> Result<(), String>) -> Shape {
    Shape::Text(TextRule::checked(1, max, check))
}

/// Whether Azure keeps a label's or a taint's key for itself.
pub fn is_reserved(key: &str) -> bool {
    RESERVED_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

fn kubernetes_key(key: &str) -> Result<(), String> {
    if is_reserved(key) {
        return Err("has a prefix that Azure reserves; it marks Spot pools by itself".to_owned());
    }
    let name = match key.split_once('/') {
        Some((prefix, name)) => {
            TextRule::checked(1, 253, |prefix| edged("-.", prefix)).apply(prefix).map(|()| name)?
        }
        None => key,
    };
    TextRule::checked(1, 63, |name| edged("-_.", name)).apply(name)
}

fn pool_name(name: &str) -> Result<(), String> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    is_valid
        .then_some(())
        .ok_or_else(|| "must be lowercase letters and digits, starting with a letter".to_owned())
}

fn resource_id(collection: &str, text: &str) -> Result<(), String> {
    let is_valid = text.to_lowercase().starts_with("/subscriptions/")
        && text.rsplit('/').nth(1).is_some_and(|given| id::same(given, collection));
    is_valid
        .then_some(())
        .ok_or_else(|| format!("must be a resource id: /subscriptions/.../{collection}/<name>"))
}

fn service_range(text: &str) -> Result<(), String> {
    let range: Ipv4Net = text.parse().map_err(|_| "must be an IPv4 range, such as 10.240.0.0/16")?;
    if range != range.trunc() {
        return Err(format!("does not start at its first address; did you mean {}?", range.trunc()));
    }
    if !(12..=28).contains(&range.prefix_len()) {
        return Err("must have a prefix length from /12 to /28".to_owned());
    }
    Ok(())
}
