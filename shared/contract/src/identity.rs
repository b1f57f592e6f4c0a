//! How an incarnation is recognised in the cloud.

use crate::tags::{self, Tags};
use crate::text::{digest, shorten_uniquely};

const MAX_TAG_VALUE_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub installation: String,
    pub stack_name: String,
    pub logical_id: String,
    /// Hexadecimal, and different for every incarnation there has ever been.
    pub incarnation: String,
}

impl Identity {
    /// `stack/LogicalId`, cut to fit a tag.
    pub fn resource(&self) -> String {
        shorten_uniquely(&format!("{}/{}", self.stack_name, self.logical_id), MAX_TAG_VALUE_BYTES)
    }

    pub fn tags(&self) -> Tags {
        Tags::from([
            (tags::INSTALLATION.to_owned(), self.installation.clone()),
            (tags::RESOURCE.to_owned(), self.resource()),
            (tags::INCARNATION.to_owned(), self.incarnation.clone()),
        ])
    }

    /// Whether the tags are this very incarnation's.
    pub fn owns(&self, tags: &Tags) -> bool {
        tags.get(tags::INCARNATION) == Some(&self.incarnation) && self.is_kin(tags)
    }

    /// Whether the tags are those of any incarnation under this stack name and logical id.
    pub fn is_kin(&self, tags: &Tags) -> bool {
        tags.get(tags::INSTALLATION) == Some(&self.installation)
            && tags.get(tags::RESOURCE) == Some(&self.resource())
    }

    /// `stack-LogicalId-hash` in at most `max_bytes`, the same at every step of this incarnation.
    pub fn generated_name(&self, max_bytes: usize) -> String {
        const HASH_LENGTH: usize = 8;
        let room = max_bytes.saturating_sub(HASH_LENGTH + 2);
        let logical_room = room.saturating_sub(self.stack_name.len()).max(room / 2);
        let logical: String = self.logical_id.chars().take(logical_room).collect();
        let stack: String = self.stack_name.chars().take(room.saturating_sub(logical.len())).collect();
        format!("{stack}-{logical}-{}", digest(&[&self.incarnation], HASH_LENGTH))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(stack_name: &str, logical_id: &str, incarnation: &str) -> Identity {
        Identity {
            installation: "trueup".into(),
            stack_name: stack_name.into(),
            logical_id: logical_id.into(),
            incarnation: incarnation.into(),
        }
    }

    #[test]
    fn a_generated_name_fits_and_keeps_some_of_both_names() {
        let name = identity(&"s".repeat(128), &"L".repeat(255), "a1").generated_name(64);
        assert_eq!(name.len(), 64);
        assert!(name.starts_with("sss") && name.contains("-LLL"), "{name}");
        assert!(identity("data", "Spark", "a1").generated_name(64).starts_with("data-Spark-"));
    }

    #[test]
    fn a_successor_is_kin_but_does_not_own_its_predecessor() {
        let (first, second) = (identity("data", "Spark", "a1"), identity("data", "Spark", "b2"));
        assert!(first.owns(&first.tags()));
        assert!(second.is_kin(&first.tags()));
        assert!(!second.owns(&first.tags()));
        assert_ne!(first.generated_name(64), second.generated_name(64));
    }
}
