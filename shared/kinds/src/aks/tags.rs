//! Azure's tags, whose names ignore case and which are written all at once.

use std::collections::BTreeMap;

use trueup_contract::properties::Problems;
use trueup_contract::tags::TagChanges;
use trueup_contract::{Change, Subject, Tags};

use super::Spec;
use super::amendment::{Edit, Target};
use super::id::same;
use super::needs::Need;

const FORBIDDEN: [char; 7] = ['<', '>', '%', '&', '\\', '?', '/'];

pub fn check(tags: &Tags, problems: &mut Problems) {
    let mut spellings = BTreeMap::new();
    for key in tags.keys() {
        let path = format!("Tags.{key}");
        if let Some(stray) = key.chars().find(|c| FORBIDDEN.contains(c) || c.is_control()) {
            problems.add(
                &path,
                format!("Azure allows no {stray:?} in a tag's name; rename it, here or on the stack"),
            );
        }
        if let Some(other) = spellings.insert(key.to_lowercase(), key) {
            problems
                .add(&path, format!("is the same tag to Azure as {other}; keep one, or spell them alike"));
        }
    }
}

/// The declared tags and trueup's own, with `Name` unless that is declared.
pub fn wanted(subject: &Subject<'_>, spec: &Spec) -> Tags {
    let mut tags = subject.wanted_tags();
    if !tags.keys().any(|key| same(key, "Name")) {
        tags.insert("Name".to_owned(), spec.name.clone());
    }
    tags
}

pub fn needs(subject: &Subject<'_>, spec: &Spec, live: &Tags, is_update: bool) -> Vec<Need> {
    let wanted = wanted(subject, spec);
    let respell = |key: &String| {
        wanted.keys().chain(subject.former_tag_keys).find(|ours| same(ours, key)).unwrap_or(key).clone()
    };
    let live: Tags = live.iter().map(|(key, value)| (respell(key), value.clone())).collect();
    let mut needs = rewrite(subject.tag_changes_towards(&live, &wanted));
    for need in &mut needs {
        need.is_drift = is_update && !need.edits_a_tag_of(subject.edited_tag_keys);
    }
    needs
}

pub fn rewrite(changes: TagChanges) -> Vec<Need> {
    let need = |change: Change<Edit>| {
        let edits = Vec::from_iter(change.action().cloned());
        let mut need = Need::harmless(change.difference, Target::Tags, edits);
        need.is_edit = change.is_edit;
        need
    };
    changes.into_changes("Tags", Edit::Tags).into_iter().map(need).collect()
}
