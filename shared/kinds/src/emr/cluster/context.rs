//! What the planners of every stage of a cluster share.

use trueup_contract::{Attributes, Condition, Occasion, Signal, Subject};

use super::Memory;
use super::spec::{Pool, Spec};
use crate::emr::scaling::ScalingInput;
use crate::emr::scaling::slot::Slot;
use crate::emr::{Action, Form, LiveCluster, LivePool, Observed};

/// What a plan is made from, besides memory.
pub struct ClusterContext<'a> {
    pub subject: Subject<'a>,
    pub occasion: Occasion,
    pub spec: &'a Spec,
    pub previous: Option<&'a Spec>,
    pub pools: &'a [Pool<'a>],
    pub observed: &'a Observed,
    pub signals: &'a [Signal],
}

impl<'a> ClusterContext<'a> {
    pub fn form(&self) -> Form {
        self.pools.first().map(|pool| pool.form).unwrap_or_default()
    }

    pub fn scaling_input<'s>(&'s self, slots: &'s [Slot<'s>], replication: u32) -> ScalingInput<'s> {
        let Self { occasion, observed, signals, .. } = *self;
        ScalingInput {
            rules: &self.spec.scaling,
            former: &self.previous.unwrap_or(self.spec).scaling,
            slots,
            observed,
            aliases: self.subject.aliases,
            replication,
            manual_hold: self.spec.manual_hold,
            signals,
            occasion,
            now: self.subject.now,
        }
    }

    /// EMR's words without the passwords that they may quote.
    pub fn blank(&self, text: &str) -> String {
        let secrets = [self.spec].into_iter().chain(self.previous).flat_map(Spec::sensitive);
        secrets.fold(text.to_owned(), |text, secret| text.replace(&secret, "****"))
    }

    pub fn live_pools(&self) -> &'a [LivePool] {
        self.observed.pools.as_deref().unwrap_or_default()
    }

    /// Whether the cluster should publish YARN metrics, so that their absence does not mean idle.
    pub fn expects_metrics(&self, cluster: &LiveCluster) -> bool {
        cluster.is_up() && self.spec.has_yarn()
    }

    pub fn is_managed(&self) -> bool {
        self.observed.is_managed()
    }
}

/// The planners work on the memory separately, so it is put into the plan last.
pub type Plan = trueup_contract::Plan<Memory, Action>;

pub fn new_plan(condition: Condition) -> Plan {
    Plan::new(Memory::default(), condition)
}

/// After a lost reply, finds this incarnation's cluster by its tags. One that has already ended
/// counts too: launching again would run its steps twice.
pub fn recognise(subject: &Subject<'_>, memory: &mut Memory, observed: &mut Observed) {
    if subject.search_since.is_none() {
        memory.launch_names.clear();
    }
    if memory.cluster_id(subject).is_none() {
        let ours = observed.namesakes.iter().filter(|cluster| {
            subject.identity.owns(&cluster.tags) && memory.failed_launch.as_ref() != Some(&cluster.id)
        });
        observed.cluster = ours.min_by_key(|cluster| (cluster.is_leaving(), &cluster.id)).cloned();
        memory.launched_at = observed.cluster.as_ref().map(|_| subject.now);
    }
    if let Some(cluster) = &observed.cluster {
        memory.id = Some(cluster.id.clone());
        memory.form = Some(cluster.form);
        memory.launching_since = None;
    }
}

pub fn attributes(cluster: &LiveCluster) -> Attributes {
    [
        ("Id", cluster.id.as_str()),
        ("Arn", &cluster.arn),
        ("MasterPublicDNS", &cluster.primary_dns),
        ("State", cluster.state.as_str()),
    ]
    .into_iter()
    .map(|(name, value)| (name.to_owned(), value.to_owned()))
    .collect()
}
