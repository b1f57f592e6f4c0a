//! The describe, get and list calls.

use serde_json::{Value, json};

use super::Emr;
use super::cluster::Cluster;
use super::input::Input;
use super::pool::Pool;
use super::wire::{Refusal, Reply, epoch_seconds, present};

const PAGE_SIZE: usize = 50;

impl Emr {
    pub(super) fn describe_cluster(&self, input: Input) -> Reply {
        Ok(json!({"Cluster": self.read(input)?.description()}))
    }

    pub(super) fn list_clusters(&self, input: Input) -> Reply {
        let bound = |member: &str| input.0[member].as_f64();
        let (after, before) = (bound("CreatedAfter"), bound("CreatedBefore"));
        let wanted = |cluster: &&Cluster| {
            let created = epoch_seconds(cluster.timeline.created);
            after.is_none_or(|after| created >= after)
                && before.is_none_or(|before| created <= before)
                && input.admits("ClusterStates", cluster.state.name())
        };
        // The marker is an id, so a launch between two pages does not shift the second.
        let from = input.text("Marker").unwrap_or_default().to_owned();
        let visible = self.clusters.range(from..).filter_map(|(_, entry)| self.visible(entry));
        let mut clusters = visible.filter(wanted);
        let page: Value = clusters.by_ref().take(self.page_size()).map(Cluster::summary).collect();
        Ok(present(json!({"Clusters": page, "Marker": clusters.next().map(|next| &next.id)})))
    }

    pub(super) fn list_pools(&self, input: Input, fleets: bool) -> Reply {
        let cluster = self.read(input)?;
        check_collection(cluster, fleets)?;
        // Newest first, so that callers cannot count on the order that they declared.
        let pools = cluster.pools.iter().rev().map(|pool| pool.description(&cluster.id));
        self.page(input, if fleets { "InstanceFleets" } else { "InstanceGroups" }, pools)
    }

    pub(super) fn list_instances(&self, input: Input) -> Reply {
        let wanted = |pool: &&Pool| {
            ["InstanceGroupId", "InstanceFleetId"]
                .iter()
                .all(|it| input.text(it).is_none_or(|id| id == pool.id))
                && input.text("InstanceFleetType").is_none_or(|role| role == pool.role.name())
                && input.admits("InstanceGroupTypes", pool.role.name())
                && input.admits("InstanceStates", "RUNNING")
        };
        self.page(input, "Instances", self.read(input)?.pools.iter().filter(wanted).flat_map(instances))
    }

    pub(super) fn list_bootstrap_actions(&self, input: Input) -> Reply {
        self.page(input, "BootstrapActions", self.read(input)?.bootstrap_actions.iter().cloned())
    }

    pub(super) fn get_managed_scaling(&self, input: Input) -> Reply {
        Ok(present(json!({"ManagedScalingPolicy": self.read(input)?.managed_scaling})))
    }

    pub(super) fn get_auto_termination(&self, input: Input) -> Reply {
        Ok(present(json!({"AutoTerminationPolicy": self.read(input)?.auto_termination})))
    }

    fn page_size(&self) -> usize {
        self.conditions.page_size.unwrap_or(PAGE_SIZE).clamp(1, PAGE_SIZE)
    }

    pub(super) fn page(&self, input: Input, member: &str, items: impl Iterator<Item = Value>) -> Reply {
        let start: usize = (input.text("Marker").unwrap_or("0").parse())
            .map_err(|_| Refusal::bad_request("The marker is not valid."))?;
        let mut rest = items.skip(start);
        let page: Vec<Value> = rest.by_ref().take(self.page_size()).collect();
        let marker = rest.next().map(|_| (start + page.len()).to_string());
        Ok(present(json!({member: page, "Marker": marker})))
    }
}

pub(super) fn check_collection(cluster: &Cluster, fleets: bool) -> Result<(), Refusal> {
    if cluster.uses_fleets() == fleets {
        return Ok(());
    }
    let used = if fleets { "groups" } else { "fleets" };
    Err(Refusal::bad_request(format!(
        "Instance fleets and instance groups are mutually exclusive. The EMR cluster specified in the \
         request uses instance {used}."
    )))
}

fn instances(pool: &Pool) -> impl Iterator<Item = Value> {
    let (id_member, launched) = if pool.is_fleet() {
        ("InstanceFleetId", &pool.settings["InstanceTypeSpecifications"][0])
    } else {
        ("InstanceGroupId", &*pool.settings)
    };
    let on_demand = pool.provisioned.on_demand / pool.weight();
    (0..pool.provisioned.total() / pool.weight()).map(move |number| {
        let serial = format!("{}{number:04}", pool.id.rsplit('-').next().unwrap_or_default());
        json!({
            "Id": format!("ci-{serial}"),
            "Ec2InstanceId": format!("i-{}", serial.to_ascii_lowercase()),
            id_member: pool.id,
            "InstanceType": launched["InstanceType"],
            "Market": if number < on_demand { "ON_DEMAND" } else { "SPOT" },
            "Status": {"State": "RUNNING"},
        })
    })
}
