//! One secret and its versions.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::wire::{Tags, tag_list};
use crate::{ACCOUNT, LiveResource, REGION};

/// The model cannot know which values were generated, so it takes those this long to be.
const SHORTEST_GENERATED: usize = 24;

#[derive(Clone, PartialEq, Eq)]
pub enum Payload {
    Text(Arc<str>),
    Base64(Arc<str>),
}

#[derive(Clone)]
pub struct Version {
    pub id: String,
    pub payload: Payload,
    pub created_at: Timestamp,
    /// The secret's tags when this was written.
    pub tags: Tags,
}

impl Version {
    pub fn text(&self) -> Option<&str> {
        match &self.payload {
            Payload::Text(text) => Some(text),
            Payload::Base64(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Deletion {
    pub asked_at: Timestamp,
    pub purge_at: Timestamp,
    pub recoverable: bool,
}

#[derive(Clone)]
pub struct Secret {
    pub name: String,
    pub arn: String,
    pub description: Option<String>,
    pub kms_key_id: Option<String>,
    pub tags: Tags,
    /// Oldest first. The last is `AWSCURRENT` and the one before it `AWSPREVIOUS`.
    pub versions: Vec<Version>,
    pub deletion: Option<Deletion>,
    created_at: Timestamp,
}

impl Secret {
    pub fn new(name: &str, suffix: &str, now: Timestamp) -> Self {
        Self {
            name: name.to_owned(),
            arn: format!("arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:{name}-{suffix}"),
            description: None,
            kms_key_id: None,
            tags: Tags::new(),
            versions: Vec::new(),
            deletion: None,
            created_at: now,
        }
    }

    pub fn add_version(&mut self, id: String, payload: Payload, now: Timestamp) {
        self.versions.push(Version { id, payload, created_at: now, tags: self.tags.clone() });
    }

    pub fn delete(&mut self, now: Timestamp, wait: SignedDuration, recoverable: bool) {
        self.deletion = Some(Deletion { asked_at: now, purge_at: now + wait, recoverable });
    }

    pub fn version(&self, id: &str) -> Option<&Version> {
        self.versions.iter().find(|version| version.id == id)
    }

    pub fn staged(&self) -> impl Iterator<Item = (&'static str, &Version)> {
        ["AWSCURRENT", "AWSPREVIOUS"].into_iter().zip(self.versions.iter().rev())
    }

    pub fn identified(&self) -> Value {
        json!({"ARN": self.arn, "Name": self.name})
    }

    /// `versions_member` is the name under which the call lists the staged versions.
    pub fn described(&self, versions_member: &str) -> Value {
        let stages: Map<_, _> =
            self.staged().map(|(stage, version)| (version.id.clone(), json!([stage]))).collect();
        json!({
            "ARN": self.arn,
            "Name": self.name,
            "Description": self.description,
            "KmsKeyId": self.kms_key_id,
            "Tags": tag_list(&self.tags),
            "CreatedDate": self.created_at.as_second(),
            "DeletedDate": self.deletion.map(|deletion| deletion.asked_at.as_second()),
            versions_member: stages,
        })
    }

    pub fn as_live(&self) -> Option<LiveResource> {
        let mask = |text: &str| if text.len() < SHORTEST_GENERATED { json!(text) } else { json!("(long)") };
        let text = self.versions.last().and_then(Version::text).unwrap_or_default();
        let value = match serde_json::from_str(text) {
            Ok(Value::Object(entries)) => {
                let masked = |value: Value| value.as_str().map(mask).unwrap_or(value);
                Value::Object(entries.into_iter().map(|(key, value)| (key, masked(value))).collect())
            }
            _ => mask(text),
        };
        self.deletion.is_none().then(|| LiveResource {
            id: self.arn.clone(),
            what: "secret",
            tags: self.tags.clone(),
            shape: json!({"Name": self.name, "KmsKeyId": self.kms_key_id, "Value": value}),
        })
    }
}
