//! Declaring resources in a user's stack, and following that stack.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use aws_sdk_cloudformation::{Client, types};
use serde_json::{Value, json};

use crate::{STACK_NAME, eventually};

/// A resource that trueup serves, such as `custom_resource("Custom::Network", json!({}))`.
pub fn custom_resource(kind: &str, mut properties: Value) -> Value {
    properties["ServiceToken"] = json!({"Fn::ImportValue": format!("{STACK_NAME}-ServiceToken")});
    json!({"Type": kind, "Properties": properties})
}

/// What CloudFormation says of a stack.
pub struct StackView {
    pub client: Client,
    /// Its name will do, but only its id still finds a deleted stack.
    pub id: String,
}

impl StackView {
    pub async fn describe(&self) -> Result<types::Stack> {
        let described = self.client.describe_stacks().stack_name(&self.id).send().await?;
        described.stacks.into_iter().flatten().next().with_context(|| format!("{} has vanished", self.id))
    }

    pub async fn status(&self) -> Result<String> {
        Ok(self.describe().await?.stack_status.context("the stack has no status")?.to_string())
    }

    /// Waits until no operation is in progress, and gives the status.
    pub async fn settled(&self) -> Result<String> {
        let status = async || Ok(Some(self.status().await?).filter(|it| !it.ends_with("_IN_PROGRESS")));
        eventually(&format!("the stack {} to settle", self.id), status).await
    }

    pub async fn settles_as(&self, expected: &str) -> Result<()> {
        let status = self.settled().await?;
        ensure!(status == expected, "{} is {status}, not {expected}: {}", self.id, self.failures().await?);
        Ok(())
    }

    pub async fn outputs(&self) -> Result<BTreeMap<String, String>> {
        let outputs = self.describe().await?.outputs.into_iter().flatten();
        Ok(outputs.filter_map(|output| output.output_key.zip(output.output_value)).collect())
    }

    /// The reasons for all failures so far, a line each, oldest first.
    pub async fn failures(&self) -> Result<String> {
        let events = self.events().await?.into_iter();
        let failures =
            events.filter(|event| event.resource_status().is_some_and(|s| s.as_str().ends_with("_FAILED")));
        Ok(failures.filter_map(|event| event.resource_status_reason).collect::<Vec<_>>().join("\n"))
    }

    /// Oldest first.
    pub async fn events(&self) -> Result<Vec<types::StackEvent>> {
        let pages = self.client.describe_stack_events().stack_name(&self.id).into_paginator();
        let newest_first: Vec<_> = pages.items().send().try_collect().await?;
        Ok(newest_first.into_iter().rev().collect())
    }
}
