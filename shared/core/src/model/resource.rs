//! The parts of an incarnation that start afresh when a missing resource is recreated.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_contract::text::digest;
use trueup_contract::{Attributes, Difference, Drain, READ_LAG, SETTLING};

use super::intents::Intents;
use crate::schedule::Cost;

/// What plans have learnt about the resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CloudResource {
    /// In its tags, and the root of its client tokens.
    pub token: String,
    pub cloud_id: Option<String>,
    /// The kind's own.
    pub memory: Value,
    pub attributes: Attributes,
    pub claims: Vec<String>,
    pub topics: Vec<String>,
    pub gauges: Vec<String>,
    /// Every declared tag key that may be on the resource.
    pub tag_keys: Vec<String>,
    pub was_ready: bool,
    /// Whether it stands in for one that went missing, rather than being a deploy's.
    pub is_rebuild: bool,
    /// Whether it is being removed because the deploy that brought it was undone.
    pub is_abandoned: bool,
    /// Set once its loss has been announced.
    pub is_missing: bool,
    /// Whether a stack has held it. That outlasts its physical id.
    pub was_accepted: bool,
    /// Set from the end of its hours until it is ready again.
    pub is_off: bool,
    pub drain: Option<Drain>,
    /// Whether a person has asked for its drain to end now.
    pub may_interrupt: bool,
    /// The claim by which it counts as a rotation's extra resource, until it serves or has gone.
    pub rotation_slot: Option<String>,
}

impl CloudResource {
    /// The one that follows this, with a token of its own. It has the old attributes until it has new ones.
    pub(crate) fn next(&self, memory: Value) -> Self {
        let token = digest(&[&self.token], self.token.len());
        Self { token, memory, attributes: self.attributes.clone(), ..Self::default() }
    }
}

/// What has been written to the cloud, as far as reads may not show it yet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WriteLog {
    /// Set before the first write. What was never touched has nothing to remove.
    pub touched: bool,
    pub intents: Intents,
    /// By a digest of the difference that each write closes.
    pub(crate) unconfirmed: BTreeMap<String, Timestamp>,
    /// Until then, a read that shows nothing to do may predate a write made for another goal.
    pub(crate) distrust_until: Option<Timestamp>,
    /// When the cloud last took a write.
    pub(crate) written_at: Option<Timestamp>,
}

impl WriteLog {
    pub(crate) fn distrust_reads(&mut self) {
        let settled_at = self.unconfirmed.values().map(|written_at| *written_at + READ_LAG).max();
        self.distrust_until = self.distrust_until.max(settled_at);
    }

    /// Whether the last reads may predate a write made for another goal.
    pub(crate) fn distrusts_reads(&self) -> bool {
        self.distrust_until.is_some()
    }

    pub(crate) fn note(&mut self, difference: &Difference, now: Timestamp) {
        self.unconfirmed.insert(fingerprint(difference), now);
        self.written_at = Some(now);
    }

    /// Whether rights that rest on our tags may not have caught up with our last write.
    pub(crate) fn may_be_denied(&self, now: Timestamp) -> bool {
        self.written_at.is_some_and(|at| now < at + SETTLING)
    }

    pub fn has_just_written(&self, difference: &Difference) -> bool {
        self.unconfirmed.contains_key(&fingerprint(difference))
    }

    /// A write is done with once its difference is gone.
    pub(crate) fn confirm<'a>(&mut self, remaining: impl Iterator<Item = &'a Difference>) {
        if !self.unconfirmed.is_empty() {
            let remaining: Vec<String> = remaining.map(fingerprint).collect();
            self.unconfirmed.retain(|written, _| remaining.contains(written));
        }
    }

    /// It is also done with once reads have had time to show it.
    pub(crate) fn forget_old(&mut self, read_at: Timestamp) {
        self.unconfirmed.retain(|_, at| read_at < *at + READ_LAG);
        self.distrust_until = self.distrust_until.filter(|until| read_at < *until);
        self.written_at = self.written_at.filter(|_| self.may_be_denied(read_at));
    }
}

fn fingerprint(difference: &Difference) -> String {
    digest(&[&difference.field, &difference.live, &difference.declared], 12)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timing {
    /// When the work under way last made progress.
    pub waiting_since: Option<Timestamp>,
    /// How many calls in a row have failed.
    pub(crate) failures: u32,
    /// A time at which the last plan asked to be made again.
    pub wake_at: Option<Timestamp>,
    /// An interval that the last plan asked for, if that is to be shorter than `DriftInterval`.
    pub(crate) check_interval: Option<SignedDuration>,
    pub(crate) check_cost: Cost,
}
