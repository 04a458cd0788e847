//! Files of many records: other stores' exports, our own JSON lines, and CSV.

mod claims;
mod dates;
mod json;
mod table;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use anyhow::{Result, anyhow, ensure};
pub use dates::DateOrder;
use oml_api::{Client, memories::NewMemory};
use oml_domain::Name;
use serde_json::{Map, Value};

use super::Report;

const LARGEST: u64 = 256 << 20;

/// A record's fields, or why they cannot be read, with the line on which it begins.
type Row = (usize, Result<Map<String, Value>>);

#[derive(Clone, Copy)]
pub enum Format {
    Table,
    Json,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "csv" | "tsv" => Some(Self::Table),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            _ => None,
        }
    }
}

pub async fn import(
    client: &Client,
    workarea: &Name,
    path: &Path,
    format: Format,
    dates: Option<DateOrder>,
    report: &mut Report,
) -> Result<()> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    ensure!(file.metadata()?.len() <= LARGEST, "It is over the limit of {} MiB. Split it.", LARGEST >> 20);
    file.take(LARGEST).read_to_end(&mut bytes)?;
    let mut claims = Vec::new();
    for (line, claim) in read(&bytes, format, dates)? {
        let source = format!("{}, line {line}", path.display());
        match claim {
            Ok(claim) => claims.push((source, NewMemory { workarea: Some(workarea.clone()), ..claim })),
            Err(error) => report.refuse(source, error)?,
        }
    }
    report.submit(client, claims).await.map(drop)
}

fn read(bytes: &[u8], format: Format, dates: Option<DateOrder>) -> Result<Vec<(usize, Result<NewMemory>)>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "It is not in UTF-8. Save it again as UTF-8 (in a spreadsheet: CSV UTF-8).");
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let rows = match format {
        Format::Table => table::rows(&text)?,
        Format::Json => json::rows(&text)?,
    };
    let dates = dates.or_else(|| DateOrder::shown_by(rows.iter().flat_map(|(_, row)| row).flat_map(claims::dates_in)));
    let mut claims = Vec::new();
    for (line, row) in rows {
        match row.and_then(|row| claims::of(row, dates)) {
            Ok(made) => claims.extend(made.into_iter().map(|claim| (line, Ok(claim)))),
            Err(error) => claims.push((line, Err(error))),
        }
    }
    // Two versions under one key would replace each other again on every run.
    let mut last = HashMap::new();
    for (line, claim) in claims.iter_mut().rev() {
        if let Ok(this @ NewMemory { key: Some(key), subject, .. }) = &*claim
            && let whole = serde_json::to_string(this)?
            && let (later, kept) = last.entry((key.clone(), subject.clone())).or_insert((*line, whole.clone()))
            && *kept != whole
        {
            *claim = Err(anyhow!("Line {later} has the same key, and replaces it."));
        }
    }
    Ok(claims)
}

/// Tells the line of each position, as long as they are asked for in order.
struct Lines<'a> {
    text: &'a str,
    at: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, at: 0, line: 1 }
    }

    fn line_at(&mut self, at: usize) -> usize {
        let from = std::mem::replace(&mut self.at, at);
        self.line += self.text.as_bytes()[from..at].iter().filter(|byte| **byte == b'\n').count();
        self.line
    }
}
