//! Kubernetes versions.

use std::cmp::Ordering;

/// `1.36` stands for any of its patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    major: u32,
    minor: u32,
    patch: Option<u32>,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers: Vec<u32> = text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        match numbers[..] {
            [major, minor] => Some(Self { major, minor, patch: None }),
            [major, minor, patch] => Some(Self { major, minor, patch: Some(patch) }),
            _ => None,
        }
    }

    pub fn check(text: &str) -> Result<(), String> {
        match Self::parse(text) {
            None => Err("must be major.minor or major.minor.patch, such as \"1.36\"".to_owned()),
            Some(Self { minor: ..10, patch: None, .. }) => {
                Err(format!("is {text}; put it in quotes, since YAML reads {text}0 as {text}"))
            }
            Some(_) => Ok(()),
        }
    }

    /// How a running version stands to a declared one.
    pub fn against(self, declared: Self) -> Ordering {
        let patches = self.patch.zip(declared.patch).map_or(Ordering::Equal, |(own, other)| own.cmp(&other));
        (self.major, self.minor).cmp(&(declared.major, declared.minor)).then(patches)
    }

    pub fn next_minor(self) -> Self {
        Self { minor: self.minor.saturating_add(1), patch: None, ..self }
    }

    pub fn minor_text(self) -> String {
        format!("{}.{}", self.major, self.minor)
    }
}
