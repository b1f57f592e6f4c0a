//! Lambda's side of the Runtime API, for one process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use trueup_models::{ACCOUNT, REGION, Response};

use super::server::{Exchange, Server};
use super::tape::Services;

const RUNTIME_API: &str = "/2018-06-01/runtime/";
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub program: PathBuf,
    pub arguments: Vec<&'static str>,
    pub variables: BTreeMap<String, String>,
    pub memory_megabytes: i32,
}

/// A function's process. Its calls to AWS come to the same server as those to Lambda.
pub struct Instance {
    pub started_at: Instant,
    process: Child,
    server: Server,
    home: TempDir,
}

pub struct Invocation {
    pub delivered_at: Instant,
    pub answered_at: Instant,
}

impl Instance {
    pub async fn start(function: &Function) -> Result<Self> {
        let (server, home) = (Server::start().await?, tempfile::tempdir()?);
        let log = File::create(home.path().join("log"))?;
        let mut command = Command::new(&function.program);
        command
            .args(&function.arguments)
            .env_clear()
            .envs(&function.variables)
            .env("HOME", home.path())
            .env("AWS_LAMBDA_RUNTIME_API", &server.address)
            .env("AWS_LAMBDA_FUNCTION_NAME", &function.name)
            .env("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST")
            .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", function.memory_megabytes.to_string())
            .env("AWS_ENDPOINT_URL", format!("http://{}", server.address))
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ACCESS_KEY_ID", "test")
            .env("AWS_SECRET_ACCESS_KEY", "test")
            .env("AWS_REGION", REGION)
            .env("AWS_DEFAULT_REGION", REGION);
        command
            .current_dir(&home)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .kill_on_drop(true);
        let started_at = Instant::now();
        let process =
            command.spawn().with_context(|| format!("cannot run {}", function.program.display()))?;
        Ok(Self { started_at, process, server, home })
    }

    /// Fails unless the function gives a response, as opposed to an error.
    pub async fn invoke(&mut self, event: &Value, services: &mut impl Services) -> Result<Invocation> {
        let invocation = async { tokio::time::timeout(TIMEOUT, self.converse(event, services)).await? }.await;
        let log = || fs::read_to_string(self.home.path().join("log")).unwrap_or_default();
        invocation.with_context(|| format!("the invocation failed, having logged:\n{}", log()))
    }

    async fn converse(&mut self, event: &Value, services: &mut impl Services) -> Result<Invocation> {
        let (_, poller) = self.await_runtime_call("/next", services).await?;
        let delivered_at = Instant::now();
        poller.send(delivery(event)?).ok();
        let (_, responder) = self.await_runtime_call("/response", services).await?;
        let answered_at = Instant::now();
        responder.send(http::Response::builder().status(StatusCode::ACCEPTED).body(Vec::new())?).ok();
        Ok(Invocation { delivered_at, answered_at })
    }

    /// Serves calls to AWS until one comes for Lambda, whose path must have this ending.
    async fn await_runtime_call(&mut self, ending: &str, services: &mut impl Services) -> Result<Exchange> {
        loop {
            let (request, caller) = tokio::select! {
                exchange = self.server.next() => exchange?,
                status = self.process.wait() => bail!("the process ended with {}", status?),
            };
            let path = request.uri().path();
            if path.starts_with(RUNTIME_API) {
                ensure!(path.ends_with(ending), "{path}: {}", String::from_utf8_lossy(request.body()));
                return Ok((request, caller));
            }
            caller.send(services.answer(request).await?).ok();
        }
    }

    /// The most that the process has had resident.
    pub fn peak_memory_bytes(&self) -> Result<u64> {
        let id = self.process.id().context("the process has ended")?;
        let status = fs::read_to_string(format!("/proc/{id}/status"))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(peak.context("the process has no VmHWM")?.trim().parse::<u64>()? * 1024)
    }

    pub async fn stop(mut self) -> Result<()> {
        Ok(self.process.kill().await?)
    }
}

fn delivery(event: &Value) -> Result<Response> {
    let now = Timestamp::now();
    let arn = format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:bench");
    Ok(http::Response::builder()
        .header("content-type", "application/json")
        .header("lambda-runtime-aws-request-id", now.as_microsecond())
        .header("lambda-runtime-deadline-ms", (now + TIMEOUT).as_millisecond())
        .header("lambda-runtime-invoked-function-arn", arn)
        .body(event.to_string().into_bytes())?)
}
