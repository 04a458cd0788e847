//! How to read a file, told from its first bytes and its media type.

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;

use crate::Reading;

pub const HEAD_BYTES: u64 = 8 << 10;
const DOCX: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
const PDF_MAGIC: &[u8] = b"%PDF-";

/// What a child can parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Html,
    Pdf,
    Docx,
    /// An archive that may be a DOCX. Only its index, which comes last, can tell.
    Zip,
}

impl Format {
    pub fn argument(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Pdf => "pdf",
            Self::Docx => "docx",
            Self::Zip => "zip",
        }
    }
}

pub enum Plan {
    Decode(&'static Encoding),
    Parse(Format, &'static Encoding),
    Skip(Reading),
}

/// Content outranks the media type, so that a wrong label hides nothing from the scan.
pub fn plan(media_type: &str, head: &[u8]) -> Plan {
    let label: Mime = media_type.trim().parse().unwrap_or(mime::APPLICATION_OCTET_STREAM);
    let essence = label.essence_str();
    let charset = label.get_param(mime::CHARSET);
    let charset = charset.and_then(|name| Encoding::for_label_no_replacement(name.as_str().as_bytes()));
    let charset = charset.unwrap_or(UTF_8);
    let is_text = looks_like_text(&label, &charset.decode(head).0);

    // Viewers allow a kilobyte before a PDF's header, but a text may also just mention one.
    let pdf_header = head.windows(PDF_MAGIC.len()).take(1024).position(|bytes| bytes == PDF_MAGIC);
    if head.starts_with(b"PK\x03\x04") {
        Plan::Parse(if essence == DOCX { Format::Docx } else { Format::Zip }, charset)
    } else if pdf_header.is_some_and(|at| at == 0 || essence == "application/pdf" || !is_text) {
        Plan::Parse(Format::Pdf, charset)
    } else if is_text && matches!(essence, "text/html" | "application/xhtml+xml") {
        Plan::Parse(Format::Html, charset)
    } else if is_text {
        Plan::Decode(charset)
    } else if label.type_() == mime::TEXT || matches!(essence, DOCX | "application/pdf" | "application/json") {
        Plan::Skip(Reading::Unreadable)
    } else {
        Plan::Skip(Reading::NoText)
    }
}

/// A tenth of compressed data is control characters. A text has next to none, whatever its charset.
fn looks_like_text(label: &Mime, head: &str) -> bool {
    let count = |wanted: fn(char) -> bool| head.chars().filter(|&c| wanted(c)).count();
    let controls = count(|c| c.is_ascii_control() && !c.is_whitespace() && c != '\x1b');
    let undecoded = count(|c| c == char::REPLACEMENT_CHARACTER);
    let all = head.chars().count();
    match label.type_() {
        mime::IMAGE | mime::AUDIO | mime::VIDEO => controls + undecoded == 0,
        mime::TEXT => controls <= 1 + all / 32,
        _ => controls <= all / 32 && undecoded <= all / 2,
    }
}
