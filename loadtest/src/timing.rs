//! Timing calls, and keeping the figures: each is printed as a line of a table, and all can be saved as JSON.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

static FIGURES: Mutex<Vec<Value>> = Mutex::new(Vec::new());

fn keep(figure: Value) {
    FIGURES.lock().unwrap_or_else(PoisonError::into_inner).push(figure);
}

pub fn all_figures() -> Value {
    json!(*FIGURES.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn figure(what: &str, value: f64, unit: &str) {
    println!("{what:52} {value:10.2} {unit}");
    keep(json!({"what": what, "value": value, "unit": unit}));
}

pub async fn timed<T, E>(call: impl Future<Output = Result<T, E>>) -> Result<Duration, E> {
    let started = Instant::now();
    call.await.map(|_| started.elapsed())
}

/// Times one call, and gives its answer.
pub async fn once<T, E>(what: &str, call: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    let started = Instant::now();
    call.await.inspect(|_| figure(what, started.elapsed().as_secs_f64() * 1000.0, "ms"))
}

/// Makes the calls as fast as so many clients can.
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

/// Starts so many calls a second, whether or not the earlier ones have been answered. Each is timed from when it was
/// due.
pub async fn open_loop<T, E>(
    what: &str,
    rate: u32,
    calls: impl Iterator<Item = impl Future<Output = Result<T, E>>>,
) -> Result<(), E> {
    let started = Instant::now();
    let ticks = stream::iter(0..).then(async |number| {
        let due = started + Duration::from_secs(number) / rate;
        // Tokio's timer would add a millisecond or two to every call.
        let _ = tokio::task::spawn_blocking(move || std::thread::sleep(due - Instant::now())).await;
        due
    });
    let due = stream::iter(calls).zip(ticks).map(async |(call, due)| call.await.map(|_| due.elapsed()));
    let times = due.buffer_unordered(usize::MAX).try_collect().await?;
    report(what, times, started.elapsed());
    Ok(())
}

/// Gives the median, in ms.
pub fn report(what: &str, mut times: Vec<Duration>, over: Duration) -> f64 {
    times.sort_unstable();
    let at = |percent: usize| {
        times
            .get((times.len() * percent).div_ceil(100).saturating_sub(1))
            .map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
    };
    let (count, rate, [p50, p95, p99, max]) =
        (times.len(), times.len() as f64 / over.as_secs_f64(), [50, 95, 99, 100].map(at));
    println!("{what:52} {count:6} calls {rate:6.0}/s   p50 {p50:6.1}  p95 {p95:6.1}  p99 {p99:6.1}  max {max:6.1} ms");
    keep(
        json!({"what": what, "calls": count, "per_second": rate, "p50_ms": p50, "p95_ms": p95, "p99_ms": p99, "max_ms": max}),
    );
    p50
}
