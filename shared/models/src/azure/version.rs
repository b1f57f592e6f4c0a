//! The Kubernetes versions on offer.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::wire::Refusal;

pub const DEFAULT: &str = "1.36";
const MINORS: RangeInclusive<u32> = 34..=38;
const LATEST_PATCH: u32 = 4;

/// A minor and a patch number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32, u32);

impl Version {
    pub fn of(text: &Value) -> Result<Self, Refusal> {
        let numbers: Option<Vec<u32>> =
            text.as_str().unwrap_or("").split('.').map(|n| n.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[1, minor]) if MINORS.contains(&minor) => Ok(Self(minor, LATEST_PATCH)),
            Some(&[1, minor, patch]) if MINORS.contains(&minor) && patch <= LATEST_PATCH => {
                Ok(Self(minor, patch))
            }
            _ => Err(Refusal::invalid("K8sVersionNotSupported", format!("Version {text} is not supported."))),
        }
    }

    /// What runs after a request for `asked`. Naming the running minor again upgrades nothing.
    pub fn after(running: Option<&Value>, asked: &Value) -> Result<Self, Refusal> {
        let wanted = Self::of(asked)?;
        let Some(running) = running.map(Self::of).transpose()? else { return Ok(wanted) };
        if *asked == format!("1.{}", running.0) {
            return Ok(running);
        }
        if wanted < running || wanted.0 > running.0 + 1 {
            let message = format!("Upgrading from {} to {asked} is not allowed.", running.text());
            return Err(Refusal::invalid("OperationNotAllowed", message));
        }
        Ok(wanted)
    }

    pub fn text(self) -> Value {
        format!("1.{}.{}", self.0, self.1).into()
    }
}
