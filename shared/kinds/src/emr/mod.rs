//! EMR on EC2.

use trueup_contract::erased::AnyKind;

pub(crate) fn kinds() -> Vec<AnyKind> {
    Vec::new()
}

/// Says where an EventBridge event goes: nowhere if it is of no interest, or why it is malformed.
pub fn route(
    _source: &str,
    _detail_type: &str,
    _detail: &serde_json::Value,
) -> Result<Option<trueup_contract::Route>, String> {
    Ok(None)
}
