//! Running OpenTofu against a sandbox, with a provider that is already on this machine.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;
use trueup_sandbox::Sandbox;

const PROVIDER_SETTINGS: &str = include_str!("../../../peers/opentofu/provider.tf");

pub struct OpenTofu {
    /// With its version.
    pub name: String,
    program: PathBuf,
    provider_directory: PathBuf,
}

/// A configuration and its state.
pub struct Workspace<'a> {
    tofu: &'a OpenTofu,
    sandbox: &'a Sandbox,
    directory: TempDir,
}

impl OpenTofu {
    /// `None` if it or its provider is not installed.
    pub async fn find() -> Result<Option<Self>> {
        let path = env::var_os("PATH").unwrap_or_default();
        let program = env::split_paths(&path).map(|directory| directory.join("tofu")).find(|it| it.is_file());
        let (Some(program), Some(provider)) = (program, env::var_os("TRUEUP_TOFU_PROVIDER")) else {
            return Ok(None);
        };
        let version: Value =
            serde_json::from_str(&run(isolated(&program).args(["version", "-json"])).await?)?;
        Ok(Some(Self {
            name: format!("OpenTofu {}", version["terraform_version"].as_str().unwrap_or_default()),
            program: std::path::absolute(program)?,
            provider_directory: std::path::absolute(provider)?,
        }))
    }

    pub async fn apply<'a>(&'a self, sandbox: &'a Sandbox, configuration: &str) -> Result<Workspace<'a>> {
        let directory = tempfile::tempdir()?;
        // An override needs no `tofu init`, and leaves OpenTofu no registry to turn to.
        let provider = json!(self.provider_directory);
        let settings =
            format!("provider_installation {{\n  dev_overrides {{ \"hashicorp/aws\" = {provider} }}\n}}\n");
        fs::write(directory.path().join(".tofurc"), settings)?;
        fs::write(directory.path().join("provider.tf"), PROVIDER_SETTINGS)?;
        fs::write(directory.path().join("main.tf"), configuration)?;
        let workspace = Workspace { tofu: self, sandbox, directory };
        workspace.run(["apply", "-auto-approve"]).await?;
        Ok(workspace)
    }
}

impl Workspace<'_> {
    /// Fails if the plan has changes.
    pub async fn plan_no_changes(&self) -> Result<()> {
        self.run(["plan", "-detailed-exitcode"]).await
    }

    async fn run(&self, arguments: [&str; 2]) -> Result<()> {
        let mut command = isolated(&self.tofu.program);
        command.args(arguments).arg("-no-color").envs(self.sandbox.env());
        run(command.env("HOME", self.directory.path()).current_dir(&self.directory)).await.map(drop)
    }
}

fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("CHECKPOINT_DISABLE", "1").stdin(Stdio::null()).kill_on_drop(true);
    command
}

async fn run(command: &mut Command) -> Result<String> {
    let output = command.output().await?;
    let [printed, complaints] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "OpenTofu ended with {}:\n{printed}{complaints}", output.status);
    Ok(printed.into_owned())
}
