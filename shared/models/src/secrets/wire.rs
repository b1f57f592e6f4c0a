//! The JSON protocol that both services speak.

use std::collections::BTreeMap;

use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

use crate::{Request, Response};

pub type Reply = Result<Value, Refusal>;
pub type Tags = BTreeMap<String, String>;

const MOST_TAGS: usize = 50;

/// An error reply.
#[derive(Debug)]
pub struct Refusal {
    code: &'static str,
    message: String,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new("ValidationException", message)
    }

    pub fn unknown_operation(name: &str) -> Self {
        Self::new("UnknownOperationException", format!("This model does not serve {name}"))
    }
}

pub fn target(request: &Request) -> &str {
    request.headers().get("x-amz-target").and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn encode(reply: Reply) -> Response {
    let (status, body) = reply.map_or_else(
        |Refusal { code, message }| (StatusCode::BAD_REQUEST, json!({"__type": code, "message": message})),
        |body| (StatusCode::OK, body),
    );
    let mut response = Response::new(body.to_string().into_bytes());
    *response.status_mut() = status;
    response.headers_mut().insert("content-type", HeaderValue::from_static("application/x-amz-json-1.1"));
    response
}

pub fn required<'a>(input: &'a Value, name: &str) -> Result<&'a str, Refusal> {
    let text = input[name].as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| Refusal::invalid(format!("{name} must not be empty")))
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

/// Adds a request's `Tags`.
pub fn add_tags(tags: &mut Tags, input: &Value) -> Result<(), Refusal> {
    let is_allowed = |c: char| c.is_alphanumeric() || " _.:/=+-@".contains(c);
    for tag in items(&input["Tags"]) {
        let (key, value) = (required(tag, "Key")?, tag["Value"].as_str().unwrap_or_default());
        if value.chars().count() > 256 || !key.chars().chain(value.chars()).all(is_allowed) {
            return Err(Refusal::invalid(format!("The tag {key} is not valid")));
        }
        tags.insert(key.to_owned(), value.to_owned());
    }
    if tags.len() > MOST_TAGS { Err(Refusal::invalid("Too many tags")) } else { Ok(()) }
}

/// Removes a request's `TagKeys`.
pub fn remove_tags(tags: &mut Tags, input: &Value) {
    tags.retain(|key, _| texts(&input["TagKeys"]).all(|removed| removed != key));
}

pub fn tag_list(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

/// The page of `all` that a request's `NextToken` asks for, under `member`.
pub fn page(member: &str, all: Vec<Value>, input: &Value, size: usize) -> Reply {
    let start: usize = (input["NextToken"].as_str().unwrap_or("0").parse())
        .map_err(|_| Refusal::new("InvalidNextTokenException", "The NextToken value is invalid"))?;
    let end = start.saturating_add(size.max(1));
    let next = (end < all.len()).then(|| end.to_string());
    Ok(json!({member: all.into_iter().take(end).skip(start).collect::<Vec<_>>(), "NextToken": next}))
}
