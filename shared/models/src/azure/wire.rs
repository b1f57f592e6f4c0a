//! Resource Manager's paths, headers and errors.

use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

use crate::{Request, Response};

pub const API_VERSION: &str = "2026-09-01";

/// An error reply.
#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    code: &'static str,
    message: String,
    retry_after_seconds: Option<i64>,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), retry_after_seconds: None }
    }

    pub fn invalid(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn fixed(property: &str) -> Self {
        Self::invalid("PropertyChangeNotAllowed", format!("Changing property '{property}' is not allowed."))
    }

    pub fn not_found(id: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "ResourceNotFound", format!("The Resource '{id}' was not found."))
    }

    pub fn throttled(seconds: i64) -> Self {
        let refusal = Self::new(StatusCode::TOO_MANY_REQUESTS, "Throttled", "The request limit is exceeded.");
        Self { retry_after_seconds: Some(seconds), ..refusal }
    }

    pub fn unknown_route(request: &Request) -> Self {
        let message = format!("This model does not serve {} {}", request.method(), request.uri().path());
        Self::invalid("InvalidResourceType", message)
    }

    pub fn into_response(self) -> Response {
        let mut response =
            reply(self.status, &json!({"error": {"code": self.code, "message": self.message}}));
        if let Some(seconds) = self.retry_after_seconds {
            response.headers_mut().insert("retry-after", seconds.into());
        }
        response
    }
}

/// A null body is left out.
pub fn reply(status: StatusCode, body: &Value) -> Response {
    let mut response = Response::new(Vec::new());
    *response.status_mut() = status;
    if !body.is_null() {
        *response.body_mut() = serde_json::to_vec(body).unwrap_or_default();
        response.headers_mut().insert("content-type", HeaderValue::from_static("application/json"));
    }
    response
}

pub fn ok(body: &Value) -> Response {
    reply(StatusCode::OK, body)
}

/// What a request asks for, with the cluster's id as the request spells it.
pub enum Route<'a> {
    Federate,
    Token,
    /// With the id of a subscription or a resource group.
    ListClusters(String),
    GetCluster(String),
    PutCluster(String),
    TagCluster(String),
    DeleteCluster(String),
    ListCredentials(String),
    ListPools(String),
    GetPool(String, &'a str),
    PutPool(String, &'a str),
    DeletePool(String, &'a str),
    OperationStatus(&'a str),
    OperationResult(&'a str),
    Unknown,
}

impl<'a> Route<'a> {
    pub fn of(request: &'a Request) -> Self {
        let path = request.uri().path();
        let given: Vec<&str> = path.split('/').skip(1).collect();
        let lowered = path.to_ascii_lowercase();
        let segments: Vec<&str> = lowered.split('/').skip(1).collect();
        let prefix = |count: usize| format!("/{}", given[..count].join("/"));
        let method = request.method().as_str();
        let (scope, rest) = match segments.as_slice() {
            [_, "oauth2", "v2.0", "token"] if method == "POST" => return Self::Token,
            [""] if field(request.body(), "Action").as_deref() == Some("GetWebIdentityToken") => {
                return Self::Federate;
            }
            ["subscriptions", _, "resourcegroups", _, rest @ ..] => (4, rest),
            ["subscriptions", _, rest @ ..] => (2, rest),
            _ => return Self::Unknown,
        };
        let ["providers", "microsoft.containerservice", rest @ ..] = rest else { return Self::Unknown };
        match (method, scope, rest) {
            ("GET", _, ["managedclusters"]) => Self::ListClusters(prefix(scope)),
            ("GET", 2, ["locations", _, "operations", _]) => Self::OperationStatus(given[7]),
            ("GET", 2, ["locations", _, "operationresults", _]) => Self::OperationResult(given[7]),
            (_, 4, ["managedclusters", _, child @ ..]) => match (method, child) {
                ("GET", []) => Self::GetCluster(prefix(8)),
                ("PUT", []) => Self::PutCluster(prefix(8)),
                ("PATCH", []) => Self::TagCluster(prefix(8)),
                ("DELETE", []) => Self::DeleteCluster(prefix(8)),
                ("POST", ["listclusterusercredential"]) => Self::ListCredentials(prefix(8)),
                ("GET", ["agentpools"]) => Self::ListPools(prefix(8)),
                ("GET", ["agentpools", _]) => Self::GetPool(prefix(8), given[9]),
                ("PUT", ["agentpools", _]) => Self::PutPool(prefix(8), given[9]),
                ("DELETE", ["agentpools", _]) => Self::DeletePool(prefix(8), given[9]),
                _ => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }

    /// The operation's id in Azure's API specification.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Federate => "GetWebIdentityToken",
            Self::Token => "Token",
            Self::ListClusters(_) => "ManagedClusters_List",
            Self::GetCluster(_) => "ManagedClusters_Get",
            Self::PutCluster(_) => "ManagedClusters_CreateOrUpdate",
            Self::TagCluster(_) => "ManagedClusters_UpdateTags",
            Self::DeleteCluster(_) => "ManagedClusters_Delete",
            Self::ListCredentials(_) => "ManagedClusters_ListClusterUserCredentials",
            Self::ListPools(_) => "AgentPools_List",
            Self::GetPool(..) => "AgentPools_Get",
            Self::PutPool(..) => "AgentPools_CreateOrUpdate",
            Self::DeletePool(..) => "AgentPools_Delete",
            Self::OperationStatus(_) => "OperationStatus_Get",
            Self::OperationResult(_) => "OperationResult_Get",
            Self::Unknown => "Unknown",
        }
    }

    pub fn writes(&self) -> bool {
        matches!(
            self,
            Self::PutCluster(_)
                | Self::TagCluster(_)
                | Self::DeleteCluster(_)
                | Self::PutPool(..)
                | Self::DeletePool(..)
        )
    }
}

/// A field of a form or a query.
pub fn field(form: &[u8], name: &str) -> Option<String> {
    form_urlencoded::parse(form).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

pub fn query(request: &Request, name: &str) -> Option<String> {
    field(request.uri().query()?.as_bytes(), name)
}

pub fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

/// Where the caller reached the model, for the URLs in replies.
pub fn origin(request: &Request) -> String {
    let uri = request.uri();
    let host = uri.authority().map(|authority| authority.as_str()).or_else(|| header(request, "host"));
    format!("{}://{}", uri.scheme_str().unwrap_or("http"), host.unwrap_or("localhost"))
}

pub fn require_api_version(request: &Request) -> Result<(), Refusal> {
    match query(request, "api-version") {
        Some(_) => Ok(()),
        None => Err(Refusal::invalid("MissingApiVersionParameter", "The api-version parameter is required.")),
    }
}

pub fn body(request: &Request) -> Result<Value, Refusal> {
    let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    object(&body, "the request content")
}

pub fn object(value: &Value, what: &str) -> Result<Value, Refusal> {
    if !value.is_object() {
        return Err(Refusal::invalid("InvalidRequestContent", format!("Expected an object as {what}.")));
    }
    Ok(value.clone())
}

/// Takes the entity tag of the resource, which is null if there is none.
pub fn check_preconditions(request: &Request, etag: &Value) -> Result<(), Refusal> {
    let matches =
        |given: &str| etag.as_str().is_some_and(|etag| given == "*" || given.trim_matches('"') == etag);
    if header(request, "if-match").is_none_or(matches)
        && !header(request, "if-none-match").is_some_and(matches)
    {
        return Ok(());
    }
    Err(Refusal::new(StatusCode::PRECONDITION_FAILED, "PreconditionFailed", "The entity tag does not match."))
}

/// Sets the members of an object that are absent or null.
pub fn fill(object: &mut Value, defaults: Value) {
    let (Value::Object(object), Value::Object(defaults)) = (object, defaults) else { return };
    object.retain(|_, value| !value.is_null());
    for (name, value) in defaults {
        object.entry(name).or_insert(value);
    }
}
