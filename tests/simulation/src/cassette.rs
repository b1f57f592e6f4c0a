//! Replies recorded from the models, to stand in for them once they have changed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trueup_models::{Call, LiveResource, Request, Response, Service};

use crate::models::Models;

const HOSTS: &[&str] = &[
    "autoscaling",
    "ec2",
    "elasticmapreduce",
    "emr-containers",
    "iam",
    "login",
    "management",
    "monitoring",
    "secretsmanager",
    "ssm",
    "sts",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Reply {
    status: u16,
    headers: BTreeMap<String, String>,
    /// A character for each byte, which keeps text readable and CBOR whole.
    body: String,
}

#[derive(Default, Clone)]
pub struct Cassette {
    /// By request.
    pub replies: BTreeMap<String, Reply>,
    /// Requests that had no reply.
    pub unexpected: Vec<String>,
    /// While recording, what gives the replies.
    pub source: Option<Models>,
}

impl From<Cassette> for Models {
    fn from(cassette: Cassette) -> Self {
        Self(vec![(HOSTS, Box::new(cassette))])
    }
}

fn characters(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn describe(request: &Request) -> String {
    let target = request.headers().get("x-amz-target").map_or(&[][..], |target| target.as_bytes());
    format!("{} {} {} {}", request.method(), request.uri(), characters(target), characters(request.body()))
}

impl Service for Cassette {
    fn classify(&self, request: &Request) -> Call {
        Call { action: request.method().to_string(), writes: false }
    }

    fn handle(&mut self, request: &Request, now: Timestamp) -> Response {
        let asked = describe(request);
        if let Some(source) = &mut self.source {
            let response = source.serving(request).handle(request, now);
            let headers = response.headers().iter();
            let reply = Reply {
                status: response.status().as_u16(),
                headers: headers
                    .map(|(name, value)| (name.to_string(), characters(value.as_bytes())))
                    .collect(),
                body: characters(response.body()),
            };
            self.replies.insert(asked.clone(), reply);
        }
        let Some(reply) = self.replies.get(&asked) else {
            self.unexpected.push(asked);
            return self.throttle(request);
        };
        let head = http::Response::builder().status(reply.status);
        let head = reply.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        head.body(reply.body.chars().map(|character| u8::try_from(character).unwrap()).collect()).unwrap()
    }

    fn throttle(&self, _: &Request) -> Response {
        http::Response::builder().status(429).body(Vec::new()).unwrap()
    }

    fn advance(&mut self, _: Timestamp) -> Vec<Value> {
        Vec::new()
    }

    fn next_change(&self) -> Option<Timestamp> {
        None
    }

    fn live(&self) -> Vec<LiveResource> {
        Vec::new()
    }
}
