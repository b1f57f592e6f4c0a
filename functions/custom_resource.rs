//! Invoked by CloudFormation.

use serde_json::Value;
use trueup::{Environment, Error, optional_setting, serve};
use trueup_engine::cloudformation::AnswerPolicy;
use trueup_engine::functions::Intake;
use trueup_engine::installation::Steward;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let Environment { installation, config, ports, bounds } = Environment::load().await?;
    let region = config.region().ok_or("no region is set")?;
    let answer_policy = AnswerPolicy::new(region.as_ref(), optional_setting("AWS_ENDPOINT_URL").as_deref());
    let steward = Steward { ports: ports.clone(), installation, answer_policy: answer_policy.clone() };
    let intake = Intake {
        ports,
        kinds: trueup_kinds::all(),
        bounds,
        answer_policy,
        verifies_requests: optional_setting("TRUEUP_VERIFY_REQUESTS").as_deref() != Some("false"),
    };
    serve(async |request, _| {
        match steward.handle(&request).await {
            Some(answered) => answered?,
            None => intake.handle(&request).await?,
        }
        Ok(Value::Null)
    })
    .await
}
