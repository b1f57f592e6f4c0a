//! A typical invocation of each function, recorded in the sandbox.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use trueup_sandbox::python::Tools;
use trueup_sandbox::{Call, Filter};

use super::lambda::{Function, Instance};
use super::tape::{Recorder, Tape};
use crate::measured::cloud::{Cloud, binaries, installed};
use crate::measured::kind::Kind;

const CREATE: &str = include_str!("../../../../events/custom-resource/create-emr-cluster.json");
const SCALE_REQUEST: &str = include_str!("../../../../events/scale/scale-request-capacity.json");
const WAKE_UP: &str = include_str!("../../../../events/reconcile/wake-up.json");
const SCHEDULE: &str = include_str!("../../../../events/drift/schedule.json");
const PEER: &str = include_str!("../../../peers/crhelper_function.py");

const WAKING: &str = "SendMessageBatch";

#[derive(Clone)]
pub struct Job {
    pub function: Function,
    pub work: &'static str,
    pub event: Value,
    pub tape: Tape,
}

/// Gives the jobs of `custom-resource`, `scale`, `reconcile` and `drift`.
pub async fn record() -> Result<[Job; 4]> {
    let cloud = Cloud::start().await?;
    let cluster = cloud.deploy(Kind::EmrGroups, "running").await?;
    cloud.await_rest(&cluster.key).await?;
    cloud.await_silence().await?;
    // This keeps the next stack in progress, and leaves each wake-up to the process being recorded.
    let _outage = cloud.cut_off(Filter::default().by("trueup-reconcile"));
    let resources = Map::from_iter([("Spark".to_owned(), Kind::VirtualCluster.declaration("starting"))]);
    let stack = cloud.begin_stack("starting", resources).await?;

    let mut event: Value = serde_json::from_str(CREATE)?;
    event["StackId"] = json!(stack.id);
    event["ResponseURL"] = json!(cloud.response_url("start-up"));
    let function = deployed(&cloud, "CustomResourceFunction", "trueup-custom-resource").await?;
    let (intake, _) = Job::record(&cloud, function, "Takes a cluster's Create", event, WAKING).await?;

    let mut event: Value = serde_json::from_str(SCALE_REQUEST)?;
    event["time"] = json!(Timestamp::now());
    event["detail"]["cluster"] = json!(cluster.cloud_id);
    let function = deployed(&cloud, "ScaleFunction", "trueup-scale").await?;
    let (scale, waking) = Job::record(&cloud, function, "Takes a scale request", event, WAKING).await?;

    let mut event: Value = serde_json::from_str(WAKE_UP)?;
    event["Records"][0]["body"] = waking.json()["Entries"][0]["MessageBody"].take();
    let function = deployed(&cloud, "ReconcileFunction", "trueup-reconcile").await?;
    let (reconcile, _) =
        Job::record(&cloud, function, "Resizes a cluster", event, "ModifyInstanceGroups").await?;

    let event = serde_json::from_str(SCHEDULE)?;
    let function = deployed(&cloud, "DriftFunction", "trueup-drift").await?;
    let (drift, _) = Job::record(&cloud, function, "Wakes what is due", event, WAKING).await?;

    cloud.stop().await;
    Ok([intake, scale, reconcile, drift])
}

impl Job {
    /// `effect` is the action without which the work is not done. Its call is given too.
    async fn record(
        cloud: &Cloud,
        function: Function,
        work: &'static str,
        event: Value,
        effect: &str,
    ) -> Result<(Self, Call)> {
        let mut recorder = Recorder::of(cloud)?;
        let mut instance = Instance::start(&function).await?;
        instance
            .invoke(&event, &mut recorder)
            .await
            .with_context(|| format!("cannot record {}", function.name))?;
        instance.stop().await?;
        let effect = (recorder.calls.into_iter())
            .find(|call| call.action == effect && call.status == Some(200))
            .with_context(|| format!("{} made no successful {effect}", function.name))?;
        Ok((Self { function, work, event, tape: recorder.tape }, effect))
    }

    /// The same event, settings and replies for crhelper, whose code goes in `directory`.
    pub async fn for_crhelper(&self, directory: &Path) -> Result<Self> {
        fs::write(directory.join("function.py"), PEER)?;
        let mut peer = self.clone();
        let function = &mut peer.function;
        function.name = "crhelper".to_owned();
        function.program = Tools::CRHELPER.install(&|stage| eprintln!("{stage}")).await?.join("python");
        function.arguments = vec!["-m", "awslambdaric", "function.handler"];
        // The packages come without bytecode. The first start, which is not timed, leaves it here.
        for name in ["PYTHONPATH", "PYTHONPYCACHEPREFIX"] {
            function.variables.insert(name.to_owned(), directory.display().to_string());
        }
        Ok(peer)
    }
}

/// A binary with the settings that the template gives it. `output` names the function.
async fn deployed(cloud: &Cloud, output: &str, binary: &str) -> Result<Function> {
    let get = aws_sdk_lambda::Client::new(&cloud.sdk_config()).get_function_configuration();
    let settings = get.function_name(installed(cloud, output)?).send().await?;
    Ok(Function {
        name: binary.to_owned(),
        program: binaries()?.join(binary),
        arguments: Vec::new(),
        variables: settings.environment.and_then(|it| it.variables).into_iter().flatten().collect(),
        memory_megabytes: settings.memory_size.context("the function has no MemorySize")?,
    })
}
