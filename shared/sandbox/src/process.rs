//! Child processes that cannot outlive this one.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, getpgid, kill_process};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// Runs its arguments beside a watcher, which kills their whole process group when standard input
/// closes. The kernel closes it however the parent ends, so even SIGKILL leaves nothing behind.
const SUPERVISOR: &str = r#"exec 3<&0 </dev/null
(read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-"#;

/// A program and all that it starts. Dropping it kills them.
pub struct ProcessGroup {
    leader: Child,
    id: u32,
    lifeline: Option<ChildStdin>,
}

impl ProcessGroup {
    /// A command for [`Self::spawn`]. Add arguments and output as for the program itself.
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SUPERVISOR, "trueup-sandbox"]).arg(program);
        command.process_group(0).stdin(Stdio::piped());
        command
    }

    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut leader = command.spawn().context("cannot run /bin/sh")?;
        let id = leader.id().context("the process ended at once")?;
        Ok(Self { lifeline: leader.stdin.take(), leader, id })
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.leader.stdout.take()
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    pub fn kill(&mut self) {
        self.lifeline = None;
    }

    pub async fn stop(&mut self) {
        self.kill();
        self.leader.wait().await.ok();
    }
}

/// Kills one process, provided that it belongs to the group.
pub fn kill_member(group: u32, process: u32) -> Result<()> {
    let pid = |id: u32| i32::try_from(id).ok().and_then(Pid::from_raw).context("not a process id");
    let member = pid(process)?;
    let its_group = getpgid(Some(member)).with_context(|| format!("process {process} is not running"))?;
    ensure!(its_group == pid(group)?, "process {process} was not started by this sandbox");
    Ok(kill_process(member, Signal::KILL)?)
}

/// The end of a log, to explain a failure.
pub fn log_tail(path: &Path) -> String {
    const LINES: usize = 15;
    let bytes = std::fs::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let skipped = text.lines().count().saturating_sub(LINES);
    text.lines().skip(skipped).collect::<Vec<_>>().join("\n")
}

/// `text` as one word of a shell script.
pub fn shell_word(text: &str) -> String {
    let plain =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:,=@+".contains(c));
    if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn dropping_a_group_ends_its_grandchildren() {
        let mut command = ProcessGroup::command("/bin/sh");
        command.args(["-c", "sleep 600 & echo started; wait"]).stdout(Stdio::piped());
        let mut group = ProcessGroup::spawn(&mut command).unwrap();
        let mut output = group.take_stdout().unwrap();
        output.read_exact(&mut [0; 8]).await.unwrap();
        drop(group);
        // The pipe ends only when `sleep`, which holds it too, has gone.
        let ended = tokio::time::timeout(std::time::Duration::from_secs(60), output.read(&mut [0])).await;
        assert_eq!(ended.unwrap().unwrap(), 0);
    }

    #[tokio::test]
    async fn a_process_of_another_group_is_not_killed() {
        let start = || ProcessGroup::spawn(ProcessGroup::command("sleep").arg("600")).unwrap();
        let (ours, mut other) = (start(), start());
        let refusal = kill_member(ours.id(), other.id()).unwrap_err();
        assert!(refusal.to_string().contains("not started by this sandbox"));
        kill_member(other.id(), other.id()).unwrap();
        assert!(!other.wait().await.unwrap().success());
    }

    #[test]
    fn a_shell_reads_a_word_back_unchanged() {
        for text in ["plain", "", "two words", "it's $HOME `id` \"x\"\n*"] {
            let script = format!("printf %s {}", shell_word(text));
            let output = std::process::Command::new("/bin/sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), text);
        }
    }
}
