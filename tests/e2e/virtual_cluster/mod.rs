//! Custom::EmrVirtualCluster. Each test has an EKS cluster of its own, named after its stack.

mod adoption;
mod lifecycle;
mod rollback;

use std::collections::HashMap;

use aws_sdk_emrcontainers::Client;
use aws_sdk_emrcontainers::types::{self, ContainerInfo, ContainerProvider, ContainerProviderType, EksInfo};
use serde_json::{Value, json};

use crate::harness::{Cloud, Filter, custom_resource, template_of, until};

pub const TYPE: &str = "Custom::EmrVirtualCluster";

/// The properties of a virtual cluster in namespace `emr`, with `more` over them.
pub fn properties(eks_cluster: &str, more: Value) -> Value {
    let mut properties = json!({"ContainerProvider": provider(eks_cluster, "emr")});
    properties.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    properties
}

pub fn provider(eks_cluster: &str, namespace: &str) -> Value {
    json!({"Id": eks_cluster, "Info": {"EksInfo": {"Namespace": namespace}}})
}

/// A template whose one resource, `Spark`, has those properties.
pub fn template(eks_cluster: &str, more: Value) -> Value {
    let attributes = ["Id", "Arn", "Name", "EksClusterName", "State"];
    template_of("Spark", custom_resource(TYPE, properties(eks_cluster, more)), &attributes)
}

/// Adds a resource that fails once `Spark` has succeeded, so that the stack rolls back.
pub fn with_failing_sibling(mut template: Value) -> Value {
    template["Resources"]["Sibling"] = custom_resource("Custom::Unheard", json!({}));
    template["Resources"]["Sibling"]["DependsOn"] = json!("Spark");
    template
}

/// The virtual clusters of one EKS cluster, as someone with the AWS console sees and changes them.
pub struct Eks<'a> {
    cloud: &'a Cloud,
    name: &'a str,
    pub client: Client,
}

impl<'a> Eks<'a> {
    pub fn new(cloud: &'a Cloud, name: &'a str) -> Self {
        Self { cloud, name, client: Client::new(&cloud.config) }
    }

    pub async fn all(&self) -> Vec<types::VirtualCluster> {
        let list = self.client.list_virtual_clusters().container_provider_id(self.name);
        list.into_paginator().items().send().try_collect().await.unwrap()
    }

    /// The ids of those that have not terminated.
    pub async fn remaining(&self) -> Vec<String> {
        let all = self.all().await.into_iter();
        let remaining = all.filter(|cluster| !cluster.state().unwrap().as_str().starts_with("TERMINATED"));
        remaining.map(|cluster| cluster.id.unwrap()).collect()
    }

    pub async fn describe(&self, id: &str) -> types::VirtualCluster {
        self.client.describe_virtual_cluster().id(id).send().await.unwrap().virtual_cluster.unwrap()
    }

    pub async fn state(&self, id: &str) -> String {
        self.describe(id).await.state.unwrap().as_str().to_owned()
    }

    pub async fn tags(&self, id: &str) -> HashMap<String, String> {
        self.describe(id).await.tags.unwrap_or_default()
    }

    pub async fn tag(&self, id: &str, key: &str, value: &str) {
        let arn = self.describe(id).await.arn;
        self.client.tag_resource().set_resource_arn(arn).tags(key, value).send().await.unwrap();
    }

    /// Makes one in namespace `emr` without trueup, and waits until it runs.
    pub async fn create_by_hand(&self, name: &str) -> String {
        let info = ContainerInfo::EksInfo(EksInfo::builder().namespace("emr").build());
        let provider =
            ContainerProvider::builder().r#type(ContainerProviderType::Eks).id(self.name).info(info);
        let create =
            self.client.create_virtual_cluster().name(name).container_provider(provider.build().unwrap());
        let id = create.send().await.unwrap().id.unwrap();
        until("the virtual cluster to run", async || self.state(&id).await == "RUNNING").await;
        id
    }

    pub async fn delete_by_hand(&self, id: &str) {
        self.client.delete_virtual_cluster().id(id).send().await.unwrap();
    }

    /// trueup's CreateVirtualCluster calls for this EKS cluster.
    pub fn creations(&self) -> Filter {
        Filter::action("CreateVirtualCluster")
            .by("trueup-reconcile")
            .containing(&format!("\"{}\"", self.name))
    }

    /// The actions with which trueup has changed a virtual cluster since creating it.
    pub fn changes_to(&self, id: &str) -> Vec<String> {
        let calls =
            self.cloud.calls(&Filter::service("emr-containers").by("trueup-reconcile").containing(id));
        let is_change = |action: &String| !action.starts_with("Describe") && !action.starts_with("List");
        calls.into_iter().map(|call| call.action).filter(is_change).collect()
    }
}
