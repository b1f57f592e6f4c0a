//! The calls that change a cluster as a whole: tags, switches, policies and termination.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cluster::{Cluster, Reason};
use super::input::{Input, require};
use super::pool::Role;
use super::reads::check_collection;
use super::wire::{Refusal, Reply};
use super::{Emr, read_back};

const MOST_TAGS: usize = 50;

impl Emr {
    pub(super) fn terminate(&mut self, input: Input) -> Reply {
        let mut to_end = Vec::new();
        for id in input.texts("JobFlowIds") {
            let cluster =
                self.cluster(id).ok_or_else(|| Refusal::invalid("Specified job flow ID not valid."))?;
            if !cluster.state.is_ending() && !to_end.contains(&id) {
                require(
                    !cluster.protected,
                    "Could not shut down one or more job flows since they are termination protected.",
                )?;
                to_end.push(id);
            }
        }
        for id in to_end {
            self.write(id, |cluster, world| {
                cluster.terminate(Reason::new("USER_REQUEST", "Terminated by user request"), world);
                Ok(())
            })?;
        }
        Ok(json!({}))
    }

    pub(super) fn set(&mut self, input: Input, member: &str, switch: fn(&mut Cluster) -> &mut bool) -> Reply {
        let on = input.required(member)?.0 == true;
        for id in input.texts("JobFlowIds") {
            self.edit(id, |cluster| {
                *switch(cluster) = on;
                Ok(())
            })?;
        }
        Ok(json!({}))
    }

    pub(super) fn modify_cluster(&mut self, input: Input) -> Reply {
        self.write(input.required_text("ClusterId")?, |cluster, _| {
            let concurrency = input.within("StepConcurrencyLevel", 1..=256)?;
            cluster.step_concurrency = concurrency.unwrap_or(cluster.step_concurrency);
            cluster.extended_support = input.flag("ExtendedSupport").unwrap_or(cluster.extended_support);
            Ok(json!({
                "StepConcurrencyLevel": cluster.step_concurrency,
                "ExtendedSupport": cluster.extended_support,
            }))
        })
    }

    pub(super) fn add_tags(&mut self, input: Input) -> Reply {
        self.edit(input.required_text("ResourceId")?, |cluster| add_tags(&mut cluster.tags, input))
    }

    pub(super) fn remove_tags(&mut self, input: Input) -> Reply {
        let keys = input.texts("TagKeys");
        self.edit(input.required_text("ResourceId")?, |cluster| {
            cluster.tags.retain(|key, _| !keys.contains(&key.as_str()));
            Ok(())
        })
    }

    pub(super) fn put_managed_scaling(&mut self, input: Input) -> Reply {
        self.edit(input.required_text("ClusterId")?, |cluster| {
            let policy = input.required("ManagedScalingPolicy")?;
            cluster.managed_scaling = Some(read_back::managed_scaling(policy, cluster.uses_fleets())?);
            check_scalers(cluster)
        })
    }

    pub(super) fn put_auto_termination(&mut self, input: Input) -> Reply {
        self.edit(input.required_text("ClusterId")?, |cluster| {
            cluster.auto_termination =
                Some(read_back::auto_termination(Input(&input.0["AutoTerminationPolicy"]))?);
            Ok(())
        })
    }

    pub(super) fn remove_policy(
        &mut self,
        input: Input,
        policy: fn(&mut Cluster) -> &mut Option<Value>,
    ) -> Reply {
        self.edit(input.required_text("ClusterId")?, |cluster| {
            *policy(cluster) = None;
            Ok(())
        })
    }

    pub(super) fn put_autoscaling(&mut self, input: Input) -> Reply {
        self.write(input.required_text("ClusterId")?, |cluster, _| {
            check_collection(cluster, false)?;
            let group_id = input.required_text("InstanceGroupId")?;
            let policy = read_back::autoscaling(input.required("AutoScalingPolicy")?)?;
            let attached = read_back::attached(&policy, &cluster.id);
            cluster.pool_mut(group_id)?.autoscaling = Some(policy);
            check_scalers(cluster)?;
            Ok(json!({
                "ClusterId": cluster.id,
                "ClusterArn": cluster.arn(),
                "InstanceGroupId": group_id,
                "AutoScalingPolicy": attached,
            }))
        })
    }

    pub(super) fn remove_autoscaling(&mut self, input: Input) -> Reply {
        self.edit(input.required_text("ClusterId")?, |cluster| {
            cluster.pool_mut(input.required_text("InstanceGroupId")?)?.autoscaling = None;
            Ok(())
        })
    }

    /// A write with an empty reply.
    fn edit(&mut self, id: &str, change: impl FnOnce(&mut Cluster) -> Result<(), Refusal>) -> Reply {
        self.write(id, |cluster, _| change(cluster)).map(|()| json!({}))
    }
}

pub(super) fn add_tags(tags: &mut BTreeMap<String, String>, input: Input) -> Result<(), Refusal> {
    for tag in input.list("Tags") {
        let (key, value) = (tag.text("Key").unwrap_or_default(), tag.text("Value").unwrap_or_default());
        let fits = (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256;
        if !fits || key.to_ascii_lowercase().starts_with("aws:") {
            return Err(Refusal::bad_request(format!("Invalid tag: '{key}'.")));
        }
        tags.insert(key.to_owned(), value.to_owned());
    }
    if tags.len() > MOST_TAGS {
        return Err(Refusal::bad_request("A cluster can have at most 50 tags."));
    }
    Ok(())
}

pub(super) fn check_scalers(cluster: &Cluster) -> Result<(), Refusal> {
    for group in cluster.pools.iter().filter(|pool| pool.autoscaling.is_some()) {
        require(group.role != Role::Master, "A master instance group cannot have an auto scaling policy.")?;
        require(
            cluster.fixed.get("AutoScalingRole").is_some(),
            "An auto scaling policy needs the cluster to have an AutoScalingRole.",
        )?;
        require(
            cluster.managed_scaling.is_none(),
            "A cluster cannot have both managed scaling and an auto scaling policy.",
        )?;
    }
    Ok(())
}
