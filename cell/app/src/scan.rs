//! Running the scanners: over a claim, and over a file's text as it streams past.

use std::sync::Arc;

use oml_domain::{
    Claim,
    attachment::KEPT_TEXT,
    scan::{self, Findings},
};

use crate::ports::{SCAN_CONTEXT, Scanner};

#[derive(Clone)]
pub struct Scanners(pub Arc<[Box<dyn Scanner>]>);

impl Scanners {
    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|scanner| scanner.name().to_owned()).collect()
    }

    pub fn scan(&self, findings: &mut Findings, field: &str, offset: usize, text: &str) {
        self.0.iter().for_each(|scanner| findings.add(field, offset, scanner.scan(text)));
    }

    pub fn scan_claim(&self, claim: &Claim) -> Findings {
        let mut findings = Findings::default();
        scan::fields(claim).iter().for_each(|(field, text)| self.scan(&mut findings, field, 0, text));
        findings
    }
}

/// Scans a text that comes in pieces, and keeps the start of it.
pub struct TextSink<'a> {
    scanners: &'a Scanners,
    /// What is yet to be scanned, after the end of what was.
    window: String,
    offset: usize,
    findings: Findings,
    kept: String,
}

/// The name of a file's text in its findings, until a claim cites it.
pub const FILE_FIELD: &str = "file";
const WINDOW: usize = 64 << 10;

impl<'a> TextSink<'a> {
    pub fn new(scanners: &'a Scanners) -> Self {
        Self { scanners, window: String::new(), offset: 0, findings: Findings::default(), kept: String::new() }
    }

    pub fn push(&mut self, piece: &str) {
        if self.kept.len() == self.offset + self.window.len() {
            self.kept.push_str(&piece[..piece.floor_char_boundary(KEPT_TEXT - self.kept.len())]);
        }
        self.window.push_str(piece);
        if self.window.len() >= WINDOW {
            self.scanners.scan(&mut self.findings, FILE_FIELD, self.offset, &self.window);
            // Far more overlap than a match needs, since invisible characters can stretch one.
            let scanned = self.window.floor_char_boundary(self.window.len() - 8 * SCAN_CONTEXT);
            self.window.drain(..scanned);
            self.offset += scanned;
        }
    }

    /// The findings, the text that is kept, and whether that is all of it.
    pub fn finish(mut self) -> (Findings, String, bool) {
        self.scanners.scan(&mut self.findings, FILE_FIELD, self.offset, &self.window);
        let is_whole = self.kept.len() == self.offset + self.window.len();
        (self.findings, self.kept, is_whole)
    }
}
