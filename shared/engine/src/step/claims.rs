//! The table's other items for a resource: its claims, its subscriptions to events and its gauges.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use trueup_contract::SCALE_TOPICS;
use trueup_core::ResourceKey;
use trueup_core::model::Link;
use trueup_core::rules::{links, rotation};

use super::leased::LeasedRecord;
use crate::ports::PortResult;

/// The error is the first name that another declaration holds, with its holder.
type Claimed = Result<(), (String, ResourceKey)>;

pub async fn take(leased: &mut LeasedRecord<'_>, names: Vec<String>) -> PortResult<Claimed> {
    link(leased, names.into_iter().map(Link::Claim).collect()).await
}

pub async fn is_held(leased: &mut LeasedRecord<'_>, name: String) -> PortResult<bool> {
    // Asking takes a claim that is free, so the record must know of it first.
    if !links::is_written(&leased.record, &Link::Claim(name.clone())) {
        return Ok(take(leased, vec![name]).await?.is_ok());
    }
    // Without the lease, another step may have given the claim up since the record was read.
    leased.take_lease().await?;
    let (ports, key) = (leased.ports, &leased.key);
    Ok(ports.retry(|| ports.store.claim(&name, key)).await? == *key)
}

/// The inner error says what the rotation must wait for.
pub async fn take_rotation_slot(
    leased: &mut LeasedRecord<'_>,
    count: u32,
    is_asked: bool,
) -> PortResult<Result<String, String>> {
    let ports = leased.ports;
    let failed = ports.retry(|| ports.store.subscribers(links::FAILED_ROTATIONS)).await?;
    if let Some(failed) = failed.iter().find(|failed| !is_asked && **failed != leased.key) {
        return Ok(Err(format!("that of {failed} has failed")));
    }
    for slot in rotation::slots(count) {
        let holder = ports.retry(|| ports.store.claimant(&slot)).await?;
        if holder.is_none_or(|holder| holder == leased.key) && take(leased, vec![slot.clone()]).await?.is_ok()
        {
            return Ok(Ok(slot));
        }
    }
    Ok(Err(format!("MaxConcurrentRotations ({count}) allows no more at once")))
}

/// A write may give a cluster's id to jobs, whose scale requests must then find the resource.
pub async fn subscribe_to_scale_requests(leased: &mut LeasedRecord<'_>) -> PortResult<()> {
    let mut wanted = links::wanted(&leased.record);
    wanted.retain(|link| matches!(link, Link::Topic(topic) if topic.starts_with(SCALE_TOPICS)));
    link(leased, wanted).await.map(drop)
}

pub async fn sync_links(leased: &mut LeasedRecord<'_>) -> PortResult<()> {
    let wanted = links::wanted(&leased.record);
    let unwanted: Vec<Link> = leased.record.links.all.difference(&wanted).cloned().collect();
    // A claim that another holds is found again, and acted on, at the incarnation's next turn.
    link(leased, wanted).await?.ok();
    if unwanted.is_empty() {
        return Ok(());
    }
    leased.record.links.unconfirmed.extend(unwanted.iter().cloned());
    leased.save().await?;
    let (ports, key) = (leased.ports, &leased.key);
    try_join_all(unwanted.iter().map(|link| {
        ports.retry(move || match link {
            Link::Claim(name) => ports.store.unclaim(name, key),
            Link::Topic(topic) => ports.store.unsubscribe(topic, key),
            Link::Gauge(gauge) => ports.store.remove_gauge(gauge, key),
        })
    }))
    .await?;
    leased.record.links.all.retain(|link| !unwanted.contains(link));
    leased.record.links.unconfirmed.retain(|link| !unwanted.contains(link));
    Ok(())
}

/// Writes the links that are not known to exist.
async fn link(leased: &mut LeasedRecord<'_>, mut wanted: BTreeSet<Link>) -> PortResult<Claimed> {
    wanted.retain(|link| !links::is_written(&leased.record, link));
    if wanted.is_empty() {
        return Ok(Ok(()));
    }
    leased.record.links.all.extend(wanted.iter().cloned());
    leased.record.links.unconfirmed.extend(wanted.iter().cloned());
    leased.save().await?;
    let (ports, key) = (leased.ports, &leased.key);
    let holders = try_join_all(wanted.iter().map(|link| async move {
        match link {
            Link::Claim(name) => ports.retry(|| ports.store.claim(name, key)).await,
            Link::Gauge(gauge) => {
                ports.retry(|| ports.store.add_gauge(gauge, key)).await.map(|()| key.clone())
            }
            Link::Topic(topic) => {
                ports.retry(|| ports.store.subscribe(topic, key)).await.map(|()| key.clone())
            }
        }
    }))
    .await?;
    let mut claimed = Ok(());
    for (link, holder) in wanted.into_iter().zip(holders) {
        leased.record.links.unconfirmed.remove(&link);
        if let Link::Claim(name) = &link
            && holder != leased.key
        {
            leased.record.links.all.remove(&link);
            claimed = claimed.and(Err((name.clone(), holder)));
        }
    }
    Ok(claimed)
}
