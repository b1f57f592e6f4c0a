//! Changes to one of Azure's documents, which is written whole: all else goes back as it was read.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use trueup_contract::tags::TagEdit;

use super::id::same;
use super::spec::Taint;
use super::{Pool, Request, Verb};

/// One value of a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// A member, by its dotted path.
    Set(&'static str, Value),
    Tags(TagEdit),
    /// `None` removes it.
    Label(String, Option<String>),
    /// By its slot. `None` removes it.
    Taint(String, Option<Taint>),
    MinNodes(u64),
    MaxNodes(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Amendment {
    pub(super) cluster_id: String,
    pub(super) target: Target,
    /// The cluster's document or the pool's properties, or null for a new pool.
    pub(super) current: Arc<Value>,
    pub(super) edits: Vec<Edit>,
    pub(super) goal: String,
}

impl Amendment {
    pub fn request(&self) -> Request {
        let current = Value::clone(&self.current);
        let edited = |document| self.edits.iter().fold(document, |document, edit| edit.apply(document));
        let verb = match self.target {
            Target::Tags => Verb::Tag(edited(json!({"tags": current["tags"]}))),
            Target::Cluster | Target::ControlPlane => Verb::Update(edited(writable_cluster(current))),
            Target::NewPool(_) => Verb::Create(edited(Value::Null)),
            Target::Pool(_) | Target::PoolUpgrade(_) => {
                Verb::Update(json!({"properties": self.bounded(edited(writable_pool(current)))}))
            }
            Target::OldPool(_) => Verb::Delete,
        };
        let (cluster_id, pool) = (self.cluster_id.clone(), self.target.pool().map(str::to_owned));
        Request { cluster_id, pool, verb, etag: self.etag().map(str::to_owned), goal: self.goal.clone() }
    }

    pub(super) fn etag(&self) -> Option<&str> {
        self.current["eTag"].as_str()
    }

    /// The count is the autoscaler's, so it goes back as it is unless the new bounds exclude it.
    fn bounded(&self, mut properties: Value) -> Value {
        let min =
            self.edits.iter().find_map(|edit| if let Edit::MinNodes(min) = edit { Some(*min) } else { None });
        let max =
            self.edits.iter().find_map(|edit| if let Edit::MaxNodes(max) = edit { Some(*max) } else { None });
        let live = Pool { name: String::new(), properties: properties.clone() };
        let (live_min, live_max) = live.bounds();
        // The other bound gives way only as far as it must.
        let (min, max) = match (min, max) {
            (None, None) => return properties,
            (Some(min), None) => (min, live_max.max(min)),
            (None, Some(max)) => (live_min.min(max), max),
            (Some(min), Some(max)) => (min, max),
        };
        let count = live.count().min(max).max(min);
        for (name, value) in [
            ("enableAutoScaling", json!(true)),
            ("minCount", json!(min)),
            ("maxCount", json!(max)),
            ("count", json!(count)),
        ] {
            properties = with(properties, name, value);
        }
        properties
    }
}

impl Edit {
    fn apply(&self, document: Value) -> Value {
        let members = |name: &str| document[name].as_object().cloned().unwrap_or_default();
        let (path, value) = match self {
            Self::Set(path, value) => (*path, value.clone()),
            Self::Tags(edit) => {
                let mut tags = members("tags");
                match edit {
                    TagEdit::Remove(keys) => tags.retain(|live, _| !keys.iter().any(|key| same(key, live))),
                    TagEdit::Set(set) => {
                        tags.retain(|live, _| !set.keys().any(|key| same(key, live)));
                        tags.extend(set.iter().map(|(key, value)| (key.clone(), json!(value))));
                    }
                }
                ("tags", tags.into())
            }
            Self::Label(key, value) => {
                let mut labels = members("nodeLabels");
                labels.remove(key);
                labels.extend(value.iter().map(|value| (key.clone(), json!(value))));
                ("nodeLabels", labels.into())
            }
            Self::Taint(slot, taint) => {
                let is_kept = |text: &&Value| {
                    text.as_str().and_then(Taint::parse).is_none_or(|live| live.slot() != *slot)
                };
                let kept = document["nodeTaints"].as_array().into_iter().flatten().filter(is_kept).cloned();
                ("nodeTaints", taint.iter().map(|taint| json!(taint.to_string())).chain(kept).collect())
            }
            // They depend on each other, and are settled last.
            Self::MinNodes(_) | Self::MaxNodes(_) => return document,
        };
        with(document, path, value)
    }
}

/// Resource Manager ignores read-only members, except that an identity's must be left out.
fn writable_cluster(mut cluster: Value) -> Value {
    let identities = cluster.pointer_mut("/identity/userAssignedIdentities").and_then(Value::as_object_mut);
    identities.into_iter().flat_map(Map::values_mut).for_each(|identity| *identity = json!({}));
    let pools = cluster.pointer_mut("/properties/agentPoolProfiles").and_then(Value::as_array_mut);
    pools.into_iter().flatten().for_each(|pool| *pool = writable_pool(pool.take()));
    cluster
}

/// Naming a node image asks for a rollback to it.
fn writable_pool(properties: Value) -> Value {
    with(properties, "nodeImageVersion", Value::Null)
}

/// Null removes the member.
fn with(document: Value, path: &str, value: Value) -> Value {
    let mut members = if let Value::Object(members) = document { members } else { Map::new() };
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let spelling = members.keys().find(|key| key.eq_ignore_ascii_case(name)).cloned();
    let earlier = spelling.and_then(|key| members.remove(&key)).unwrap_or_default();
    let value = match rest {
        Some(rest) => with(earlier, rest, value),
        None => value,
    };
    if !value.is_null() {
        members.insert(name.to_owned(), value);
    }
    Value::Object(members)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Tags,
    Cluster,
    /// The cluster again: an upgrade is not mixed with other changes.
    ControlPlane,
    NewPool(String),
    Pool(String),
    PoolUpgrade(String),
    OldPool(String),
}

impl Target {
    pub fn pool(&self) -> Option<&str> {
        match self {
            Self::Tags | Self::Cluster | Self::ControlPlane => None,
            Self::NewPool(name) | Self::Pool(name) | Self::PoolUpgrade(name) | Self::OldPool(name) => {
                Some(name)
            }
        }
    }
}
