//! Text from attached files.
//!
//! Plain text is decoded in this process. Whatever needs a parser is read by a child process with limits, so that a
//! broken or hostile file costs that child and nothing else. No part of a file is written to disk.

mod child;
mod decode;
mod format;
mod parent;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use tokio::io::AsyncReadExt;
use tokio_util::io::StreamReader;

pub use child::{ChildArgs, child_main};
use format::Plan;
use parent::Children;

/// What came of reading a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Text,
    /// An image, a scanned PDF, an unknown binary or a blank file.
    NoText,
    /// Broken, encrypted, or past a limit. The sink may have been given a part of the text.
    Unreadable,
}

/// What reading files may cost.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Child processes at once. Further files wait their turn.
    pub children: usize,
    /// Of one child, from its start.
    pub deadline: Duration,
    /// Of one child.
    pub cpu_seconds: u64,
    /// Of one child. mimalloc maps 1 GiB before the limit is set, so under it a lower limit acts as 1 GiB.
    pub memory_bytes: u64,
    /// Of one file's text, as UTF-8.
    pub text_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            children: 2,
            deadline: Duration::from_secs(60),
            cpu_seconds: 20,
            memory_bytes: 1 << 30,
            text_bytes: 128 << 20,
        }
    }
}

pub struct Extractor {
    children: Children,
    text_bytes: u64,
}

impl Extractor {
    /// Changes whenever some file would give another text.
    pub const NAME: &str = "oml-extract 2";

    /// `program extract ARGS...` must call [`child_main`].
    pub fn new(program: PathBuf) -> Self {
        Self::with_limits(program, Limits::default())
    }

    pub fn with_limits(program: PathBuf, limits: Limits) -> Self {
        Self { children: Children::new(program, limits), text_bytes: limits.text_bytes }
    }

    /// Feeds a file's text to `sink` in pieces of at most 64 KiB, and reads no more of the file than that takes.
    ///
    /// Fails only if `file` does, or if a child cannot be started. Dropping the future kills the child.
    pub async fn extract(
        &self,
        media_type: &str,
        file: BoxStream<'static, io::Result<Bytes>>,
        sink: &mut (dyn FnMut(&str) + Send),
    ) -> io::Result<Reading> {
        let mut rest = StreamReader::new(futures::StreamExt::fuse(file));
        let mut head = Vec::new();
        (&mut rest).take(format::HEAD_BYTES).read_to_end(&mut head).await?;
        let file = head.as_slice().chain(rest);
        match format::plan(media_type, &head) {
            Plan::Decode(charset) => decode::pump(file, charset, self.text_bytes, sink).await,
            Plan::Parse(format, charset) => self.children.parse(format, charset, file, sink).await,
            Plan::Skip(reading) => Ok(reading),
        }
    }
}
