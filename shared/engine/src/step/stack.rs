//! Questions to CloudFormation.

use trueup_core::ResourceKey;
use trueup_core::cloudformation::{Retention, StackResource};
use trueup_core::input::{Command, Input};
use trueup_core::rules::{StackCheck, stack};

use super::leased::LeasedRecord;
use crate::ports::{PortError, PortResult, Ports};

/// Finds out, at most once in a step, whether the stack still holds the resource.
pub async fn check(leased: &mut LeasedRecord<'_>) -> StackCheck {
    if leased.is_stack_checked || !stack::may_check(&leased.record) {
        return StackCheck::Unchanged;
    }
    match settled_resource(leased.ports, &leased.key).await {
        Ok(held) => {
            leased.is_stack_checked = held != StackResource::Unlisted;
            stack::on_checked(&mut leased.record, &held, leased.ports.clock.now())
        }
        Err(error) => {
            tracing::warn!(%error, "could not ask CloudFormation about the stack");
            StackCheck::Unknown
        }
    }
}

/// If a claim's holder has been let go of, has it take a step to notice, and says so.
pub async fn ask_for_handover(leased: &LeasedRecord<'_>, holder: &ResourceKey) -> PortResult<bool> {
    let (ports, at) = (leased.ports, leased.now());
    let Some(item) = ports.retry(|| ports.store.read(holder)).await? else { return Ok(false) };
    let is_let_go = match stack::is_letting_go(&item.decode()?) {
        Some(is_leaving) => is_leaving,
        None => settled_resource(ports, holder).await? == StackResource::Nothing,
    };
    if is_let_go {
        ports
            .post(holder, &Input::Command { id: "audit".to_owned(), at, command: Command::CheckStack })
            .await?;
    }
    Ok(is_let_go)
}

/// The inner error says why nothing may be destroyed: the template cannot be read.
pub async fn retention(leased: &LeasedRecord<'_>) -> PortResult<Result<Retention, String>> {
    match leased.ports.retry(|| leased.ports.stacks.retention(&leased.key)).await {
        Err(PortError::Refused(why)) => {
            Ok(Err(format!("trueup cannot tell whether the stack retains this resource: {why}")))
        }
        read => read.map(Ok),
    }
}

pub async fn resource(ports: &Ports, key: &ResourceKey) -> PortResult<StackResource> {
    Ok(ports.retry(|| ports.stacks.physical_id(key)).await?.map_or(StackResource::Nothing, StackResource::Id))
}

/// The status is read first: the other way round, an operation could finish between the two reads
/// and leave the id out of date.
async fn settled_resource(ports: &Ports, key: &ResourceKey) -> PortResult<StackResource> {
    match ports.retry(|| ports.stacks.describe(&key.stack_id)).await? {
        Some(stack) if stack.is_being_created() => Ok(StackResource::Unknown),
        Some(stack) if !stack.is_settled() => Ok(match resource(ports, key).await? {
            StackResource::Nothing if stack.is_half_deleted() => StackResource::Nothing,
            StackResource::Nothing => StackResource::Unlisted,
            _ if stack.is_mid_operation() => StackResource::Unknown,
            _ => StackResource::Stuck,
        }),
        Some(stack) if !stack.is_deleted() => resource(ports, key).await,
        _ => Ok(StackResource::Nothing),
    }
}
