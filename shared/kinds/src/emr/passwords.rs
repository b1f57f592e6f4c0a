//! Finds the properties that may be passwords, however deep they lie.

use serde::Deserialize;
use serde_json::Value;

use crate::secrets::SecretText;

const TELLING_WORDS: [&str; 6] = ["passw", "secret", "token", "credential", "key", "url"];

pub struct Password {
    /// As users write it.
    pub path: String,
    /// As `Value::pointer` takes it.
    pub pointer: String,
    pub text: SecretText,
    name: String,
}

impl Password {
    /// The written value, if its name suggests that it is or contains a secret. Blanking every
    /// configuration value, `true` and `1` among them, would make errors unreadable.
    pub fn telling_literal(&self) -> Option<&str> {
        let is_telling = TELLING_WORDS.iter().any(|word| self.name.contains(word));
        self.text.literal().filter(|text| is_telling && !matches!(*text, "" | "true" | "false"))
    }
}

/// Kerberos passwords, and every value in `ConfigurationProperties`.
pub fn passwords(properties: &Value) -> Vec<Password> {
    let mut found = Vec::new();
    search(properties, "", "", "", &mut found);
    found
}

fn search(value: &Value, parent: &str, path: &str, pointer: &str, found: &mut Vec<Password>) {
    if let Value::Array(items) = value {
        for (index, item) in items.iter().enumerate() {
            search(item, parent, &format!("{path}[{index}]"), &format!("{pointer}/{index}"), found);
        }
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        if parent == "ConfigurationProperties"
            || (parent == "KerberosAttributes" && name.ends_with("Password"))
        {
            let text = SecretText::deserialize(member).ok();
            found.extend(text.map(|text| Password { path, pointer, text, name: name.to_lowercase() }));
        } else if name != "AdditionalInfo" {
            search(member, name, &path, &pointer, found);
        }
    }
}
