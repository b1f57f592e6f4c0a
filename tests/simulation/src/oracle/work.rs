//! Judges the steps and applications that trueup's calls cut short.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_contract::properties::parse_duration;
use trueup_contract::tags;
use trueup_core::ResourceKey;
use trueup_core::model::IncarnationId;
use trueup_models::emr::{Cut, Emr, Ending};

use super::Excuse;
use crate::World;

/// EMR samples its metrics every five minutes and publishes them two later. Until then an application
/// is in no reply of any API.
const UNSEEN_FOR: SignedDuration = SignedDuration::from_mins(7);

#[derive(Clone, Default)]
pub(crate) struct Work {
    judged: usize,
    /// The clusters that an `Address` has named.
    addressed: BTreeSet<String>,
    /// When each cluster last got a job. Its drain cannot have begun before.
    last_job: BTreeMap<String, Timestamp>,
    /// The clusters whose drain a person has ended.
    interrupted: BTreeSet<String>,
}

impl Work {
    pub fn was_addressed(&self, cluster_id: &str) -> bool {
        self.addressed.contains(cluster_id)
    }

    pub fn note_job(&mut self, cluster_id: &str, now: Timestamp) {
        self.last_job.insert(cluster_id.to_owned(), now);
    }
}

impl World {
    pub(super) fn note_addresses(&mut self) {
        let ids = self.addressed_clusters();
        self.oracle.work.addressed.extend(ids);
    }

    pub(super) fn note_end_of_drain(&mut self, key: &ResourceKey, id: IncarnationId) {
        let record = self.table.items.get(key).map(|item| item.decode().unwrap()).unwrap_or_default();
        self.oracle.work.interrupted.extend(record.get(id).and_then(|it| it.resource.cloud_id.clone()));
    }

    pub(crate) fn judge_work(&mut self) {
        let Some(emr) = self.models.find::<Emr>() else { return };
        let cuts = emr.cuts()[self.oracle.work.judged..].to_vec();
        self.oracle.work.judged += cuts.len();
        for cut in cuts.iter().filter(|cut| cut.cause.over_the_wire) {
            match self.leave_for(cut) {
                Some(excuse) => self.excuse(excuse),
                None => self.violate(format!(
                    "lost work: {} at {} cut {} short on {}",
                    cut.cause.action, cut.cause.at, cut.id, cut.cluster_id
                )),
            }
        }
    }

    fn leave_for(&mut self, cut: &Cut) -> Option<Excuse> {
        let declarations = self.declarations_in_force(&cut.cluster_id);
        let says = |test: &dyn Fn(&Value) -> bool| declarations.iter().any(test);
        let timeout = |it: &Value| parse_duration(it["Drain"]["Timeout"].as_str().unwrap_or("24h")).unwrap();
        let is_overdue = |it: &Value| self.earliest_drain(&cut.cluster_id) + timeout(it) <= cut.at;
        let blind_for = if cut.id.starts_with("s-") { self.oracle.read_lag } else { UNSEEN_FOR };
        let is_unseen = cut.submitted + blind_for + SignedDuration::from_secs(1) >= cut.cause.at;
        let leaves = match cut.ending {
            Ending::Termination => vec![
                (!self.has_served(&cut.cluster_id), Excuse::NeverAccepted),
                (says(&|it| timeout(it).is_zero()), Excuse::NoDrain),
                (self.oracle.work.interrupted.contains(&cut.cluster_id), Excuse::DrainEnded),
                (says(&|it| it["Drain"]["OnTimeout"] == "Terminate" && is_overdue(it)), Excuse::DrainOverdue),
            ],
            Ending::Restart => {
                vec![
                    (says(&|it| it["Reconfigure"] == "Now"), Excuse::ReconfiguredNow),
                    (is_unseen, Excuse::UnseenWork),
                ]
            }
            Ending::Shrink => Vec::new(),
        };
        leaves.into_iter().find(|(applies, _)| *applies).map(|(_, excuse)| excuse)
    }

    /// The newest declaration of a cluster's resource, and the newest that came with the cluster's id.
    fn declarations_in_force(&mut self, cluster_id: &str) -> Vec<Value> {
        let owner =
            self.models.get::<Emr>().cluster(cluster_id).and_then(|it| it.tags.get(tags::RESOURCE)).cloned();
        let is_about_it = |event: &&Value| {
            let (stack, logical_id) =
                owner.as_ref().and_then(|owner| owner.split_once('/')).unwrap_or_default();
            let key = crate::cloudformation::key(stack, logical_id);
            event["StackId"] == key.stack_id && event["LogicalResourceId"] == key.logical_id
        };
        let events = || self.cloudformation.requests.iter().rev().map(|sent| &sent.event);
        let newest = [events().find(is_about_it), events().find(|it| it["PhysicalResourceId"] == cluster_id)];
        newest.into_iter().flatten().map(|event| event["ResourceProperties"].clone()).collect()
    }

    /// Whether a stack accepted it, it was built in the place of such a one, or an `Address` named it.
    fn has_served(&self, id: &str) -> bool {
        let mut accepted = self.cloudformation.requests.iter().filter(|sent| sent.was_accepted);
        let gives_it = |answer: &(Timestamp, Value)| answer.1["PhysicalResourceId"] == id;
        let is_addressable = self.oracle.work.addressed.iter().any(|other| {
            self.oracle.built.get(other) == self.oracle.built.get(id)
                || self.oracle.rebuilt.get(id) == Some(other)
        });
        accepted
            .any(|sent| sent.event["RequestType"] != "Delete" && sent.answer.as_ref().is_some_and(gives_it))
            || self.oracle.work.addressed.contains(id)
            || (self.oracle.rebuilt.contains_key(id) && !is_addressable && !self.oracle.late.contains_key(id))
    }

    fn earliest_drain(&self, id: &str) -> Timestamp {
        let mut requests = self.cloudformation.requests.iter();
        let delete =
            requests.find(|it| it.event["RequestType"] == "Delete" && it.event["PhysicalResourceId"] == id);
        let used = self.oracle.work.last_job.get(id).or(self.oracle.made_at.get(id)).copied();
        delete.map(|sent| sent.at).or(used).unwrap_or_default()
    }
}
