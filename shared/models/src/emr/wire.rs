//! The AWS JSON 1.1 protocol as EMR speaks it.

use http::{HeaderValue, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Request, Response};

pub type Reply = Result<Value, Refusal>;

/// An error reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: &'static str,
    pub message: String,
}

impl Refusal {
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self { code: "ValidationException", message: message.into() }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self { code: "InvalidRequestException", message: message.into() }
    }

    pub(super) fn no_cluster(id: &str) -> Self {
        Self::bad_request(format!("Cluster id '{id}' is not valid."))
    }

    pub(super) fn throttled() -> Self {
        Self { code: "ThrottlingException", message: "Rate exceeded".into() }
    }

    pub(super) fn unknown_operation(action: &str) -> Self {
        Self { code: "UnknownOperationException", message: format!("This model does not serve {action}") }
    }
}

pub fn action(request: &Request) -> &str {
    let target = request.headers().get("x-amz-target").and_then(|target| target.to_str().ok());
    target.and_then(|target| target.rsplit('.').next()).unwrap_or("Unknown")
}

pub fn body(request: &Request) -> Reply {
    serde_json::from_slice(request.body())
        .map_err(|error| Refusal { code: "SerializationException", message: error.to_string() })
}

pub fn encode(reply: Reply) -> Response {
    let (status, body) = match reply {
        Ok(body) => (StatusCode::OK, body),
        Err(Refusal { code, message }) => {
            (StatusCode::BAD_REQUEST, json!({"__type": code, "Message": message}))
        }
    };
    let mut response = Response::new(serde_json::to_vec(&body).unwrap_or_default());
    *response.status_mut() = status;
    response.headers_mut().insert("content-type", HeaderValue::from_static("application/x-amz-json-1.1"));
    response
}

pub fn epoch_seconds(time: Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1000.0
}

/// An object without its null members, which the service leaves out.
pub fn present(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

/// `base` with the members of `more` that are not null.
pub fn merged(mut base: Value, more: Value) -> Value {
    if let (Some(members), Value::Object(more)) = (base.as_object_mut(), present(more)) {
        members.extend(more);
    }
    base
}
