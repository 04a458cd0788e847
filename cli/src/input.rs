//! Standard input.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use tokio::sync::mpsc;

/// Whether a person is likely to be typing.
pub fn is_terminal() -> bool {
    io::stdin().is_terminal()
}

/// All of the input, less its last line ending.
pub fn text(most_bytes: usize) -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin()
        .take((most_bytes + "\r\n".len() + 1) as u64)
        .read_to_end(&mut bytes)
        .context("Cannot read standard input")?;
    if bytes.pop_if(|last| *last == b'\n').is_some() {
        bytes.pop_if(|last| *last == b'\r');
    }
    ensure!(bytes.len() <= most_bytes, "Standard input is too long; the limit is {most_bytes} bytes.");
    String::from_utf8(bytes).context("Standard input is not UTF-8")
}

pub type Lines = mpsc::UnboundedReceiver<Vec<u8>>;

/// The input's lines as they come.
///
/// A plain thread reads them, because the runtime could not shut down while a read of its own was waiting. It never
/// stops for a slow consumer, so a peer that writes everything before it reads anything cannot deadlock.
pub fn lines() -> Lines {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lock().split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}
