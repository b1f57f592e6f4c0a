//! Compares a secret's keys with their declaration, and drafts the version that puts them right.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trueup_contract::{Change, Difference, Occasion, Remedy};

use super::context::{Context, Findings};
use super::draft::{Draft, Part, Parts};
use super::live::usable;
use super::memory::{Effect, Origin, Slot};
use super::password::Password;
use super::recovery::Recovery;
use super::spec::{Entry, Keys};
use super::{Action, Live, NewVersion, Update};
use crate::secrets::content::text_of;
use crate::secrets::{Entries, Hidden, SecretSource, secret_name};

/// A literal under a key with one of these in its name is taken for a password.
const PASSWORD_WORDS: [&str; 7] = ["pass", "pwd", "secret", "token", "key", "credential", "auth"];

pub struct Comparison<'a> {
    context: &'a Context<'a>,
    path: &'a str,
    live: Option<&'a Live>,
    entries: Entries,
    /// The keys for which the deploy under way asks something new.
    asked: BTreeSet<&'a str>,
    edits: BTreeMap<String, Edit>,
    /// What is refused or only reported.
    others: Vec<Change<Action>>,
    lost: Vec<String>,
    /// Why the content must not be written over.
    unreadable: Option<String>,
}

struct Edit {
    effect: Effect,
    /// `None` takes the key out.
    part: Option<Part>,
    /// What the key becomes, for users.
    shown: &'static str,
}

impl<'a> Comparison<'a> {
    /// Keys that are as declared are recorded in the slot at once; the others once they are written.
    pub fn of(
        context: &'a Context<'a>,
        path: &'a str,
        keys: &'a Keys,
        live: Option<&'a Live>,
        slot: &mut Slot,
    ) -> Self {
        let (entries, edits, others, lost, unreadable) = Default::default();
        let asked = context.edited_keys(path);
        let mut comparison = Self { context, path, live, entries, asked, edits, others, lost, unreadable };
        let read = live.map_or(Ok(Entries::new()), |live| live.entries(&comparison.name()));
        if context.previous.is_none() && context.occasion == Occasion::Deploy {
            let is_there = |key: &str| read.as_ref().is_ok_and(|entries| entries.contains_key(key));
            let is_new = |key: &&str| !slot.keys.contains_key(*key) && !is_there(key);
            comparison.asked.extend(keys.keys().map(String::as_str).filter(is_new));
        }
        comparison.asked.retain(|key| keys.contains_key(*key) || slot.has_added(&context.subject, key));
        match read {
            Ok(entries) => comparison.entries = entries,
            Err(why) => return Self { unreadable: Some(why), ..comparison },
        }
        slot.note_makers(&context.subject, keys, &comparison.entries);
        for (key, entry) in keys {
            match entry {
                Entry::Literal(Hidden(text)) => comparison.declared(slot, key, text, "literal"),
                Entry::Copied { from } => comparison.copied(slot, key, from),
                Entry::Generated { generate, .. } => comparison.generated(slot, key, generate),
            }
        }
        for key in slot.keys.clone().keys().filter(|key| !keys.contains_key(*key)) {
            if !comparison.entries.contains_key(key) {
                slot.record(key, Effect::Removed, comparison.version_id());
            } else if slot.has_added(&context.subject, key) {
                comparison.displace(slot, key, Effect::Removed, None, "absent");
            } else {
                slot.keys.remove(key);
            }
        }
        if !comparison.edits.is_empty() {
            comparison.unreadable = live.and_then(|live| live.inexact(&comparison.name()));
        }
        comparison
    }

    /// The first version of a secret, unless it would be too large.
    pub fn into_version(mut self, slot: &mut Slot, findings: &mut Findings) -> Option<NewVersion> {
        let version = self.draft().map(|draft| {
            let effects = self.edits.iter().map(|(key, edit)| (key.clone(), edit.effect)).collect();
            let id = slot.plan_write(&self.context.subject, self.path, None, effects);
            NewVersion { path: self.path.to_owned(), id, draft }
        });
        self.report(findings);
        version
    }

    /// Plans a change for each key that needs one. Those that are permitted make one version.
    pub fn into_update(mut self, slot: &mut Slot, findings: &mut Findings) {
        let Some(live) = self.live else { return };
        if let Some(why) = self.unreadable.take() {
            return self.leave_unreadable(live, &why, findings);
        }
        if live.is_rotated {
            self.yield_to_rotation();
        }
        if self.edits.is_empty() || self.draft().is_none() {
            return self.report(findings);
        }
        let effects = self.edits.iter().filter(|(key, edit)| self.has_effect(slot, key, edit));
        let effects: BTreeMap<_, _> = effects.map(|(key, edit)| (key.clone(), edit.effect)).collect();
        let unchanged = Update {
            arn: live.arn.clone(),
            base: live.version_id().map(str::to_owned),
            path: self.path.to_owned(),
            planned_id: slot.plan_write(&self.context.subject, self.path, live.version_id(), effects.clone()),
            entries: Arc::new(self.entries.clone()),
            parts: Parts::new(),
            has_effects: false,
        };
        for (key, edit) in &self.edits {
            let has_effects = effects.contains_key(key);
            let parts = self.parts(|other| other == key || has_effects && effects.contains_key(other));
            let put = Action::Put(Update { parts, has_effects, ..unchanged.clone() });
            let difference = self.difference(key, edit);
            findings.changes.push(match self.discards_a_value(slot, key, edit) {
                true => difference.disruptive(put),
                false => difference.harmless(put),
            });
        }
        self.report(findings);
    }

    fn parts(&self, is_wanted: impl Fn(&str) -> bool) -> Parts {
        self.edits
            .iter()
            .filter(|(key, _)| is_wanted(key))
            .map(|(key, edit)| (key.clone(), edit.part.clone()))
            .collect()
    }

    /// The content with every edit made, unless it would be too large.
    fn draft(&mut self) -> Option<Draft> {
        let draft = Draft::of(&self.entries, &self.parts(|_| true));
        let Err(why) = draft.check_size() else { return Some(draft) };
        self.refuse(None, "too large", format!("secret {} {why}", self.name()));
        None
    }

    /// Whether an edit must be remembered, as opposed to putting a key back as it is remembered.
    fn has_effect(&self, slot: &Slot, key: &str, edit: &Edit) -> bool {
        match (slot.keys.get(key), edit.effect) {
            (Some(Origin::Declared), Effect::Declared) | (Some(Origin::Generated(_)), Effect::Generated) => {
                false
            }
            (None, Effect::Declared) => !self.entries.contains_key(key),
            _ => true,
        }
    }

    fn declared(&mut self, slot: &mut Slot, key: &str, text: &str, shown: &'static str) {
        if self.entries.get(key).and_then(text_of).as_deref() == Some(text) {
            slot.record(key, Effect::Declared, self.version_id());
        } else {
            self.displace(slot, key, Effect::Declared, Some(Part::text(text)), shown);
        }
    }

    /// A generated value may have changed since the last check, and a rollback must find it as it is now.
    fn displace(
        &mut self,
        slot: &mut Slot,
        key: &str,
        effect: Effect,
        part: Option<Part>,
        shown: &'static str,
    ) {
        if matches!(slot.keys.get(key), Some(Origin::Generated(_))) && usable(&self.entries, key).is_some() {
            slot.record(key, Effect::Generated, self.version_id());
        }
        self.edit(key, effect, part, shown);
    }

    fn copied(&mut self, slot: &mut Slot, key: &str, from: &SecretSource) {
        let unread = || Err(format!("secret {} was not read", from.secret_id));
        let source = self.context.observed.sources.get(&from.secret_id).cloned().unwrap_or_else(unread);
        match source.and_then(|content| from.select(&content)) {
            Ok(text) => self.declared(slot, key, &text, "copied"),
            Err(why) => self.refuse(Some(key), "source unavailable", why),
        }
    }

    /// Whatever the key holds is its value, also if someone has changed it, unless we put a literal there.
    fn generated(&mut self, slot: &mut Slot, key: &str, password: &Password) {
        let is_present = usable(&self.entries, key).is_some();
        if is_present && !slot.is_declared(key) {
            return slot.record(key, Effect::Generated, self.version_id());
        }
        let why = match self.live.map_or(Recovery::Gone, |live| live.recover(slot, key)) {
            Recovery::Found { version, value } => {
                if matches!(slot.keys.get(key), Some(Origin::Generated(_))) {
                    slot.record(key, Effect::Generated, version);
                }
                return self.edit(key, Effect::Generated, Some(Part::Known(value.clone())), "recovered");
            }
            Recovery::Doubtful(version) => format!(
                "version {version} of secret {} holds a value of {key}, but a later one may hold a newer; \
                 put the right value there",
                self.name()
            ),
            Recovery::Gone => format!(
                "no version of secret {} holds the generated value of {key} any more; \
                 put a value there, or deploy without the key and then with it to generate a new one",
                self.name()
            ),
        };
        // Only a deploy that declares the key anew may replace a value that once existed.
        let is_declared_anew = self.context.occasion == Occasion::Deploy && slot.shelved.contains_key(key);
        match slot.version_holding(key).map(str::to_owned) {
            Some(version) if !is_present && !is_declared_anew => {
                slot.record(key, Effect::Generated, &version);
                self.lost.push(format!("{}.{key}", self.path));
                self.others.push(Difference::new(self.field(Some(key)), "lost", "generated").reported(why));
            }
            _ => self.edit(key, Effect::Generated, Some(Part::Generate(password.clone())), "generated"),
        }
    }

    /// Differences are rotation's doing and no drift, but a declaration that asks for one is refused.
    fn yield_to_rotation(&mut self) {
        self.lost.clear();
        self.others.retain(|change| !matches!(change.remedy, Remedy::Report(_)));
        for key in std::mem::take(&mut self.edits).into_keys() {
            if self.asked.contains(key.as_str()) {
                let why = format!(
                    "secret {} is under rotation, so trueup does not write its value; \
                     make the same change to key {key} yourself first, or turn rotation off",
                    self.name()
                );
                self.refuse(Some(&key), "under rotation", why);
            }
        }
    }

    /// It may be the only copy of something, so it is never written over.
    fn leave_unreadable(mut self, live: &Live, why: &str, findings: &mut Findings) {
        // The role may read only what carries its tags, and those are about to be put back.
        if live.current.is_err() && !self.context.subject.identity.owns(&live.tags) {
            return;
        }
        for key in self.asked.clone() {
            self.refuse(
                Some(key),
                "unreadable",
                format!("{why}, so key {key} cannot be written; fix the secret first"),
            );
        }
        if !live.is_rotated || live.current.is_err() {
            let advice = format!("{why}; trueup writes nothing to it until that is mended");
            self.others
                .push(Difference::new(self.field(None), "unreadable", "as declared").reported(&advice));
            findings.unreadable.push(advice);
        }
        self.report(findings);
    }

    fn discards_a_value(&self, slot: &Slot, key: &str, edit: &Edit) -> bool {
        if self.has_effect(slot, key, edit) {
            let was_generated = matches!(slot.keys.get(key), Some(Origin::Generated(_)));
            // Outside a deploy the keys that go are those of an update that was rolled back.
            return self.context.occasion == Occasion::Deploy
                && (edit.effect == Effect::Removed || was_generated);
        }
        // Whoever changed a password in the secret has probably changed it where it is checked, too.
        let is_password = PASSWORD_WORDS.iter().any(|word| key.to_lowercase().contains(word));
        edit.shown == "literal"
            && is_password
            && usable(&self.entries, key).is_some()
            && !self.has_landed_late(slot)
    }

    /// Whether the secret is just as a create of ours made it, which may have been for an earlier declaration.
    fn has_landed_late(&self, slot: &Slot) -> bool {
        let subject = &self.context.subject;
        let has_one_version = |live: &Live| {
            live.previous_version_id.is_none() && live.described_version_id.as_deref() == live.version_id()
        };
        let is_ours = subject.adopted.is_none() || slot.created;
        let is_untouched = |live| has_one_version(live) && subject.identity.owns(&live.tags);
        subject.search_since.is_some() && is_ours && self.live.is_some_and(is_untouched)
    }

    /// It names the version, so that two writes to one key are told apart. No value may show, so
    /// only the word "new" tells the edit of a key from its drift.
    fn difference(&self, key: &str, edit: &Edit) -> Difference {
        let state = match (self.entries.contains_key(key), edit.effect) {
            (false, _) => "absent",
            (true, Effect::Removed) => "present",
            (true, _) => "different",
        };
        let version = self.live.and_then(Live::version_id).unwrap_or("none");
        let new = if edit.effect == Effect::Declared && self.asked.contains(key) { "new " } else { "" };
        Difference::new(
            self.field(Some(key)),
            format!("{state} in version {version}"),
            format!("{new}{}", edit.shown),
        )
    }

    fn report(self, findings: &mut Findings) {
        findings.lost.extend(self.lost);
        findings.changes.extend(self.others);
    }

    fn edit(&mut self, key: &str, effect: Effect, part: Option<Part>, shown: &'static str) {
        self.edits.insert(key.to_owned(), Edit { effect, part, shown });
    }

    fn refuse(&mut self, key: Option<&str>, state: &str, why: String) {
        // A difference that the former declaration had too is drift, and does not fail the deploy.
        let is_asked_for = key.map_or(!self.asked.is_empty(), |key| self.asked.contains(key));
        let declared = if is_asked_for { "as edited" } else { "as declared" };
        self.others.push(Difference::new(self.field(key), state, declared).refused(why));
    }

    fn field(&self, key: Option<&str>) -> String {
        ["Secrets", self.path].into_iter().chain(key).collect::<Vec<_>>().join(".")
    }

    fn name(&self) -> String {
        secret_name(&self.context.store, self.path)
    }

    fn version_id(&self) -> &'a str {
        self.live.and_then(Live::version_id).unwrap_or_default()
    }
}
