//! Tags: trueup's own, and how to bring a resource's in line.

use std::collections::BTreeMap;

use crate::{Change, Difference};

pub type Tags = BTreeMap<String, String>;

pub const PREFIX: &str = "trueup:";
pub const INSTALLATION: &str = "trueup:installation";
pub const RESOURCE: &str = "trueup:resource";
pub const INCARNATION: &str = "trueup:incarnation";
pub const ATTEMPT: &str = "trueup:attempt";
/// Those that say whose a resource is.
pub const IDENTIFYING: [&str; 3] = [INSTALLATION, RESOURCE, INCARNATION];

/// AWS allows 50. The rest are kept for trueup's own and for those that a kind adds.
pub const MAX_DECLARED: usize = 42;

/// The tags that a user could have declared: neither trueup's nor AWS's.
pub fn declarable(tags: &Tags) -> Tags {
    tags.iter()
        .filter(|(key, _)| !is_reserved(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

pub fn is_reserved(key: &str) -> bool {
    let key = key.to_lowercase();
    key.starts_with(PREFIX) || key.starts_with("aws:")
}

/// Says who holds a resource with these tags, for an error about a collision.
pub fn describe_owner(tags: &Tags) -> String {
    match (tags.get(RESOURCE), tags.get(INSTALLATION)) {
        (Some(resource), Some(installation)) => {
            format!("managed as {resource} by installation {installation}")
        }
        _ => "not managed by trueup".to_owned(),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TagEdit {
    Set(Tags),
    Remove(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TagChanges {
    pub set: Tags,
    pub remove: Vec<String>,
    live: Tags,
    edited: Vec<String>,
}

impl TagChanges {
    /// Tags that others added are left alone: only `former_keys` are ever removed.
    pub fn between(observed: &Tags, wanted: &Tags, former_keys: &[String]) -> Self {
        let mut set = wanted.clone();
        set.retain(|key, value| observed.get(key) != Some(value));
        let is_obsolete = |key: &&String| observed.contains_key(*key) && !wanted.contains_key(*key);
        Self {
            set,
            remove: former_keys.iter().filter(is_obsolete).cloned().collect(),
            live: observed.clone(),
            edited: Vec::new(),
        }
    }

    /// Gives these keys changes of their own, so that a deploy can write them and leave the others.
    pub fn apart_from(self, edited: &[String]) -> Self {
        Self { edited: edited.to_vec(), ..self }
    }

    /// Takes trueup's own tags off a resource that is being released.
    pub fn releasing(observed: &Tags) -> Self {
        let remove = observed.keys().filter(|key| key.starts_with(PREFIX)).cloned().collect();
        Self { remove, live: observed.clone(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    /// One change for the tags to set and one for those to remove, as each takes one call.
    pub fn into_changes<A>(self, field: &str, action: impl Fn(TagEdit) -> A) -> Vec<Change<A>> {
        let mut changes = Vec::new();
        for is_edited in [true, false] {
            let belongs = |key: &String| self.edited.contains(key) == is_edited;
            let mut set = self.set.clone();
            set.retain(|key, _| belongs(key));
            if !set.is_empty() {
                // No comparison of two declarations shows that a resource is being taken back.
                let is_edit = is_edited && set.keys().any(|key| key.starts_with(PREFIX));
                let change = self.difference(field, set.keys()).harmless(action(TagEdit::Set(set)));
                changes.push(Change { is_edit, ..change });
            }
            let remove: Vec<_> = self.remove.iter().filter(|key| belongs(key)).cloned().collect();
            if !remove.is_empty() {
                changes.push(self.difference(field, remove.iter()).harmless(action(TagEdit::Remove(remove))));
            }
        }
        changes
    }

    fn difference<'a>(&self, field: &str, keys: impl Iterator<Item = &'a String>) -> Difference {
        let keys: Vec<&str> = keys.map(String::as_str).collect();
        let values = |tags: &Tags| {
            keys.iter()
                .map(|key| tags.get(*key).map_or("absent", String::as_str))
                .collect::<Vec<_>>()
                .join(", ")
        };
        Difference::new(format!("{field}.{}", keys.join(",")), values(&self.live), values(&self.set))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(pairs: &[(&str, &str)]) -> Tags {
        pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    }

    #[test]
    fn only_keys_that_we_set_are_removed() {
        let observed = tags(&[("team", "old"), ("dropped", "x"), ("theirs", "y")]);
        let former = ["dropped".to_owned(), "team".to_owned(), "gone".to_owned()];
        let changes = TagChanges::between(&observed, &tags(&[("team", "new")]), &former);
        assert_eq!(changes.set, tags(&[("team", "new")]));
        assert_eq!(changes.remove, ["dropped"]);
        let shown: Vec<_> = changes
            .into_changes("Tags", |edit| edit)
            .iter()
            .map(|change| change.difference.to_string())
            .collect();
        assert_eq!(shown, ["Tags.team: old -> new", "Tags.dropped: x -> absent"]);
    }

    #[test]
    fn a_release_removes_only_our_own_tags() {
        let observed = tags(&[("team", "data"), (RESOURCE, "a/B")]);
        assert_eq!(TagChanges::releasing(&observed).remove, [RESOURCE]);
    }
}
