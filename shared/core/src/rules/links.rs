//! Which claims, subscriptions and gauges a resource should have.

use std::collections::BTreeSet;

use serde_json::Value;
use trueup_contract::{Plan, SCALE_TOPICS};

use super::context::Context;
use crate::model::{IncarnationId, Link, Record, Rotation};

/// A resource subscribes to this while its failed rotation holds back those of the others.
pub const FAILED_ROTATIONS: &str = "rotation/failed";

/// Trouble that lasts. A resource subscribes to the alert's topic while it is in that trouble, so
/// counting costs what is wrong rather than what there is, and does not wait for its next check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alert {
    NeedsAttention,
    CapacityShortfall,
}

impl Alert {
    const ALL: [Self; 2] = [Self::NeedsAttention, Self::CapacityShortfall];

    pub fn topic(self) -> &'static str {
        match self {
            Self::NeedsAttention => "alert/needs-attention",
            Self::CapacityShortfall => "alert/capacity-shortfall",
        }
    }

    fn applies_to(self, record: &Record) -> bool {
        let status = &record.status;
        record.is_managed()
            && match self {
                Self::NeedsAttention => {
                    status.health.needs_attention() || record.describe_trouble().is_some()
                }
                Self::CapacityShortfall => status.capacity.iter().any(|target| target.shortfall.is_some()),
            }
    }
}

/// The cloud id, and every name that no other declaration may hold.
pub(super) fn claims<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    cx: &Context<'_>,
) -> (Option<String>, Vec<String>) {
    let cloud_id = plan.cloud_id.clone().or(record[id].resource.cloud_id.clone());
    let owned = cloud_id.iter().filter(|_| cx.kind.profile().owns_resource);
    let names = owned.chain(&plan.claims).cloned().collect();
    (cloud_id, names)
}

/// What is being removed keeps its topics, to hear of its own end. A predecessor has them for as
/// long as it serves.
pub fn wanted(record: &Record) -> BTreeSet<Link> {
    let listening = [record.active(), record.beside_active()].map(|it| it.map(|it| it.id));
    let alerts = Alert::ALL.into_iter().filter(|alert| alert.applies_to(record));
    let mut links: BTreeSet<_> = alerts.map(|alert| Link::Topic(alert.topic().to_owned())).collect();
    let serving = record.overlap().map(|overlap| &record[overlap.predecessor]).or(record.active());
    links.extend(serving.into_iter().flat_map(|it| &it.resource.gauges).cloned().map(Link::Gauge));
    for held in record.incarnations.iter().filter(|held| !held.is_removed()) {
        links.extend(
            held.resource.claims.iter().chain(&held.resource.rotation_slot).cloned().map(Link::Claim),
        );
        if listening.contains(&Some(held.id)) || held.is_removing() {
            links.extend(held.resource.topics.iter().cloned().map(Link::Topic));
        }
    }
    let in_reserve = record.in_reserve().flat_map(|it| &it.resource.topics);
    links.extend(in_reserve.filter(|topic| topic.starts_with(SCALE_TOPICS)).cloned().map(Link::Topic));
    if matches!(record.rotation, Some(Rotation::Failed { holds_back_others: true, .. })) {
        links.insert(Link::Topic(FAILED_ROTATIONS.to_owned()));
    }
    links
}

pub fn is_written(record: &Record, link: &Link) -> bool {
    record.links.all.contains(link) && !record.links.unconfirmed.contains(link)
}

pub(super) fn are_behind(record: &Record) -> bool {
    !record.links.unconfirmed.is_empty() || record.links.all != wanted(record)
}
