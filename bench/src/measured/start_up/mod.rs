//! From process start to first answer, and peak memory.

mod jobs;
mod lambda;
mod server;
mod tape;

use std::time::Duration;

use anyhow::{Context, Result};

use self::jobs::Job;
use self::lambda::{Instance, Invocation};
use crate::report::{Table, percentile, time};

struct Figures {
    /// From spawning the process to the response to its first event.
    cold: Duration,
    /// From delivering a second event to its response.
    warm: Duration,
    peak_memory_bytes: u64,
}

pub async fn run(starts: usize) -> Result<()> {
    let [intake, scale, reconcile, drift] = jobs::record().await?;
    let peer_directory = tempfile::tempdir()?;
    let peer = intake.for_crhelper(peer_directory.path()).await?;

    let header = ["Function", "Work", "Calls", "Cold", "Warm", "Peak memory", "Limit", "Binary"];
    let mut table = Table::new(format!("Start-up, median of {starts} starts"), &header);
    let mut add_row = async |job: &Job, binary: String| {
        let function = &job.function;
        let figures = medians(job, starts).await.with_context(|| format!("cannot time {}", function.name))?;
        table.row(&[
            &function.name,
            &job.work,
            &job.tape.calls(),
            &time(Some(figures.cold)),
            &time(Some(figures.warm)),
            &size(figures.peak_memory_bytes),
            &format!("{} MB", function.memory_megabytes),
            &binary,
        ]);
        anyhow::Ok(figures)
    };
    let binary_size = |job: &Job| job.function.program.metadata().map(|file| size(file.len()));
    let theirs = add_row(&peer, "-".to_owned()).await?;
    let ours = add_row(&intake, binary_size(&intake)?).await?;
    for job in [scale, reconcile, drift] {
        add_row(&job, binary_size(&job)?).await?;
    }
    table.print();

    let mut table = Table::new("trueup-custom-resource beside crhelper", &["Cold", "Warm", "Peak memory"]);
    table.row(&[
        &format!("{:.1} times as fast", theirs.cold.div_duration_f64(ours.cold)),
        &format!("{:.1} times as fast", theirs.warm.div_duration_f64(ours.warm)),
        &format!("{:.0}% as much", 100.0 * ours.peak_memory_bytes as f64 / theirs.peak_memory_bytes as f64),
    ]);
    table.print();
    Ok(())
}

async fn medians(job: &Job, starts: usize) -> Result<Figures> {
    // This start fills the page cache, and has Python compile what it imports.
    start_once(job).await?;
    let mut all = Vec::new();
    for _ in 0..starts {
        all.push(start_once(job).await?);
    }
    Ok(Figures {
        cold: median(&all, |it| it.cold)?,
        warm: median(&all, |it| it.warm)?,
        peak_memory_bytes: median(&all, |it| it.peak_memory_bytes)?,
    })
}

fn median<T: Copy + Ord>(all: &[Figures], figure: fn(&Figures) -> T) -> Result<T> {
    percentile(&all.iter().map(figure).collect::<Vec<_>>(), 50).context("nothing was started")
}

async fn start_once(job: &Job) -> Result<Figures> {
    let mut instance = Instance::start(&job.function).await?;
    let first = replay(job, &mut instance).await?;
    let second = replay(job, &mut instance).await?;
    let figures = Figures {
        cold: first.answered_at - instance.started_at,
        warm: second.answered_at - second.delivered_at,
        peak_memory_bytes: instance.peak_memory_bytes()?,
    };
    instance.stop().await?;
    Ok(figures)
}

/// Fails unless the function makes the very calls with which it did the work in the sandbox.
async fn replay(job: &Job, instance: &mut Instance) -> Result<Invocation> {
    let mut tape = job.tape.clone();
    let invocation = instance.invoke(&job.event, &mut tape).await?;
    tape.finish()?;
    Ok(invocation)
}

fn size(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
