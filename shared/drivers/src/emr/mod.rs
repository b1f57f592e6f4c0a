//! EMR on EC2.

use trueup_contract::erased::AnyDriver;

use crate::Cloud;

pub(crate) fn drivers(_cloud: &Cloud) -> Vec<Box<dyn AnyDriver>> {
    Vec::new()
}
