//! The extractor with its real child process, on files that the tests build.

mod docx;
mod html;
mod limits;
mod pdf;
mod text;

use std::io;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use oml_extract::{Extractor, Limits, Reading};

const BINARY: &str = "application/octet-stream";

fn extractor(limits: Limits) -> Extractor {
    Extractor::with_limits(env!("CARGO_BIN_EXE_oml-extract").into(), limits)
}

/// In chunks of an odd size, which cut through characters and magic numbers.
fn chunks(file: &[u8]) -> BoxStream<'static, io::Result<Bytes>> {
    let (first, rest) = file.split_at(file.len().min(3));
    let chunks: Vec<_> = [first].into_iter().chain(rest.chunks(4099)).map(Bytes::copy_from_slice).map(Ok).collect();
    stream::iter(chunks).boxed()
}

async fn read_with(extractor: &Extractor, media_type: &str, file: impl AsRef<[u8]>) -> (Reading, String) {
    let mut text = String::new();
    let mut sink = |piece: &str| {
        assert!(piece.len() <= 64 << 10);
        text.push_str(piece);
    };
    let reading = extractor.extract(media_type, chunks(file.as_ref()), &mut sink).await;
    (reading.expect("the file arrives and the child starts"), text)
}

async fn read(media_type: &str, file: impl AsRef<[u8]>) -> (Reading, String) {
    read_with(&extractor(Limits::default()), media_type, file).await
}

async fn text_of(media_type: &str, file: impl AsRef<[u8]>) -> String {
    let (reading, text) = read(media_type, file).await;
    assert_eq!(reading, Reading::Text, "{text}");
    text
}
