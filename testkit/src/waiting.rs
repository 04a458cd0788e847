//! Waits that end. A deadline also cuts short an attempt that hangs.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// Long enough for a machine that is busy with all the other tests.
const PATIENCE: Duration = Duration::from_secs(180);

/// Tries until it works, and fails with the last reason if it never does.
pub async fn until<T>(what: &str, attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    until_within(PATIENCE, what, attempt).await
}

/// [`until`], where the time allowed is part of what is checked.
pub async fn until_within<T>(patience: Duration, what: &str, attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    retry(patience, Duration::from_millis(100), what, attempt).await
}

/// Waits for something that happens in the background, and panics if it never does.
pub async fn until_true(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let attempt = async || {
        ensure!(holds().await, "it has not happened");
        Ok(())
    };
    retry(PATIENCE, Duration::from_millis(20), what, attempt).await.unwrap_or_else(|error| panic!("{error:#}"));
}

/// Awaits something once, and panics if it never ends.
pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

async fn retry<T>(
    patience: Duration,
    pause: Duration,
    what: &str,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let (deadline, mut last) = (Instant::now() + patience, anyhow!("no answer"));
    loop {
        match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) if Instant::now() < deadline => last = error,
            _ => return Err(last.context(format!("gave up waiting for {what}"))),
        }
        sleep(pause).await;
    }
}
