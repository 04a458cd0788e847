//! Starting, feeding and ending the children.

use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;

use encoding_rs::{Encoding, UTF_8};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::Semaphore;

use crate::format::Format;
use crate::{Limits, Reading, decode};

pub struct Children {
    program: PathBuf,
    limits: Limits,
    turns: Semaphore,
}

impl Children {
    pub fn new(program: PathBuf, limits: Limits) -> Self {
        Self { program, limits, turns: Semaphore::new(limits.children) }
    }

    pub async fn parse(
        &self,
        format: Format,
        charset: &'static Encoding,
        file: impl AsyncBufRead + Unpin,
        sink: &mut (dyn FnMut(&str) + Send),
    ) -> io::Result<Reading> {
        let _turn = self.turns.acquire().await.map_err(io::Error::other)?;
        let mut child = Command::new(&self.program)
            .args(["extract", format.argument(), "--charset", charset.name()])
            .args(["--cpu-seconds", &self.limits.cpu_seconds.to_string()])
            .args(["--memory-bytes", &self.limits.memory_bytes.to_string()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // A parser's panic may quote the file, which must not reach the log.
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let outcome = tokio::time::timeout(self.limits.deadline, self.converse(&mut child, file, sink)).await;
        // The turn passes on only once the memory is free. An error means that the child has already gone.
        child.kill().await.ok();
        outcome.unwrap_or(Ok(Reading::Unreadable))
    }

    async fn converse(
        &self,
        child: &mut Child,
        file: impl AsyncBufRead + Unpin,
        sink: &mut (dyn FnMut(&str) + Send),
    ) -> io::Result<Reading> {
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut text = pin!(decode::pump(stdout, UTF_8, self.limits.text_bytes, sink));
        let reading = tokio::select! {
            fed = feed(file, stdin) => {
                fed?;
                text.await?
            }
            reading = &mut text => reading?,
        };
        let whole = reading != Reading::Unreadable && child.wait().await?.success();
        Ok(if whole { reading } else { Reading::Unreadable })
    }
}

/// Fails only if the file does: a child that stops reading gives its reason by how it exits.
async fn feed(mut file: impl AsyncBufRead + Unpin, mut stdin: ChildStdin) -> io::Result<()> {
    loop {
        let bytes = file.fill_buf().await?;
        let length = bytes.len();
        if length == 0 || stdin.write_all(bytes).await.is_err() {
            return Ok(());
        }
        file.consume(length);
    }
}
