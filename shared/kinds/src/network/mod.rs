//! Custom::Network.

use trueup_contract::erased::AnyKind;

pub(crate) fn kinds() -> Vec<AnyKind> {
    Vec::new()
}
