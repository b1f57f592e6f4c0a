//! A checked declaration, and the properties that every type has.

use std::fmt;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::properties::{self, Field, Problems, Shape};
use crate::{Bounds, Kind, Tags, fingerprint, tags};

/// A record holds a handful of declarations at once, and DynamoDB allows it 400 KB.
pub const MAX_DECLARATION_BYTES: usize = 48 * 1024;

/// CloudFormation's own properties, which say nothing about the resource.
const TRANSPORT_PROPERTIES: [&str; 2] = ["ServiceToken", "ServiceTimeout"];

/// How a type treats the properties that every type has.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    pub type_name: &'static str,
    /// Whether it owns a cloud resource. If not, it writes no tags and claims no cloud id.
    pub owns_resource: bool,
    /// Which of the common properties it takes.
    pub common: &'static [&'static str],
    pub on_missing: OnMissing,
    pub replacement: Replacement,
    /// Whether it has attributes that are fetched when answering and marked `NoEcho`.
    pub confidential: bool,
    /// Outputs that move in normal use, so that a change is no news.
    pub volatile_outputs: &'static [&'static str],
    /// Whether it goes on serving until its successor is ready, which then takes over from it.
    pub hands_over: bool,
    /// Whether a deploy that trouble has stopped, and that no stack will undo, goes on once that has passed.
    pub resumes_edits: bool,
    /// Whether a recreation takes over a part of what went missing, and so has that to remove from the start.
    pub inherits_parts: bool,
}

impl Profile {
    /// A type that owns its resource, and is neither recreated nor replaced unless asked.
    pub const fn owner(type_name: &'static str) -> Self {
        Self {
            type_name,
            owns_resource: true,
            common: &[
                "DriftPolicy",
                "DriftInterval",
                "OnMissing",
                "Replacement",
                "Adopt",
                "OnDelete",
                "WaitFor",
                "Tags",
            ],
            on_missing: OnMissing::Report,
            replacement: Replacement::Refuse,
            confidential: false,
            volatile_outputs: &[],
            hands_over: false,
            resumes_edits: false,
            inherits_parts: false,
        }
    }

    /// A type that acts on or reads a resource that something else owns.
    pub const fn guest(type_name: &'static str, common: &'static [&'static str]) -> Self {
        Self { owns_resource: false, common, replacement: Replacement::Allow, ..Self::owner(type_name) }
    }

    pub fn common_fields(&self) -> Vec<Field> {
        let on_missing = if self.on_missing == OnMissing::Recreate { "Recreate" } else { "Report" };
        let replacement = if self.replacement == Replacement::Allow { "Allow" } else { "Refuse" };
        let mut fields = vec![
            Field::new("DriftPolicy", Shape::Choice(&["Correct", "Report", "Ignore"]))
                .default("Correct")
                .about("What to do about drift. It never holds back scaling."),
            Field::new("DriftInterval", Shape::duration(60, 7 * 24 * 3600))
                .default("5m")
                .about("How often to check for drift, if the API quota allows."),
            Field::new("OnMissing", Shape::Choice(&["Recreate", "Report"]))
                .default(on_missing)
                .about("What to do when the resource as a whole is gone."),
            Field::new("Replacement", Shape::Choice(&["Allow", "Refuse"]))
                .default(replacement)
                .about("Whether an update may replace the resource."),
            Field::new("Adopt", Shape::text(1, 1024))
                .about("The cloud id of an existing resource to take over."),
            Field::new("OnDelete", Shape::Choice(&["Delete", "Retain"]))
                .about("What a Delete does. The default is Retain if adopted, else Delete."),
            Field::new("WaitFor", Shape::Choice(&["Ready", "Accepted"]))
                .default("Ready")
                .about("Accepted answers CloudFormation once ids exist, and carries on behind."),
            Field::new("Tags", Shape::Tags).about("Merged over the stack's own tags."),
        ];
        fields.retain(|field| self.common.contains(&field.name));
        fields
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DriftPolicy {
    Correct,
    Report,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnMissing {
    Recreate,
    Report,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Replacement {
    Allow,
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnDelete {
    Delete,
    Retain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitFor {
    Ready,
    Accepted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Policies {
    pub drift_policy: DriftPolicy,
    #[serde(with = "properties::seconds")]
    pub drift_interval: SignedDuration,
    pub on_missing: OnMissing,
    pub replacement: Replacement,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_delete: Option<OnDelete>,
    pub wait_for: WaitFor,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declaration {
    pub type_name: String,
    /// The same for two declarations that differ only in spelling.
    pub fingerprint: String,
    pub policies: Policies,
    /// The user's tags over the stack's.
    pub tags: Tags,
    pub spec: Value,
    /// The passwords, encrypted, while `spec` has masks in their places.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encrypted: Option<String>,
}

/// A spec may hold passwords.
impl fmt::Debug for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.type_name, self.fingerprint)
    }
}

pub(crate) fn fields<K: Kind>() -> Vec<Field> {
    K::fields().into_iter().chain(K::PROFILE.common_fields()).collect()
}

impl Declaration {
    /// Whether the two differ only in their policies.
    pub fn wants_same(&self, other: &Self) -> bool {
        (&self.spec, &self.tags, &self.encrypted) == (&other.spec, &other.tags, &other.encrypted)
    }

    /// Reads a resource's properties, reporting every problem that it can see.
    pub fn read<K: Kind>(properties: &Value, stack_tags: &Tags, bounds: &Bounds) -> Result<Self, Problems> {
        let mut properties = properties.clone();
        if let Some(object) = properties.as_object_mut() {
            object.retain(|name, _| !TRANSPORT_PROPERTIES.contains(&name.as_str()));
        }
        refuse_oversized(&properties)?;
        let fields = fields::<K>();
        let mut own = properties::normalise(&fields, &properties)?;
        let fingerprint = fingerprint::of(K::PROFILE.type_name, &fields, &own);

        let mut common = default_policies(&K::PROFILE)?;
        common.extend(K::PROFILE.common.iter().filter_map(|name| own.remove_entry(*name)));
        let mut tags = if K::PROFILE.owns_resource { tags::declarable(stack_tags) } else { Tags::new() };
        if let Some(declared) = common.remove("Tags") {
            tags.extend(typed::<Tags>(declared)?);
        }
        let spec: K::Spec = typed(Value::Object(own))?;

        let mut problems = Problems::default();
        if tags.len() > tags::MAX_DECLARED {
            let (count, most) = (tags.len(), tags::MAX_DECLARED);
            problems
                .add("Tags", format!("there are {count} with the stack's own; at most {most} are allowed"));
        }
        K::check(&spec, &tags, bounds, &mut problems);
        problems.into_result()?;
        Ok(Self {
            type_name: K::PROFILE.type_name.to_owned(),
            fingerprint,
            policies: typed(Value::Object(common))?,
            tags,
            spec: serde_json::to_value(spec).map_err(|error| Problems::one("", error.to_string()))?,
            encrypted: None,
        })
    }
}

fn refuse_oversized(properties: &Value) -> Result<(), Problems> {
    let size = |value: &Value| value.to_string().len();
    let bytes = size(properties);
    if bytes <= MAX_DECLARATION_BYTES {
        return Ok(());
    }
    let largest =
        properties.as_object().and_then(|object| object.iter().max_by_key(|(_, value)| size(value)));
    Err(Problems::one(
        largest.map_or("", |(name, _)| name),
        format!("makes the declaration {bytes} bytes as JSON; shorten it to {MAX_DECLARATION_BYTES} in all"),
    ))
}

/// A type that does not take a common property behaves as if it were left out.
fn default_policies(profile: &Profile) -> Result<Map<String, Value>, Problems> {
    let every_field = Profile { common: Profile::owner("").common, ..*profile }.common_fields();
    properties::normalise(&every_field, &Value::Null)
}

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, Problems> {
    serde_json::from_value(value).map_err(|error| Problems::one("", error.to_string()))
}
