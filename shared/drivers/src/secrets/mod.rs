//! Secret stores and references.

mod reader;

use trueup_contract::erased::AnyDriver;

pub use reader::Reader;

use crate::Cloud;

pub(crate) fn drivers(_cloud: &Cloud) -> Vec<Box<dyn AnyDriver>> {
    Vec::new()
}
