//! Timing calls, and printing what they took.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};

pub async fn timed<T, E>(call: impl Future<Output = Result<T, E>>) -> Result<Duration, E> {
    let started = Instant::now();
    call.await.map(|_| started.elapsed())
}

/// Makes the calls, `clients` at a time, and prints a line of figures.
pub async fn measure<T, E>(
    what: &str,
    clients: usize,
    calls: impl Iterator<Item = impl Future<Output = Result<T, E>>>,
) -> Result<(), E> {
    let started = Instant::now();
    let times = stream::iter(calls).map(timed).buffer_unordered(clients).try_collect().await?;
    report(&format!("{what}, {clients} at once"), times, started.elapsed());
    Ok(())
}

pub fn report(what: &str, mut times: Vec<Duration>, over: Duration) {
    times.sort_unstable();
    let at = |percent: usize| {
        times
            .get((times.len() * percent).div_ceil(100).saturating_sub(1))
            .map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
    };
    let (count, rate) = (times.len(), times.len() as f64 / over.as_secs_f64());
    println!(
        "{what:32} {count:6} calls {rate:7.0}/s   p50 {:6.1}  p95 {:6.1}  p99 {:6.1}  max {:6.1} ms",
        at(50),
        at(95),
        at(99),
        at(100)
    );
}
