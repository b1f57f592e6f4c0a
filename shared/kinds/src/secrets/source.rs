//! Properties whose value is kept in Secrets Manager.

use std::fmt;

use serde::{Deserialize, Serialize};
use trueup_contract::Bounds;
use trueup_contract::properties::{Field, Shape, TextRule};

use super::Content;

pub(super) const MAX_KEY_LENGTH: usize = 256;

/// What a secret's name may hold besides letters and digits.
const NAME_PUNCTUATION: &str = "/_+=.@-";

pub fn secret_name(store: &str, path: &str) -> String {
    format!("{store}/{path}")
}

/// Checks a store or a path.
pub(super) fn name_part(part: &str) -> Result<(), String> {
    if part.split('/').skip(1).any(str::is_empty) {
        return Err("cannot end with a slash or have two in a row".to_owned());
    }
    TextRule::letters_digits_and(NAME_PUNCTUATION, part)
}

/// A password: written out, or `{From: {SecretId, Key}}`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SecretText {
    Literal(String),
    From {
        #[serde(rename = "From")]
        from: SecretSource,
    },
}

impl SecretText {
    /// Text of up to `max` characters, which may be empty, or a source.
    pub fn shape(max: usize) -> Shape {
        Shape::TextOr(TextRule::sized(0, max), vec![SecretSource::field().required()])
    }

    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            Self::From { .. } => None,
        }
    }

    pub fn source(&self) -> Option<&SecretSource> {
        match self {
            Self::Literal(_) => None,
            Self::From { from } => Some(from),
        }
    }
}

impl fmt::Debug for SecretText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(_) => f.write_str("****"),
            Self::From { from } => from.fmt(f),
        }
    }
}

/// Where a value is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SecretSource {
    /// A name or an ARN.
    pub secret_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl SecretSource {
    pub(super) fn field() -> Field {
        let fields = vec![
            Field::new("SecretId", Shape::Text(TextRule::checked(1, 2048, secret_id)))
                .required()
                .about("The secret's name or ARN."),
            Field::new("Key", Shape::text(1, MAX_KEY_LENGTH))
                .about("A key of its JSON object. If absent, the secret's whole text is taken."),
        ];
        Field::new("From", Shape::Object(fields)).about("Takes the value from a secret in Secrets Manager.")
    }

    pub fn check(&self, bounds: &Bounds) -> Result<(), String> {
        bounds.allow_secret(&self.secret_id)
    }

    /// The value that this stands for, given the secret's content.
    pub fn select(&self, content: &Content) -> Result<String, String> {
        match &self.key {
            Some(key) => content.select(&self.secret_id, Some(key)),
            None => content.text(&self.secret_id).map(str::to_owned),
        }
    }
}

fn secret_id(id: &str) -> Result<(), String> {
    // Secrets that another service manages have names such as rds!db-1.
    let colon = if id.starts_with("arn:") { ":" } else { "" };
    TextRule::letters_digits_and(&format!("{NAME_PUNCTUATION}!{colon}"), id)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use trueup_contract::properties::normalise;

    use super::*;

    fn read(password: Value) -> Result<SecretText, String> {
        let fields = [Field::new("Password", SecretText::shape(64))];
        let normal = normalise(&fields, &json!({"Password": password})).map_err(|error| error.to_string())?;
        Ok(serde_json::from_value(normal["Password"].clone()).unwrap())
    }

    #[test]
    fn a_literal_is_kept_but_not_shown() {
        let literal = read(json!("hunter2")).unwrap();
        assert_eq!((literal.literal(), format!("{literal:?}").as_str()), (Some("hunter2"), "****"));
    }

    #[test]
    fn a_source_is_stored_as_it_was_written() {
        let written = json!({"From": {"SecretId": "rds!db-1", "Key": "password"}});
        assert_eq!(json!(read(written.clone()).unwrap()), written);
    }

    #[test]
    fn a_source_needs_a_valid_secret_id() {
        assert!(read(json!({"From": {"Key": "a"}})).unwrap_err().contains("From.SecretId: is required"));
        assert!(read(json!({"From": {"SecretId": "a b"}})).unwrap_err().contains("cannot contain ' '"));
    }
}
