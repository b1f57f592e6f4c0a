//! Waiting for something to come about.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Reached only when something is wrong. It leaves room for two runs of the minute schedule.
const PATIENCE: Duration = Duration::from_secs(240);

/// Asks until there is an answer. `what` completes "gave up waiting for".
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask().await? {
            return Ok(answer);
        }
        ensure!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep((start.elapsed() / 8).clamp(Duration::from_millis(100), Duration::from_secs(1)))
            .await;
    }
}
