//! Sandboxes run side by side, and leave no process behind however they end.

use std::collections::BTreeSet;
use std::process::Stdio;

use serde_json::json;
use tokio::process::Command;
use trueup_sandbox::Sandbox;

use crate::harness::{Cloud, Tools, options, run, tool, until};
use crate::virtual_cluster;

struct Process {
    parent: u32,
    group: u32,
    command: String,
}

/// Zombies are left out: in a container, nothing may be there to collect them.
async fn running() -> Vec<Process> {
    let listing =
        run(Command::new("ps").args(["-A", "-ww", "-o", "stat=,ppid=,pgid=,args="])).await.succeeded();
    let process = |line: &str| {
        let mut fields = line.split_whitespace().skip(1);
        let mut number = || fields.next().unwrap().parse().unwrap();
        Process { parent: number(), group: number(), command: fields.collect::<Vec<_>>().join(" ") }
    };
    listing.stdout.lines().filter(|line| !line.trim_start().starts_with('Z')).map(process).collect()
}

async fn commands_in(groups: &BTreeSet<u32>) -> Vec<String> {
    let members = running().await.into_iter().filter(|process| groups.contains(&process.group));
    members.map(|process| process.command).collect()
}

/// Waits until both emulators and a function are running under `groups`.
async fn fully_running(groups: impl AsyncFn() -> BTreeSet<u32>) -> BTreeSet<u32> {
    until("both emulators and a function to run", async || {
        let commands = commands_in(&groups().await).await.join("\n");
        ["serve_ministack", "serve_moto", "trueup-drift"].iter().all(|name| commands.contains(name))
    })
    .await;
    groups().await
}

#[tokio::test]
async fn two_sandboxes_keep_apart_and_stopping_one_ends_only_its_own_processes() {
    let (shared, second) = tokio::join!(Cloud::shared(), Sandbox::start(options("second")));
    let second = second.unwrap();
    let stack = shared.stack("only-in-one");
    stack.create(&virtual_cluster::template("only-in-one", json!({}))).await;
    let elsewhere =
        aws_sdk_emrcontainers::Client::new(&second.sdk_config()).list_virtual_clusters().send().await;
    assert_eq!(elsewhere.unwrap().virtual_clusters(), []);

    let drift = aws_sdk_lambda::Client::new(&second.sdk_config()).invoke();
    drift.function_name(&second.outputs()["DriftFunction"]).send().await.unwrap();
    let groups = fully_running(async || second.process_groups().into_iter().collect()).await;
    second.stop().await;

    until("its processes to end", async || commands_in(&groups).await.is_empty()).await;
    stack.delete().await;
}

#[tokio::test]
async fn killing_the_sandbox_command_ends_every_process_that_it_started() {
    let directory = tempfile::tempdir().unwrap();
    let env_file = directory.path().join("env");
    let mut command = Command::new(env!("CARGO_BIN_EXE_trueup"));
    command.args(["sandbox", "--env-file"]).arg(&env_file).env("TMPDIR", directory.path());
    let mut parent = command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let parent_id = parent.id().unwrap();
    until("the env file", async || {
        assert_eq!(parent.try_wait().unwrap(), None, "trueup sandbox ended early");
        env_file.exists()
    })
    .await;

    let invoke_drift = r#". "$1"
        query="Stacks[0].Outputs[?OutputKey=='DriftFunction'].OutputValue"
        name=$("$0" cloudformation describe-stacks --stack-name trueup --query "$query" --output text)
        "$0" lambda invoke --function-name "$name" /dev/null"#;
    let aws = tool(Tools::AWS_CLI, "aws").await;
    run(Command::new("/bin/sh").args(["-ec", invoke_drift]).arg(aws).arg(&env_file)).await.succeeded();
    let groups = fully_running(async || {
        running()
            .await
            .iter()
            .filter(|process| process.parent == parent_id)
            .map(|process| process.group)
            .collect()
    })
    .await;

    parent.kill().await.unwrap();
    until("its processes to end", async || commands_in(&groups).await.is_empty()).await;
}
