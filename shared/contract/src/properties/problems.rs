//! What is wrong with a declaration.

use std::fmt;

use crate::text::shorten;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Such as `Instances.TaskInstanceGroups[0].Name`; empty for the declaration as a whole.
    pub path: String,
    /// The reason, then the fix.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            f.write_str(&self.message)
        } else {
            write!(f, "{}: {}", self.path, self.message)
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn one(path: impl AsRef<str>, message: impl Into<String>) -> Self {
        let mut problems = Self::default();
        problems.add(path, message);
        problems
    }

    pub fn add(&mut self, path: impl AsRef<str>, message: impl Into<String>) {
        self.0.push(Problem { path: shorten(path.as_ref(), 512), message: message.into() });
    }

    /// Adds the error, if there is one, and hands back the value otherwise.
    pub fn check<T>(&mut self, path: impl AsRef<str>, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(path, message)).ok()
    }

    pub fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join(" | "))
    }
}

impl std::error::Error for Problems {}
