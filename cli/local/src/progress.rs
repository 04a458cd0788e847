//! Progress on stderr: a bar on a terminal, and plain lines in a log.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use indicatif::{DecimalBytes, ProgressBar, ProgressFinish, ProgressStyle};

/// How many lines a whole download writes to a log.
const STEPS: u64 = 5;

pub fn say(line: &str) {
    // A closed stderr is no reason to fail a download.
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// One download of a known size.
pub struct Progress {
    bar: ProgressBar,
    total: u64,
    steps_told: AtomicU64,
}

impl Progress {
    pub fn start(what: &str, total: u64) -> Self {
        say(&format!("Downloading {what} ({})", DecimalBytes(total)));
        let style = ProgressStyle::with_template("  {bar:40} {decimal_bytes} of {decimal_total_bytes}, {eta} left")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, total: total.max(1), steps_told: AtomicU64::new(0) }
    }

    pub fn reach(&self, bytes: u64) {
        self.bar.set_position(bytes);
        let step = bytes.min(self.total) * STEPS / self.total;
        if self.bar.is_hidden() && self.steps_told.fetch_max(step, Ordering::Relaxed) < step {
            say(&format!("  {}%", step * 100 / STEPS));
        }
    }
}
