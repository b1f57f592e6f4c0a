//! Invoked by CloudFormation.

use serde_json::Value;
use trueup::{Environment, Error, optional_setting, serve};
use trueup_engine::cloudformation::AnswerPolicy;
use trueup_engine::functions::Intake;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let Environment { config, ports, bounds, .. } = Environment::load().await?;
    let region = config.region().ok_or("no region is set")?;
    let intake = Intake {
        ports,
        kinds: trueup_kinds::all(),
        bounds,
        answer_policy: AnswerPolicy::new(region.as_ref(), optional_setting("AWS_ENDPOINT_URL").as_deref()),
        verifies_requests: optional_setting("TRUEUP_VERIFY_REQUESTS").as_deref() != Some("false"),
    };
    serve(async |request, _| {
        intake.handle(&request).await?;
        Ok(Value::Null)
    })
    .await
}
