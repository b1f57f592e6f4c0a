//! Sorts failed AWS calls into those worth repeating and the rest.

use std::error::Error;

use aws_sdk_dynamodb::config::http::HttpResponse;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use trueup_contract::text::root_cause;
use trueup_engine::ports::{PortError, PortResult};

pub trait Called<T> {
    fn called(self, action: &str) -> PortResult<T>;
}

impl<T, E: ProvideErrorMetadata + Error + 'static> Called<T> for Result<T, SdkError<E, HttpResponse>> {
    fn called(self, action: &str) -> PortResult<T> {
        self.map_err(|error| {
            let code = error.code().unwrap_or_default();
            let cause = error.message().map_or_else(|| root_cause(&error), str::to_owned);
            let message = format!("{cause} ({})", format!("{action} {code}").trim_end());
            let is_throttle =
                ["Throttl", "LimitExceeded", "ThroughputExceeded"].iter().any(|part| code.contains(part));
            match error.raw_response().map(|response| response.status().as_u16()) {
                Some(400..=407) if !is_throttle => PortError::Refused(message),
                _ => PortError::Unavailable(message),
            }
        })
    }
}

/// For the SDK's builders, which fail only when a required member has not been set.
pub fn unbuildable(error: impl Error) -> PortError {
    PortError::Refused(error.to_string())
}
