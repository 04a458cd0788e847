//! From a stream of bytes to pieces of text, in constant memory.

use std::io;

use encoding_rs::Encoding;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::Reading;

/// A byte decodes to at most three, which keeps a piece under 64 KiB.
const STEP_BYTES: usize = 20 << 10;

/// A byte order mark outranks `charset`. Bytes that are not valid become U+FFFD, and NULs are left out.
pub async fn pump(
    mut input: impl AsyncRead + Unpin,
    charset: &'static Encoding,
    limit: u64,
    sink: &mut (dyn FnMut(&str) + Send),
) -> io::Result<Reading> {
    let mut decoder = charset.new_decoder();
    let mut bytes = Vec::with_capacity(STEP_BYTES);
    let mut piece = String::with_capacity(64 << 10);
    let (mut total, mut reading) = (0, Reading::NoText);
    loop {
        // Whole steps make the pieces the same, however the bytes arrive.
        bytes.clear();
        let last = (&mut input).take(STEP_BYTES as u64).read_to_end(&mut bytes).await? < STEP_BYTES;
        piece.clear();
        let (_, read, _) = decoder.decode_to_string(&bytes, &mut piece, last);
        debug_assert_eq!(read, bytes.len());
        if piece.contains('\0') {
            piece.retain(|c| c != '\0');
        }
        total += piece.len() as u64;
        if total > limit {
            return Ok(Reading::Unreadable);
        }
        if !piece.trim_start().is_empty() {
            reading = Reading::Text;
        }
        if !piece.is_empty() {
            sink(&piece);
        }
        if last {
            return Ok(reading);
        }
        // An input that is always ready would otherwise keep the thread for the whole file.
        tokio::task::yield_now().await;
    }
}
