//! Everything outside the process that a driver depends on.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use aws_smithy_types::retry::RetryConfig;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use trueup_contract::Bounds;

use crate::AzureOperator;

/// Fills a buffer with bytes that are fit for passwords.
pub type Entropy = Arc<dyn Fn(&mut [u8]) -> Result<(), String> + Send + Sync>;

/// A client that is built when first used, so that a cold start pays only for the kind at hand.
pub(crate) type Lazy<Client> = LazyLock<Client, Box<dyn FnOnce() -> Client + Send + Sync>>;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AzureEndpoints {
    pub management: String,
    pub login: String,
}

impl Default for AzureEndpoints {
    fn default() -> Self {
        Self {
            management: "https://management.azure.com".into(),
            login: "https://login.microsoftonline.com".into(),
        }
    }
}

/// Drivers take their HTTP client, clock and timers from `aws`, also for Azure, so that the
/// simulation can stand in for all of them.
#[derive(Clone)]
pub struct Cloud {
    pub aws: SdkConfig,
    pub azure: AzureEndpoints,
    /// Empty in the functions. The command sets it to [`AzureOperator::from_env`].
    pub azure_operator: AzureOperator,
    pub bounds: Bounds,
    pub entropy: Entropy,
    /// The ARN of the permissions boundary for the roles of fck-nat instances.
    pub nat_boundary: Option<String>,
}

impl Cloud {
    /// Turns the SDK's retries off: it cannot know which calls are safe to repeat, and the engine can.
    pub fn new(aws: &SdkConfig, azure: AzureEndpoints, bounds: Bounds, entropy: Entropy) -> Self {
        let aws = aws
            .to_builder()
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(CALL_TIMEOUT).build())
            .build();
        Self { aws, azure, azure_operator: AzureOperator::default(), bounds, entropy, nat_boundary: None }
    }

    /// Takes the value of `TRUEUP_NAT_BOUNDARY_ARN`. An empty one counts as unset.
    pub fn with_nat_boundary(self, arn: Option<String>) -> Self {
        Self { nat_boundary: arn.filter(|arn| !arn.is_empty()), ..self }
    }

    pub(crate) fn client<Client: 'static>(&self, build: fn(&SdkConfig) -> Client) -> Lazy<Client> {
        let config = self.aws.clone();
        LazyLock::new(Box::new(move || build(&config)))
    }
}
