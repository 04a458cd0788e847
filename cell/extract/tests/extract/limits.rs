//! What a file may cost, and what happens when something around it fails.

use std::time::Duration;

use super::pdf::{PDF, endless};
use super::*;

const NEVER: Duration = Duration::from_secs(3600);

/// More than the head of a page, so that a child starts, and then `tail`.
fn page_and(tail: BoxStream<'static, io::Result<Bytes>>) -> BoxStream<'static, io::Result<Bytes>> {
    chunks("<p>text".repeat(5000).as_bytes()).chain(tail).boxed()
}

#[tokio::test]
async fn endless_work_is_ended_by_either_clock() {
    for (cpu_seconds, deadline) in [(1, NEVER), (NEVER.as_secs(), Duration::from_millis(200))] {
        let extractor = extractor(Limits { cpu_seconds, deadline, ..Limits::default() });
        assert_eq!(read_with(&extractor, PDF, endless()).await.0, Reading::Unreadable);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_that_wants_ever_more_memory_dies() {
    let extractor = extractor(Limits { cpu_seconds: NEVER.as_secs(), deadline: NEVER, ..Limits::default() });
    let megabyte = Bytes::from(vec![b' '; 1 << 20]);
    let file = page_and(stream::repeat(megabyte).take(1536).map(Ok).boxed());
    let mut length = 0;
    let reading = extractor.extract("text/html", file, &mut |piece| length += piece.len()).await.unwrap();
    assert_eq!((reading, length), (Reading::Unreadable, 0));
}

#[tokio::test]
async fn text_stops_at_its_limit() {
    let extractor = extractor(Limits { text_bytes: 50_000, ..Limits::default() });
    for media_type in ["text/plain", "text/html"] {
        assert_eq!(read_with(&extractor, media_type, "a".repeat(50_000)).await.0, Reading::Text);
        let (reading, text) = read_with(&extractor, media_type, "a".repeat(500_000)).await;
        assert!(reading == Reading::Unreadable && text.len() <= 50_000);
    }
}

#[tokio::test]
async fn a_file_waits_its_turn_and_gets_it_when_the_other_is_dropped() {
    let extractor = extractor(Limits { children: 1, deadline: NEVER, ..Limits::default() });
    let mut ignore = |_: &str| {};
    let mut stalled = Box::pin(extractor.extract("text/html", page_and(stream::pending().boxed()), &mut ignore));
    assert!(futures::poll!(&mut stalled).is_pending());

    let mut waiting = Box::pin(read_with(&extractor, "text/html", "<p>next"));
    assert!(tokio::time::timeout(Duration::from_millis(200), &mut waiting).await.is_err());
    assert_eq!(read_with(&extractor, "text/plain", "no turn needed").await.0, Reading::Text);
    drop(stalled);
    assert_eq!(waiting.await, (Reading::Text, "next".into()));
}

#[tokio::test]
async fn a_failing_stream_is_an_error() {
    for media_type in ["text/plain", "text/html"] {
        let file = page_and(stream::iter([Err(io::ErrorKind::ConnectionReset.into())]).boxed());
        let outcome = extractor(Limits::default()).extract(media_type, file, &mut |_| {}).await;
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    }
}

#[tokio::test]
async fn a_missing_program_is_an_error() {
    let outcome = Extractor::new("/no/such/program".into()).extract(PDF, chunks(b"%PDF-"), &mut |_| {}).await;
    assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::NotFound);
}
