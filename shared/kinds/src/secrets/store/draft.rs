//! A secret's next content, before its passwords are made.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::password::{Entropy, Password};
use crate::secrets::{Entries, Hidden};

pub const MAX_VALUE_BYTES: usize = 65_536;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft(pub(super) BTreeMap<String, Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Known(Hidden<Value>),
    Generate(Password),
}

impl Part {
    pub fn text(text: &str) -> Self {
        Self::Known(Hidden(text.into()))
    }
}

impl Draft {
    pub fn complete(self, entropy: Entropy<'_>) -> Result<Entries, String> {
        let complete = |(key, part)| match part {
            Part::Known(value) => Ok((key, value)),
            Part::Generate(password) => Ok((key, Hidden(password.generate(entropy)?.into()))),
        };
        self.0.into_iter().map(complete).collect()
    }

    pub(super) fn check_size(&self) -> Result<(), String> {
        let member_bytes = |(key, part): (&String, &Part)| {
            let value_bytes = match part {
                Part::Known(Hidden(value)) => value.to_string().len(),
                Part::Generate(password) => password.longest_json_bytes() + "\"\"".len(),
            };
            json!(key).to_string().len() + value_bytes + ":,".len()
        };
        if 1 + self.0.iter().map(member_bytes).sum::<usize>() > MAX_VALUE_BYTES {
            return Err(format!(
                "can come to more than {MAX_VALUE_BYTES} bytes as JSON; split it between paths"
            ));
        }
        Ok(())
    }
}
