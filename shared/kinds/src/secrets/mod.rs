//! Secret stores and references, and the properties of other types that read a secret.

mod content;
mod source;

use trueup_contract::erased::AnyKind;

pub use content::{Content, Entries, Hidden};
pub use source::{SecretSource, SecretText, secret_name};

pub(crate) fn kinds() -> Vec<AnyKind> {
    Vec::new()
}
