//! Waiting for something to come about.

use std::time::{Duration, Instant};

/// Reached only by a test that is failing. It leaves room for two runs of the minute schedule.
const PATIENCE: Duration = Duration::from_secs(240);

/// Asks until there is an answer. `what` completes "gave up waiting for".
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep((start.elapsed() / 8).clamp(Duration::from_millis(100), Duration::from_secs(1)))
            .await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}
