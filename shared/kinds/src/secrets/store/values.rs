//! Compares a secret's keys with their declaration, and drafts the version that puts them right.

use std::collections::BTreeMap;

use serde_json::Value;
use trueup_contract::{Change, Difference, Occasion};

use super::draft::{Draft, Part};
use super::memory::{Effect, Origin, Slot};
use super::password::Password;
use super::plan::{Context, Findings};
use super::spec::{Entry, Keys};
use super::{Action, Live, NewVersion};
use crate::secrets::content::text_of;
use crate::secrets::{Entries, Hidden, SecretSource, secret_name};

pub struct Comparison<'a> {
    context: &'a Context<'a>,
    path: &'a str,
    keys: &'a Keys,
    live: Option<&'a Live>,
    /// Empty where the value is not a JSON object.
    entries: Entries,
    edits: BTreeMap<String, Edit>,
    refusals: Vec<Change<Action>>,
    lost: Vec<String>,
}

struct Edit {
    effect: Effect,
    /// `None` takes the key out.
    part: Option<Part>,
    /// What the key becomes, for users.
    shown: &'static str,
}

/// A key's value, unless it is absent, null or empty: none of those is a password.
pub fn usable<'a>(entries: &'a Entries, key: &str) -> Option<&'a Hidden<Value>> {
    entries.get(key).filter(|value| text_of(value).is_some_and(|text| !text.is_empty()))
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
        let entries = live.and_then(|live| live.entries(path).ok()).unwrap_or_default();
        let (edits, refusals, lost) = Default::default();
        let mut comparison = Self { context, path, keys, live, entries, edits, refusals, lost };
        if let Some(Err(why)) = live.map(|live| &live.current) {
            comparison.refuse(None, "unreadable", why.clone());
            return comparison;
        }
        for (key, entry) in keys {
            match entry {
                Entry::Literal(Hidden(text)) => comparison.declared(slot, key, text, "literal"),
                Entry::Copied { from } => comparison.copied(slot, key, from),
                Entry::Generated { generate, .. } => comparison.generated(slot, key, generate),
            }
        }
        for key in slot.keys.clone().keys().filter(|key| !keys.contains_key(*key)) {
            if comparison.entries.contains_key(key) {
                comparison.edit(key, Effect::Removed, None, "absent");
            } else {
                slot.record(key, Effect::Removed, comparison.version_id());
            }
        }
        comparison
    }

    /// The next version, unless it would be too large.
    pub fn into_version(mut self, slot: &mut Slot, findings: &mut Findings) -> Option<NewVersion> {
        let mut parts: BTreeMap<_, _> =
            self.entries.iter().map(|(key, value)| (key.clone(), Part::Known(value.clone()))).collect();
        for (key, edit) in &self.edits {
            parts.remove(key);
            parts.extend(edit.part.clone().map(|part| (key.clone(), part)));
        }
        let draft = Draft(parts);
        let version = match draft.check_size() {
            Ok(()) => {
                let effects = self.edits.iter().map(|(key, edit)| (key.clone(), edit.effect)).collect();
                let base = self.live.and_then(Live::version_id);
                let id = slot.plan_write(&self.context.subject, self.path, base, effects);
                Some(NewVersion { path: self.path.to_owned(), id, draft })
            }
            Err(why) => {
                self.refuse(None, "too large", format!("secret {} {why}", self.name()));
                None
            }
        };
        self.report(findings);
        version
    }

    /// Plans the one write, if any, that an existing secret needs.
    pub fn into_update(mut self, slot: &mut Slot, findings: &mut Findings) {
        if self.live.is_some_and(|live| live.is_rotated) {
            self.yield_to_rotation(slot);
        }
        let Some(live) = self.live.filter(|_| !self.edits.is_empty()) else { return self.report(findings) };
        let difference = self.difference();
        // Outside a deploy the keys that go are those of an update that was rolled back.
        let is_disruptive = self.context.occasion == Occasion::Deploy && self.discards_a_value(slot);
        if let Some(version) = self.into_version(slot, findings) {
            let put = Action::Put { arn: live.arn.clone(), version };
            findings.changes.push(if is_disruptive {
                difference.disruptive(put)
            } else {
                difference.harmless(put)
            });
        }
    }

    fn declared(&mut self, slot: &mut Slot, key: &str, text: &str, shown: &'static str) {
        if self.entries.get(key).and_then(text_of).as_deref() == Some(text) {
            slot.record(key, Effect::Declared, self.version_id());
        } else {
            self.edit(key, Effect::Declared, Some(Part::text(text)), shown);
        }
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
        let versions = slot.versions_holding(key, self.live);
        if let Some(value) = versions.iter().find_map(|version| usable(self.live?.earlier.get(version)?, key))
        {
            return self.edit(key, Effect::Generated, Some(Part::Known(value.clone())), "recovered");
        }
        // Only a deploy that declares the key anew may replace a value that once existed.
        let is_declared_anew = self.context.occasion == Occasion::Deploy && slot.shelved.contains_key(key);
        match versions.last() {
            Some(version) if !is_present && !is_declared_anew => {
                slot.record(key, Effect::Generated, version);
                self.lost.push(key.to_owned());
            }
            _ => self.edit(key, Effect::Generated, Some(Part::Generate(password.clone())), "generated"),
        }
    }

    /// Differences are rotation's doing and no drift, but a declaration that asks for one is refused.
    fn yield_to_rotation(&mut self, slot: &Slot) {
        let before = self.context.previous.and_then(|previous| previous.secrets.get(self.path));
        self.lost.clear();
        for key in std::mem::take(&mut self.edits).into_keys() {
            let is_asked_for = match before {
                Some(before) => before.get(&key) != self.keys.get(&key),
                None => !slot.keys.contains_key(&key) && !self.entries.contains_key(&key),
            };
            if is_asked_for {
                let why = format!(
                    "secret {} is under rotation, so trueup does not write its value; \
                     make the same change to key {key} yourself first, or turn rotation off",
                    self.name()
                );
                self.refuse(Some(&key), "under rotation", why);
            }
        }
    }

    fn discards_a_value(&self, slot: &Slot) -> bool {
        self.edits.iter().any(|(key, edit)| {
            let was_generated = matches!(slot.keys.get(key), Some(Origin::Generated(_)));
            edit.effect == Effect::Removed || was_generated && edit.effect == Effect::Declared
        })
    }

    /// It names the version, so that two writes to one key are told apart.
    fn difference(&self) -> Difference {
        let keys: Vec<&str> = self.edits.keys().map(String::as_str).collect();
        let state = |(key, edit): (&String, &Edit)| match (self.entries.contains_key(key), edit.effect) {
            (false, _) => "absent",
            (true, Effect::Removed) => "present",
            (true, _) => "different",
        };
        let states: Vec<&str> = self.edits.iter().map(state).collect();
        let version = self.live.and_then(Live::version_id).unwrap_or("none");
        let declared: Vec<&str> = self.edits.values().map(|edit| edit.shown).collect();
        let live = format!("{} in version {version}", states.join(", "));
        Difference::new(self.field(Some(&keys.join(","))), live, declared.join(", "))
    }

    fn report(self, findings: &mut Findings) {
        for key in &self.lost {
            findings.lost.push(format!("{}.{key}", self.path));
            findings.changes.push(Difference::new(self.field(Some(key)), "lost", "generated").reported(
                format!(
                    "no version of secret {} holds the generated value of {key} any more; \
                 put a value there, or deploy without the key and then with it to generate a new one",
                    self.name()
                ),
            ));
        }
        findings.changes.extend(self.refusals);
    }

    fn edit(&mut self, key: &str, effect: Effect, part: Option<Part>, shown: &'static str) {
        self.edits.insert(key.to_owned(), Edit { effect, part, shown });
    }

    fn refuse(&mut self, key: Option<&str>, state: &str, why: String) {
        self.refusals.push(Difference::new(self.field(key), state, "as declared").refused(why));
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
