//! Asks CloudFormation about the stacks that declare resources.

use async_trait::async_trait;
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::ResourceStatus;
use aws_types::SdkConfig;
use trueup_engine::ResourceKey;
use trueup_engine::ports::{PortError, PortResult, Stack, Stacks};

use crate::Lazy;
use crate::failure::Called;

pub struct CloudFormation {
    client: Lazy<Client>,
}

impl CloudFormation {
    pub fn new(config: &SdkConfig) -> Self {
        Self { client: Lazy::new(config, Client::new) }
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
        let call = self
            .client
            .get()
            .describe_stack_resource()
            .stack_name(&key.stack_id)
            .logical_resource_id(&key.logical_id);
        let resource = unless_absent(call.send().await.called("DescribeStackResource"))?
            .and_then(|reply| reply.stack_resource_detail)
            .filter(|resource| {
                !matches!(
                    resource.resource_status(),
                    Some(ResourceStatus::DeleteComplete | ResourceStatus::DeleteSkipped)
                )
            });
        Ok(resource.and_then(|resource| resource.physical_resource_id))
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
