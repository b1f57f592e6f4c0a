//! Pinned Python tools, installed on first use into the user's cache folder.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::process::{ProcessGroup, log_tail};

/// The minor versions of Python 3 that every pinned package supports.
const SUPPORTED_MINORS: RangeInclusive<u32> = 11..=14;

/// A virtual environment. Each has its own, since their dependencies conflict.
#[derive(Clone, Copy, Debug)]
pub struct Tools {
    pub name: &'static str,
    requirements: &'static str,
}

macro_rules! tools {
    ($name:literal) => {
        Tools { name: $name, requirements: include_str!(concat!("../python/requirements/", $name, ".txt")) }
    };
}

impl Tools {
    pub const MINISTACK: Self = tools!("ministack");
    pub const MOTO: Self = tools!("moto");
    /// `sam`.
    pub const SAM: Self = tools!("sam");
    /// `cargo-lambda`, and the Zig that it links with.
    pub const CARGO_LAMBDA: Self = tools!("cargo-lambda");
    /// `aws`.
    pub const AWS_CLI: Self = tools!("awscli");
    /// `cfn-lint`, `ruff` and `mypy`.
    pub const LINTERS: Self = tools!("linters");
    /// A `python` that has `azure-mgmt-containerservice`.
    pub const AZURE: Self = tools!("azure");
    /// A `python` that has `crhelper`, `boto3` and Lambda's runtime client.
    pub const CRHELPER: Self = tools!("crhelper");

    pub const ALL: [Self; 8] = [
        Self::MINISTACK,
        Self::MOTO,
        Self::SAM,
        Self::CARGO_LAMBDA,
        Self::AWS_CLI,
        Self::LINTERS,
        Self::AZURE,
        Self::CRHELPER,
    ];

    /// Installs the tools unless they are there, and gives the directory of their programs.
    pub async fn install(self, progress: &(dyn Fn(&str) + Sync)) -> Result<PathBuf> {
        let digest = hex::encode(&Sha256::digest(self.requirements)[..6]);
        let parent = cache_directory()?.join("python");
        let home = parent.join(format!("{}-{digest}", self.name));
        let (bin, marker) = (home.join("bin"), home.join("installed"));
        // The interpreter is a link, which dangles once its Python is uninstalled.
        let is_installed = || marker.exists() && bin.join("python").exists();
        if is_installed() {
            return Ok(bin);
        }

        progress(&format!("Installing {} (first use only)", self.name));
        fs::create_dir_all(&parent).with_context(|| format!("cannot create {}", parent.display()))?;
        let lock = File::create(home.with_extension("lock"))?;
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if !is_installed() {
            self.build(&home).await?;
            File::create(&marker)?;
        }
        Ok(bin)
    }

    async fn build(self, home: &Path) -> Result<()> {
        let python = find_python(candidates()).await?;
        let log = home.with_extension("log");
        run(ProcessGroup::command(python).args(["-m", "venv", "--clear"]).arg(home), &log)
            .await
            .context("cannot create a Python virtual environment (Debian and Ubuntu need python3-venv)")?;

        let requirements = home.join("requirements.txt");
        fs::write(&requirements, self.requirements)?;
        let mut pip = ProcessGroup::command(home.join("bin/python"));
        // Few of the modules are ever imported, so compiling them all would be the slowest part.
        pip.args(["-m", "pip", "install", "--no-deps", "--no-compile", "--no-input", "-r"]).arg(requirements);
        run(&mut pip, &log).await.with_context(|| format!("cannot install {} with pip", self.name))
    }
}

fn cache_directory() -> Result<PathBuf> {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = configured.or_else(|| env::home_dir().map(|home| home.join(".cache")));
    Ok(cache.context("no cache folder: set HOME or XDG_CACHE_HOME")?.join("trueup"))
}

fn candidates() -> Vec<OsString> {
    if let Some(chosen) = env::var_os("TRUEUP_PYTHON") {
        return vec![chosen];
    }
    let versioned = SUPPORTED_MINORS.map(|minor| format!("python3.{minor}").into());
    std::iter::once("python3".into()).chain(versioned).collect()
}

async fn find_python(candidates: Vec<OsString>) -> Result<OsString> {
    let mut unsuitable = None;
    for candidate in candidates {
        let Ok(output) = Command::new(&candidate).arg("--version").output().await else { continue };
        let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        let minor = version.strip_prefix("Python 3.").and_then(|rest| rest.split('.').next()?.parse().ok());
        match minor {
            Some(minor) if SUPPORTED_MINORS.contains(&minor) => return Ok(candidate),
            Some(_) => unsuitable = unsuitable.or(Some(format!("{} is {version}", candidate.display()))),
            None => {}
        }
    }
    bail!(
        "the sandbox needs Python 3.{} to 3.{}, but {}. Install it, or name an interpreter in TRUEUP_PYTHON",
        SUPPORTED_MINORS.start(),
        SUPPORTED_MINORS.end(),
        unsuitable.as_deref().unwrap_or("none was found"),
    )
}

async fn run(command: &mut Command, log: &Path) -> Result<()> {
    let output = File::create(log)?;
    command.stdout(output.try_clone()?).stderr(output);
    let status = ProcessGroup::spawn(command)?.wait().await?;
    ensure!(status.success(), "{status}. The end of {}:\n{}", log.display(), log_tail(log));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_missing_python_is_explained() {
        let error = find_python(vec!["/nonexistent/python3".into()]).await.unwrap_err().to_string();
        assert!(error.contains("needs Python 3.11 to 3.14, but none was found"), "{error}");
    }

    #[tokio::test]
    async fn an_old_python_is_named_with_its_version() {
        let directory = tempfile::tempdir().unwrap();
        // Written by a shell: a file that this process had open may be busy in a sibling test's fork.
        let script = r"printf '#!/bin/sh\necho Python 3.9.2\n' > python3 && chmod +x python3";
        Command::new("/bin/sh").args(["-c", script]).current_dir(&directory).status().await.unwrap();
        let error = find_python(vec![directory.path().join("python3").into()]).await.unwrap_err().to_string();
        assert!(error.contains("python3 is Python 3.9.2"), "{error}");
    }

    #[test]
    fn every_requirement_is_pinned() {
        for tools in Tools::ALL {
            let loose: Vec<_> = tools.requirements.lines().filter(|line| !line.contains("==")).collect();
            assert_eq!(loose, [""; 0], "{}", tools.name);
        }
    }
}
