//! The rows of a CSV file, under the first row that has a column `text`.

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};
use serde_json::{Map, Value};

use super::{Lines, Row, claims::plain};

/// How many lines may come before the header.
const TITLE_LINES: usize = 20;
/// Divides nothing. A spreadsheet that saves one column need not quote a comma or a semicolon in it.
const NO_DELIMITER: u8 = 0x1f;

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// The delimiter and the names, if this line is the header.
fn header(line: &str) -> Option<(u8, StringRecord)> {
    let split = |delimiter| Some((delimiter, reader(line, delimiter).records().next()?.ok()?));
    let ways = [b'\t', b';', b',', NO_DELIMITER].into_iter().filter_map(split);
    ways.filter(|(_, names)| names.iter().any(|name| plain(name) == "text")).max_by_key(|(_, names)| names.len())
}

pub fn rows(text: &str) -> Result<Vec<Row>> {
    let mut start = 0;
    let found = text.split_inclusive('\n').take(TITLE_LINES).find_map(|line| {
        start += line.len();
        header(line)
    });
    let (delimiter, names) =
        found.context("No row at its top has a column `text`. Give the column of the memories that name.")?;
    let next = text[start..].lines().find(|line| !line.trim().is_empty());
    ensure!(
        names.len() > 1 || next.and_then(header).is_none(),
        "Two rows at its top could be the header. Remove the first."
    );
    let names: Vec<_> = names.iter().map(|name| name.trim().trim_matches('"')).collect();
    for (at, name) in names.iter().enumerate() {
        ensure!(
            name.is_empty() || !names[..at].iter().any(|other| other.eq_ignore_ascii_case(name)),
            "It has two columns `{name}`."
        );
    }

    let (mut reader, mut lines) = (reader(&text[start..], delimiter), Lines::of(text));
    let (mut record, mut rows, mut from) = (StringRecord::new(), Vec::new(), start);
    while reader.read_record(&mut record)? {
        let to = start + usize::try_from(reader.position().byte())?;
        let written = text[std::mem::replace(&mut from, to)..to].trim_start_matches('\n');
        // A spreadsheet saves an empty row of one column as delimiters too.
        if written.trim() != "```" && !record.iter().all(|cell| cell.trim_matches([' ', '\t', ',', ';']).is_empty()) {
            rows.push((lines.line_at(to - written.len()), fields(&names, &record, written)));
        }
    }
    Ok(rows)
}

fn fields(names: &[&str], record: &StringRecord, written: &str) -> Result<Map<String, Value>> {
    let more_lines = written.trim_end().matches('\n').count();
    if more_lines > 0 && written.matches('"').count() % 2 == 1 {
        bail!("A quote here is not closed, and takes in the next {more_lines} lines.");
    }
    // The reader drops the quotes of `"Ship it" she said`.
    let is_as_written = |cell: &str| written.contains(cell) || written.contains(&cell.replace('"', "\"\""));
    ensure!(
        record.iter().map(str::trim).all(is_as_written),
        "A cell goes on after its closing quote. Quote all of it, and double the quotes inside."
    );
    let mut fields = Map::new();
    for (at, cell) in record.iter().map(str::trim).enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let name = match names.get(at) {
            None => bail!("It has more cells than the header. Put quotes around a text that holds the delimiter."),
            Some(&"") => format!("column {}", at + 1),
            Some(name) => (*name).to_owned(),
        };
        fields.insert(name, cell.into());
    }
    ensure!(fields.keys().any(|name| plain(name) == "text"), "Its `text` is empty.");
    Ok(fields)
}
