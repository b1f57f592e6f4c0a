//! Azure's tags, whose names ignore case and which are written all at once.

use std::collections::BTreeMap;

use trueup_contract::properties::Problems;
use trueup_contract::tags::TagChanges;
use trueup_contract::{Subject, Tags};

use super::Spec;
use super::id::same;
use super::needs::{Edit, Need, Target};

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

pub fn needs(subject: &Subject<'_>, spec: &Spec, live: &Tags) -> Vec<Need> {
    let wanted = wanted(subject, spec);
    let respell = |key: &String| {
        wanted.keys().chain(subject.former_tag_keys).find(|ours| same(ours, key)).unwrap_or(key).clone()
    };
    let live: Tags = live.iter().map(|(key, value)| (respell(key), value.clone())).collect();
    rewrite(&live, TagChanges::between(&live, &wanted, subject.former_tag_keys))
}

pub fn rewrite(live: &Tags, changes: TagChanges) -> Vec<Need> {
    let mut tags = live.clone();
    tags.retain(|key, _| !changes.remove.contains(key));
    tags.extend(changes.set.clone());
    let edit = Edit::from([("tags", serde_json::json!(tags))]);
    let differences = changes.into_changes("Tags", drop).into_iter().map(|change| change.difference);
    differences.map(|difference| Need::harmless(difference, Target::Tags, edit.clone())).collect()
}
