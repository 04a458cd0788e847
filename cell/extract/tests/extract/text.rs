//! Files that need no child. The extractor here could not start one.

use super::*;

async fn read(media_type: &str, file: impl AsRef<[u8]>) -> (Reading, String) {
    read_with(&Extractor::new("/no/such/program".into()), media_type, file).await
}

#[tokio::test]
async fn text_is_read_whatever_it_is_called() {
    let text = "# Größe\r\n\r\nA PDF starts with %PDF-1.7, <b>not</b> this.";
    for media_type in ["text/markdown", "application/json", BINARY, "image/png", "", "text/plain; charset=what"] {
        assert_eq!(read(media_type, text).await, (Reading::Text, text.into()), "{media_type}");
    }
}

#[tokio::test]
async fn a_byte_order_mark_decides_and_then_the_charset() {
    let utf16: Vec<u8> = "\u{feff}café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (media_type, file) in [
        (BINARY, utf16.as_slice()),
        ("text/plain; charset=utf-16le", &utf16[2..]),
        ("text/plain; charset=latin1", "\u{feff}café".as_bytes()),
        ("Text/CSV; Charset=\"Windows-1252\"", b"caf\xe9"),
    ] {
        assert_eq!(read(media_type, file).await, (Reading::Text, "café".into()), "{media_type}");
    }
}

#[tokio::test]
async fn stray_bytes_do_not_hide_the_rest() {
    assert_eq!(read("text/plain", b"\0caf\xe9 au lait").await, (Reading::Text, "caf\u{fffd} au lait".into()));
}

#[tokio::test]
async fn a_long_text_arrives_whole() {
    let text = "a€😀".repeat(30_000);
    assert_eq!(read("text/plain", &text).await, (Reading::Text, text));
    let widest = read("text/plain; charset=windows-1252", [0x80; 100_000]).await;
    assert_eq!(widest, (Reading::Text, "€".repeat(100_000)));
}

#[tokio::test]
async fn a_binary_has_no_text_and_is_unreadable_if_it_should() {
    let noise: Vec<u8> = (0..=255).cycle().take(20_000).collect();
    assert_eq!(read("image/png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").await, (Reading::NoText, String::new()));
    assert_eq!(read(BINARY, &noise).await, (Reading::NoText, String::new()));
    for media_type in ["text/plain", "text/html", "application/pdf", docx::DOCX] {
        assert_eq!(read(media_type, &noise).await, (Reading::Unreadable, String::new()));
    }
}

#[tokio::test]
async fn a_blank_file_has_no_text() {
    for file in ["", " \r\n"] {
        assert_eq!(read("text/plain", file).await.0, Reading::NoText);
    }
}
