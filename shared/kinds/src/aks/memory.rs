//! What one incarnation of an AKS cluster carries between steps.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use trueup_contract::{Occasion, READ_LAG, Subject};

use super::spec::Taint;
use super::unanswered::Unanswered;
use super::{Live, Observed, Progress, Spec};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Where a create was sent, until the cluster is known to exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempted_id: Option<String>,
    /// See [`Live::uid`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Kept until the cluster has been seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unanswered: Option<Unanswered>,
    /// The pools that have been declared, and that may therefore be removed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pools: BTreeMap<String, Marks>,
    /// This incarnation's token, which tags what it makes. It is kept for [`Self::former_tokens`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// Those of the clusters that went missing, newest first. They had the same id, so their late
    /// creates land on this one, and their secret is this one's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_tokens: Vec<String>,
    /// Whether a user-assigned identity has been declared, and may therefore be taken off.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub identity_declared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_arn: Option<String>,
    /// The version of the secret that was last seen to be Azure's kubeconfig.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_version_id: Option<String>,
    /// Kept until the secret has been seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_created_at: Option<Timestamp>,
    /// Kept from the last plan to restore the secret until it is seen restored, with our tags.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_restored_at: Option<Timestamp>,
}

/// The label keys and taint slots that have been declared for a pool. No others are ever removed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub labels: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub taints: BTreeSet<String>,
    /// Whether the pool was somebody else's until the latest update, so that undoing that must leave it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub found: bool,
    /// Whether it has been seen gone since it left the declaration. A create that timed out can still bring it back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_gone: bool,
}

/// A request that Azure has accepted and not been seen to finish.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    pub what: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// See [`super::Request::goal`].
    pub goal: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub poll: Option<String>,
    pub poll_at: Timestamp,
}

/// An operation that has just ended, with Azure's error if it gave one.
pub struct Ending {
    pub operation: Operation,
    pub error: Option<String>,
}

impl Memory {
    /// What a recreation starts with.
    pub(super) fn inherited(self) -> Self {
        const MOST_KEPT: usize = 4;
        let former_tokens = self.token.into_iter().chain(self.former_tokens).take(MOST_KEPT).collect();
        Self { former_tokens, secret_arn: self.secret_arn, ..Self::default() }
    }

    pub(super) fn is_former(&self, token: &str) -> bool {
        self.former_tokens.iter().any(|former| former == token)
    }

    /// The id to look at: the cluster's own, which an update may be about to replace.
    pub fn cluster_id(&self, subject: &Subject<'_>, spec: &Spec) -> String {
        let in_doubt = self.attempted_id.as_deref().filter(|_| subject.search_since.is_some());
        self.id.as_deref().or(subject.adopted).or(in_doubt).map_or_else(|| spec.id(), str::to_owned)
    }

    /// The id proves nothing, since it can be used again. Any tool that sets tags may wipe ours, so
    /// the uid counts as well.
    pub fn is_ours(&self, subject: &Subject<'_>, live: &Live) -> bool {
        subject.identity.owns(&live.tags())
            || self.uid.as_deref().zip(live.uid()).map_or(subject.adopting, |(known, uid)| known == uid)
    }

    /// Finds this incarnation's cluster, and pins it.
    pub(super) fn recognise<'a>(
        &mut self,
        subject: &Subject<'_>,
        spec: &Spec,
        observed: &'a Observed,
    ) -> Option<&'a Live> {
        let live = observed.cluster.as_ref().filter(|live| self.is_ours(subject, live))?;
        self.id = Some(self.cluster_id(subject, spec));
        self.uid = live.uid().map(str::to_owned).or(self.uid.take());
        (self.attempted_id, self.created_at) = (None, None);
        Some(live)
    }

    /// Takes in what Azure said of the operation.
    pub(super) fn follow(&mut self, observed: &Observed, now: Timestamp) -> Option<Ending> {
        let operation = self.operation.as_mut()?;
        let error = match observed.progress.as_ref()? {
            Progress::Running { retry_after } => {
                operation.poll_at = next_poll(now, retry_after.unwrap_or(READ_LAG));
                return None;
            }
            Progress::Untracked
                if observed.cluster.as_ref().is_some_and(|live| live.activity().is_some()) =>
            {
                (operation.poll, operation.poll_at) = (None, next_poll(now, READ_LAG * 3));
                return None;
            }
            Progress::Failed(error) => Some(format!("{} failed: {error}", operation.what)),
            Progress::Succeeded | Progress::Untracked => None,
        };
        self.operation.take().map(|operation| Ending { operation, error })
    }

    /// What the cluster is busy with, as far as we or Azure know.
    pub(super) fn activity(&self, live: &Live) -> Option<String> {
        live.activity().or_else(|| Some(format!("Azure is {}", self.operation.as_ref()?.what)))
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.operation.as_ref().map(|operation| operation.poll_at)
    }

    pub(super) fn note_found(
        &mut self,
        occasion: Occasion,
        spec: &Spec,
        previous: Option<&Spec>,
        live: &Live,
    ) {
        let Some(previous) = previous.filter(|_| occasion == Occasion::Deploy) else {
            return self.pools.retain(|name, marks| !marks.found || spec.pool(name).is_some());
        };
        self.pools.iter_mut().for_each(|(name, marks)| marks.found &= previous.pool(name).is_none());
        for pool in spec.node_pools.iter().filter(|pool| live.pool(&pool.name).is_some()) {
            self.pools.entry(pool.name.clone()).or_insert(Marks { found: true, ..Marks::default() });
        }
    }

    pub(super) fn note_declared(&mut self, spec: &Spec) {
        self.identity_declared |= spec.user_assigned_identity_id.is_some();
        for pool in &spec.node_pools {
            let marks = self.pools.entry(pool.name.clone()).or_default();
            marks.was_gone = false;
            marks.labels.extend(pool.labels.keys().cloned());
            marks.taints.extend(pool.taints.iter().map(Taint::slot));
        }
    }

    pub(super) fn note_gone(&mut self, live: &Live) {
        self.pools.iter_mut().for_each(|(name, marks)| marks.was_gone |= live.pool(name).is_none());
    }

    /// Forgets what is gone, so that the same name in other hands is left alone.
    pub(super) fn forget_removed(&mut self, live: &Live) {
        self.identity_declared &= live.user_assigned_identity().is_some();
        self.pools.retain(|name, marks| {
            let Some(pool) = live.pool(name) else { return false };
            let (labels, taints) = (pool.labels(), pool.taints());
            marks.labels.retain(|key| labels.contains_key(key));
            marks.taints.retain(|slot| taints.iter().any(|taint| taint.slot() == *slot));
            true
        });
    }
}

/// Resource Manager promises a `Retry-After` of at most ten minutes.
pub fn next_poll(now: Timestamp, wait: SignedDuration) -> Timestamp {
    now + wait.clamp(SignedDuration::from_secs(1), SignedDuration::from_mins(10))
}
