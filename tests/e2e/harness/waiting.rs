//! Waiting for something to come about, or failing the test.

/// Asks until there is an answer. `what` completes "gave up waiting for".
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    trueup_sandbox::eventually(what, async || Ok(ask().await)).await.unwrap()
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}
