//! The cloud's replies to one invocation: recorded once from the sandbox, then served from memory.

use anyhow::{Context, Result, ensure};
use trueup_models::{Request, Response};
use trueup_sandbox::{Call, Sandbox};

/// Whatever answers a function's calls to AWS.
pub trait Services {
    async fn answer(&mut self, request: Request) -> Result<Response>;
}

/// Each reply with the action that it answers, in order.
#[derive(Clone, Default)]
pub struct Tape(Vec<(String, Response)>);

impl Tape {
    pub fn calls(&self) -> usize {
        self.0.len()
    }

    /// Fails unless every reply has been asked for.
    pub fn finish(self) -> Result<()> {
        let left: Vec<_> = self.0.into_iter().map(|(action, _)| action).collect();
        ensure!(left.is_empty(), "it did not call {}", left.join(", "));
        Ok(())
    }
}

impl Services for Tape {
    async fn answer(&mut self, request: Request) -> Result<Response> {
        let action = Call::of(&request).action;
        let position = self.0.iter().position(|(recorded, _)| *recorded == action);
        Ok(self.0.remove(position.with_context(|| format!("its {action} is not on the tape"))?).1)
    }
}

pub struct Recorder {
    endpoint: String,
    http: reqwest::Client,
    pub calls: Vec<Call>,
    pub tape: Tape,
}

impl Recorder {
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { endpoint: sandbox.endpoint().to_owned(), http, calls: Vec::new(), tape: Tape::default() })
    }
}

impl Services for Recorder {
    async fn answer(&mut self, request: Request) -> Result<Response> {
        let mut call = Call::of(&request);
        let (head, body) = request.into_parts();
        let sent = self.http.request(head.method, format!("{}{}", self.endpoint, call.uri));
        let received = sent.headers(head.headers).body(body).send().await?;

        let mut reply = Response::default();
        *reply.status_mut() = received.status();
        *reply.headers_mut() = received.headers().clone();
        *reply.body_mut() = received.bytes().await?.into();
        call.status = Some(reply.status().as_u16());
        self.tape.0.push((call.action.clone(), reply.clone()));
        self.calls.push(call);
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_function_must_make_each_recorded_call_and_no_other() {
        let call = |action| http::Request::post("/").header("x-amz-target", action).body(Vec::new()).unwrap();
        let mut tape =
            Tape(["GetItem", "UpdateItem"].map(|action| (action.into(), Response::default())).into());
        tape.answer(call("GetItem")).await.unwrap();
        assert!(tape.answer(call("GetItem")).await.is_err());
        assert_eq!(tape.finish().unwrap_err().to_string(), "it did not call UpdateItem");
    }
}
