//! What a store remembers: which keys it wrote and which versions hold them, but no value.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trueup_contract::text::digest;
use trueup_contract::{Subject, tags};

use super::live::usable;
use super::spec::Keys;
use super::update::WITHOUT_EFFECTS;
use super::{Live, Spec};
use crate::secrets::{Entries, OUR_VERSIONS};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub(super) name: Option<String>,
    /// Whether the marker has been seen to be ours.
    pub(super) marked: bool,
    /// Set from the marker's creation until a read shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) marker_created_at: Option<Timestamp>,
    /// The key last declared, which is the only one that dropping `KmsKeyId` takes off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) kms_key_id: Option<String>,
    /// By path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) slots: BTreeMap<String, Slot>,
}

/// One path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Slot {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arn: Option<String>,
    /// The keys that are declared, or have been. The others are left alone.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, Origin>,
    /// Whether trueup added a key. One that is not listed is trueup's, unless the store was adopted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub added: BTreeMap<String, bool>,
    /// In a store that is adopted or released, whether trueup created this secret, or restored it for a new path.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub created: bool,
    /// Whether the update that adopted the store also added this path, and found no live secret there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub came_with_adoption: bool,
    /// When the secret was last seen absent or without our tags, for as long as that is recent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untagged_at: Option<Timestamp>,
    /// Generated values that an update took out, with the version in which a rollback finds them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shelved: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned: Option<PlannedWrite>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Write>,
    /// Set from the last plan to restore the secret until it is seen restored, with our tags.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restoring_at: Option<Timestamp>,
    /// Whether we have deleted the secret, or let it go. The slot stays, in case an update is rolled back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
    /// The secret that we last saw deleted or let go. If it is live, somebody wants it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_arn: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Origin {
    /// A literal or a copy.
    Declared,
    /// With the newest version that was seen to hold the value.
    Generated(String),
}

/// A version that may or may not have been written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PlannedWrite {
    id: String,
    base: Option<String>,
    effects: BTreeMap<String, Effect>,
}

/// What a write makes of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Effect {
    Declared,
    Generated,
    Removed,
}

/// The last version known to have been written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Write {
    id: String,
    /// The version that it replaced. There is none for a creation.
    base: Option<String>,
    at: Timestamp,
    /// Whether a read has shown the secret since.
    seen: bool,
}

impl Memory {
    /// Keeps only which secrets trueup created, which a store that is taken back cannot see.
    pub(super) fn of_created_secrets(self) -> Self {
        let created = self.slots.into_iter().filter(|(_, slot)| slot.created && !slot.removed);
        let let_go = |slot: Slot| Slot {
            created: true,
            deleted_arn: slot.arn.or(slot.deleted_arn),
            ..Slot::default()
        };
        Self { slots: created.map(|(path, slot)| (path, let_go(slot))).collect(), ..Self::default() }
    }
}

/// What a driver needs to know to observe a store.
impl Memory {
    /// The name of the store that exists, which an update's declaration may not have.
    pub fn store_name<'a>(&'a self, subject: &Subject<'a>, spec: &'a Spec) -> &'a str {
        self.name.as_deref().or(subject.adopted).unwrap_or(&spec.name)
    }

    /// The declared paths, and those that may still hold a secret of ours.
    pub fn paths(&self, subject: &Subject<'_>, spec: &Spec) -> BTreeSet<String> {
        let remembered = self.slots.iter().filter(|(_, slot)| slot.is_watched(subject)).map(|(path, _)| path);
        spec.secrets.keys().chain(remembered).cloned().collect()
    }

    pub fn holds(&self, subject: &Subject<'_>, path: &str, live: &Live) -> bool {
        subject.identity.owns(&live.tags) || self.slots.get(path).is_some_and(|slot| slot.knows(live))
    }

    /// Whether the role's rights on a secret, which rest on its tags, may not have come through yet.
    pub fn is_newly_tagged(&self, subject: &Subject<'_>, path: &str) -> bool {
        self.slots.get(path).is_some_and(|slot| subject.is_settling(slot.untagged_at))
    }
}

impl Slot {
    /// In an adopted store, what has our tags when it is first seen can only be of our own making.
    /// A secret that has been seen before tells nothing.
    pub fn origin_is_ours(&self, subject: &Subject<'_>, live: &Live) -> Option<bool> {
        let is_new = ![&self.arn, &self.deleted_arn].contains(&&Some(live.arn.clone()));
        is_new.then(|| {
            subject.adopted.is_some() && subject.identity.owns(&live.tags) && live.deleted_date.is_none()
        })
    }

    /// Whether the secret is just as we created it, and has not been taken into the store yet.
    pub fn is_fresh(&self, live: &Live) -> bool {
        let is_its_creation =
            |write: &Write| write.base.is_none() && live.described_version_id.as_ref() == Some(&write.id);
        self.arn.as_ref() != Some(&live.arn) && self.written.as_ref().is_some_and(is_its_creation)
    }

    /// A secret that we let go of is known until somebody else takes it, or deletes it.
    pub fn knows(&self, live: &Live) -> bool {
        let has_moved_on = live.tags.contains_key(tags::INCARNATION) || live.deleted_date.is_some();
        self.arn.as_ref() == Some(&live.arn) && !(self.removed && has_moved_on)
    }

    /// A creation whose outcome is unknown can land whenever its name is free.
    pub fn is_watched(&self, subject: &Subject<'_>) -> bool {
        !self.removed || subject.search_since.is_some()
    }

    /// Whether the path needs no more work, because no new secret has appeared there.
    pub fn stays_removed(&self, live: Option<&Live>) -> bool {
        self.removed && live.is_none_or(|live| self.deleted_arn.as_ref() == Some(&live.arn))
    }

    /// Stricter than [`Memory::holds`]: a later store may have restored the same secret.
    pub fn may_delete(&self, subject: &Subject<'_>, live: &Live) -> bool {
        let lost_its_tags = !subject.adopting && !live.tags.contains_key(tags::INCARNATION);
        let is_taken_back = self.created
            && self.deleted_arn.as_ref() == Some(&live.arn)
            && !live.tags.contains_key(tags::INCARNATION);
        subject.identity.owns(&live.tags)
            || is_taken_back
            || (self.knows(live) && lost_its_tags)
            || self.awaits_our_tags(subject, live)
    }

    /// A secret that we have restored has an earlier store's tags until we replace them.
    pub fn awaits_our_tags(&self, subject: &Subject<'_>, live: &Live) -> bool {
        self.restoring_at.is_some() && self.knows(live) && subject.identity.is_kin(&live.tags)
    }

    pub fn is_declared(&self, key: &str) -> bool {
        self.keys.get(key) == Some(&Origin::Declared)
    }

    /// The version that was last seen to hold a generated value.
    pub fn version_holding(&self, key: &str) -> Option<&str> {
        match self.keys.get(key) {
            Some(Origin::Generated(version)) => Some(version),
            _ => self.shelved.get(key).map(String::as_str),
        }
    }

    /// A write that was never confirmed, and that others' later versions may be hiding.
    pub fn buried(&self, live: &Live) -> Option<&str> {
        let is_hidden = |write: &&PlannedWrite| {
            let base = write.base.as_deref();
            base != live.version_id()
                && base.is_none_or(|base| Some(base) != live.previous_version_id.as_deref())
        };
        self.planned.as_ref().filter(is_hidden).map(|write| write.id.as_str())
    }

    /// Whether trueup added the key to the secret, and may therefore take it out.
    pub fn has_added(&self, subject: &Subject<'_>, key: &str) -> bool {
        self.added.get(key).copied().unwrap_or(subject.adopted.is_none())
    }

    /// Notes whose each key is when it is first declared: one that is there already is not ours.
    pub fn note_makers(&mut self, subject: &Subject<'_>, keys: &Keys, entries: &Entries) {
        self.added.retain(|key, _| self.keys.contains_key(key));
        for key in keys.keys().filter(|key| !self.keys.contains_key(*key)) {
            let is_added = !entries.contains_key(key);
            if is_added != subject.adopted.is_none() {
                self.added.insert(key.clone(), is_added);
            }
        }
    }

    /// Notes what a key is in a version. A generated value that gives way is shelved.
    pub fn record(&mut self, key: &str, effect: Effect, version_id: &str) {
        let before = match effect {
            Effect::Declared => self.keys.insert(key.to_owned(), Origin::Declared),
            Effect::Generated => self.keys.insert(key.to_owned(), Origin::Generated(version_id.to_owned())),
            Effect::Removed => self.keys.remove(key),
        };
        if effect == Effect::Generated {
            self.shelved.remove(key);
        } else if let Some(Origin::Generated(version)) = before {
            self.shelved.insert(key.to_owned(), version);
        }
    }

    /// Keeps only what the rollback of the update under way could need.
    pub fn prune_shelf(&mut self, declarations: [Option<&Keys>; 2]) {
        self.shelved.retain(|key, _| declarations.iter().flatten().any(|keys| keys.contains_key(key)));
    }

    /// Gives the new version's id. It is the same until the write is confirmed, differs from every
    /// earlier write's, and says nothing about any value.
    pub fn plan_write(
        &mut self,
        subject: &Subject<'_>,
        path: &str,
        base: Option<&str>,
        effects: BTreeMap<String, Effect>,
    ) -> String {
        let last = self.written.as_ref().map_or("", |write| &write.id);
        let listed = serde_json::json!(effects).to_string();
        let id = digest(&[&subject.identity.incarnation, path, last, base.unwrap_or_default(), &listed], 32);
        let id = if base.is_some() { format!("{OUR_VERSIONS}{id}") } else { id };
        self.planned = Some(PlannedWrite { id: id.clone(), base: base.map(str::to_owned), effects });
        id
    }

    /// A version's id is the planned one, with an ending if there was more than one way to write it.
    pub fn confirm(&mut self, version_id: &str, now: Timestamp) {
        let Some(PlannedWrite { id, base, effects }) =
            self.planned.take_if(|write| version_id.starts_with(&write.id))
        else {
            return;
        };
        if !version_id.starts_with(&format!("{id}{WITHOUT_EFFECTS}")) {
            effects.into_iter().for_each(|(key, effect)| self.record(&key, effect, version_id));
        }
        self.written = Some(Write { id: version_id.to_owned(), base, at: now, seen: false });
    }

    /// A superseded version may never have been current. It was not if the secret lacks a value that it generated.
    fn shows_buried(&self, live: &Live) -> Option<String> {
        let (id, written) = live.earlier.get_key_value(self.buried(live)?)?;
        let (write, current) = (self.planned.as_ref()?, live.entries(id).ok()?);
        let mut generated = write.effects.iter().filter(|(_, effect)| **effect == Effect::Generated);
        let stands = |key: &String| usable(&current, key).is_none_or(|value| written.get(key) == Some(value));
        (write.base.is_none() || generated.all(|(key, _)| stands(key))).then(|| id.clone())
    }

    /// Confirms a write whose reply was lost, if the secret shows it.
    pub fn catch_up(&mut self, live: &Live, now: Timestamp) {
        let buried = self.shows_buried(live);
        for version_id in [live.version_id(), live.previous_version_id.as_deref(), buried.as_deref()] {
            version_id.into_iter().for_each(|version_id| self.confirm(version_id, now));
        }
        if let Some(write) = &mut self.written {
            write.seen = true;
        }
    }

    /// Whether a read that shows this may be older than our last write.
    pub fn is_ahead_of(&self, subject: &Subject<'_>, live: Option<&Live>) -> bool {
        self.written.as_ref().filter(|write| subject.is_settling(Some(write.at))).is_some_and(|write| {
            live.map_or(!write.seen, |live| {
                live.current.is_ok() && live.version_id() == write.base.as_deref()
            })
        })
    }
}
