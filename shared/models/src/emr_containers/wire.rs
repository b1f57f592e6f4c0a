//! The REST-JSON protocol as EMR on EKS speaks it.

use http::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Request, Response};

pub type Reply = Result<Value, Refusal>;

/// An error reply.
#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    code: &'static str,
    message: String,
}

impl Refusal {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, code: "ValidationException", message: message.into() }
    }

    /// The service gives this a 400, not a 404.
    pub fn not_found(message: String) -> Self {
        Self { status: StatusCode::BAD_REQUEST, code: "ResourceNotFoundException", message }
    }

    pub fn throttled(code: &'static str) -> Self {
        Self { status: StatusCode::TOO_MANY_REQUESTS, code, message: "Too Many Requests".into() }
    }

    pub fn unknown_operation(request: &Request) -> Self {
        let message = format!("This model does not serve {} {}", request.method(), request.uri().path());
        Self { status: StatusCode::NOT_FOUND, code: "UnknownOperationException", message }
    }
}

pub fn encode(reply: Reply) -> Response {
    let (status, code, body) = match reply {
        Ok(body) => (StatusCode::OK, None, body),
        Err(refusal) => (refusal.status, Some(refusal.code), json!({"message": refusal.message})),
    };
    let mut response = Response::new(serde_json::to_vec(&body).unwrap_or_default());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert("content-type", http::HeaderValue::from_static("application/json"));
    if let Some(code) = code {
        headers.insert("x-amzn-errortype", http::HeaderValue::from_static(code));
    }
    response
}

/// An operation, with the ids in its path.
#[derive(Clone, Copy)]
pub enum Operation<'a> {
    Create,
    List,
    Describe(&'a str),
    Update(&'a str),
    Delete(&'a str),
    StartJob(&'a str),
    ListJobs(&'a str),
    DescribeJob(&'a str, &'a str),
    CancelJob(&'a str, &'a str),
    Tag(&'a str),
    Untag(&'a str),
    ListTags(&'a str),
    Unknown,
}

impl<'a> Operation<'a> {
    pub fn of(request: &'a Request) -> Self {
        let segments: Vec<&str> = request.uri().path().trim_matches('/').split('/').collect();
        match (request.method(), segments.as_slice()) {
            (&Method::POST, ["virtualclusters"]) => Self::Create,
            (&Method::GET, ["virtualclusters"]) => Self::List,
            (&Method::GET, ["virtualclusters", id]) => Self::Describe(id),
            (&Method::PATCH, ["virtualclusters", id]) => Self::Update(id),
            (&Method::DELETE, ["virtualclusters", id]) => Self::Delete(id),
            (&Method::POST, ["virtualclusters", id, "jobruns"]) => Self::StartJob(id),
            (&Method::GET, ["virtualclusters", id, "jobruns"]) => Self::ListJobs(id),
            (&Method::GET, ["virtualclusters", id, "jobruns", job]) => Self::DescribeJob(id, job),
            (&Method::DELETE, ["virtualclusters", id, "jobruns", job]) => Self::CancelJob(id, job),
            (&Method::POST, ["tags", arn]) => Self::Tag(arn),
            (&Method::DELETE, ["tags", arn]) => Self::Untag(arn),
            (&Method::GET, ["tags", arn]) => Self::ListTags(arn),
            _ => Self::Unknown,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CreateVirtualCluster",
            Self::List => "ListVirtualClusters",
            Self::Describe(_) => "DescribeVirtualCluster",
            Self::Update(_) => "UpdateVirtualCluster",
            Self::Delete(_) => "DeleteVirtualCluster",
            Self::StartJob(_) => "StartJobRun",
            Self::ListJobs(_) => "ListJobRuns",
            Self::DescribeJob(..) => "DescribeJobRun",
            Self::CancelJob(..) => "CancelJobRun",
            Self::Tag(_) => "TagResource",
            Self::Untag(_) => "UntagResource",
            Self::ListTags(_) => "ListTagsForResource",
            Self::Unknown => "Unknown",
        }
    }
}

pub fn body<T: DeserializeOwned>(request: &Request) -> Result<T, Refusal> {
    serde_json::from_slice(request.body())
        .map_err(|error| Refusal::invalid(format!("Invalid input: {error}")))
}

/// Undoes the percent-encoding of a path segment.
pub fn unescape(segment: &str) -> String {
    form_urlencoded::parse(segment.as_bytes()).map(|(text, _)| text).collect()
}

pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn of(request: &Request) -> Self {
        Self(form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes()).into_owned().collect())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Whether a filter that may be repeated is absent or names `value`.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        self.all(name).next().is_none() || self.all(name).any(|wanted| wanted == value)
    }

    pub fn parsed<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let parse =
            |text: &str| text.parse().map_err(|_| Refusal::invalid(format!("Invalid {name}: {text}")));
        self.all(name).next().map(parse).transpose()
    }
}
