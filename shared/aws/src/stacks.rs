//! Asks CloudFormation about the stacks that declare resources.

use async_trait::async_trait;
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{ResourceStatus, StackResourceDetail};
use aws_types::SdkConfig;
use trueup_engine::ResourceKey;
use trueup_engine::cloudformation::Operation;
use trueup_engine::ports::{PortError, PortResult, Stack, Stacks};

use crate::Lazy;
use crate::failure::Called;

/// Three for each of the 500 resources that a stack can have.
const RECENT_EVENTS: usize = 1500;

pub struct CloudFormation {
    client: Lazy<Client>,
}

impl CloudFormation {
    pub fn new(config: &SdkConfig) -> Self {
        Self { client: Lazy::new(config, Client::new) }
    }

    async fn held(&self, key: &ResourceKey) -> PortResult<Option<StackResourceDetail>> {
        let call = self
            .client
            .get()
            .describe_stack_resource()
            .stack_name(&key.stack_id)
            .logical_resource_id(&key.logical_id);
        let reply = unless_absent(call.send().await.called("DescribeStackResource"))?;
        Ok(reply.and_then(|reply| reply.stack_resource_detail).filter(|resource| {
            !matches!(
                resource.resource_status(),
                Some(ResourceStatus::DeleteComplete | ResourceStatus::DeleteSkipped)
            )
        }))
    }

    /// The status in the resource's newest event, if that is among the stack's recent ones.
    async fn last_event(&self, key: &ResourceKey) -> PortResult<Option<ResourceStatus>> {
        let call = self.client.get().describe_stack_events().stack_name(&key.stack_id);
        let mut newest_first = call.into_paginator().items().send();
        for _ in 0..RECENT_EVENTS {
            let Some(event) = newest_first.try_next().await.called("DescribeStackEvents")? else { break };
            // The stack's own events go under its name, which a logical id may share.
            if event.logical_resource_id() == Some(&key.logical_id)
                && event.physical_resource_id() != Some(&key.stack_id)
            {
                return Ok(event.resource_status);
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl Stacks for CloudFormation {
    async fn describe(&self, stack_id: &str) -> PortResult<Option<Stack>> {
        let reply =
            self.client.get().describe_stacks().stack_name(stack_id).send().await.called("DescribeStacks");
        let Some(reply) = unless_absent(reply)? else { return Ok(None) };
        // The call takes a name as well, and a name would let one stack pass for another.
        let Some(stack) = reply.stacks().iter().find(|stack| stack.stack_id() == Some(stack_id)) else {
            return Ok(None);
        };
        let tags =
            stack.tags().iter().filter_map(|tag| Some((tag.key()?.to_owned(), tag.value()?.to_owned())));
        let status = stack.stack_status().map(ToString::to_string).unwrap_or_default();
        Ok(Some(Stack { status, tags: tags.collect() }))
    }

    async fn physical_id(&self, key: &ResourceKey) -> PortResult<Option<String>> {
        Ok(self.held(key).await?.and_then(|resource| resource.physical_resource_id))
    }

    /// A resource's own status does not show what a cleanup does to it, so its events have a say too.
    async fn is_leaving_alone(&self, key: &ResourceKey, id: &str, operation: Operation) -> PortResult<bool> {
        let under_way = Some(match operation {
            Operation::Create => ResourceStatus::CreateInProgress,
            Operation::Update => ResourceStatus::UpdateInProgress,
            Operation::Delete => ResourceStatus::DeleteInProgress,
        });
        let is_under_way = |status: Option<ResourceStatus>| match status {
            Some(ResourceStatus::UpdateRollbackInProgress) => operation == Operation::Update,
            status => status == under_way,
        };
        let Some(held) = self.held(key).await?.filter(|held| held.physical_resource_id() == Some(id)) else {
            return Ok(false);
        };
        Ok(!is_under_way(held.resource_status) && !is_under_way(self.last_event(key).await?))
    }
}

/// CloudFormation has no error code of its own for something that is not there.
fn unless_absent<T>(reply: PortResult<T>) -> PortResult<Option<T>> {
    match reply {
        Err(PortError::Refused(message))
            if message.contains("does not exist") && message.contains("ValidationError") =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}
