//! EC2, Auto Scaling and IAM calls on their way to moto.

use anyhow::Result;
use trueup_models::{Request, Response};

use super::Call;
use super::upstream::Upstream;

pub struct MotoNetwork;

impl MotoNetwork {
    pub fn new() -> Self {
        Self
    }

    pub async fn handle(&self, moto: &Upstream<'_>, _call: &Call, request: Request) -> Result<Response> {
        moto.send(&request).await
    }
}
