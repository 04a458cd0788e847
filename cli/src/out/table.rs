//! Columns, fitted to the terminal's width when there is one.

use std::fmt::Display;

use anyhow::Result;
use comfy_table::{ColumnConstraint, ContentArrangement, Width, presets};
use serde::Serialize;
use serde_json::Value;

use super::visible::Visible;

const NARROWEST: u16 = 24;

/// A table without borders. Only its last column wraps, so that an id can always be copied whole.
pub struct Table(comfy_table::Table);

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let mut table = Self::bare();
        table.0.set_header(header.iter().map(|title| title.to_uppercase()));
        table
    }

    pub fn bare() -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        Self(table)
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.0.add_row(cells.iter().map(|cell| Visible::line(cell).as_str().to_owned()));
    }

    pub fn print(mut self) -> Result<()> {
        let count = self.0.column_count();
        for column in self.0.column_iter_mut() {
            if column.index + 1 < count {
                column.set_padding((0, 2)).set_constraint(ColumnConstraint::ContentWidth);
            } else {
                column.set_padding((0, 0)).set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(NARROWEST)));
            }
        }
        self.0.lines().try_for_each(|line| super::line(line.trim_end()))
    }
}

/// Lines broken to leave `margin` columns of the terminal free.
pub(super) fn wrapped(lines: impl Iterator<Item = Visible>, margin: usize) -> Vec<String> {
    let lines = lines.map(|line| line.as_str().to_owned());
    let Table(mut table) = Table::bare();
    let Some(width) = table.width() else { return lines.collect() };
    table.set_width(width.saturating_sub(margin as u16).max(NARROWEST)).add_rows(lines.map(|line| [line]));
    for column in table.column_iter_mut() {
        column.set_padding((0, 0));
    }
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}

/// Every field that has a value, under its name in the API: those in `first`, then the rest, less those in `omit`.
///
/// It goes by the serialized form, so that a field added to a wire type is shown without a change here.
pub fn record(value: &impl Serialize, first: &[&str], omit: &[&str]) -> Result<()> {
    let mut table = Table::bare();
    fields(value, first, omit).iter().for_each(|(name, text)| table.row(&[name, text]));
    table.print()
}

/// What [`record`] prints.
pub fn fields(value: &impl Serialize, first: &[&str], omit: &[&str]) -> Vec<(String, String)> {
    let Ok(Value::Object(fields)) = serde_json::to_value(value) else { return Vec::new() };
    let mut fields = Vec::from_iter(fields.iter().filter(|(name, _)| !omit.contains(&name.as_str())));
    fields.sort_by_key(|(name, _)| first.iter().position(|early| early == name).unwrap_or(first.len()));
    fields.into_iter().map(|(name, value)| (name.clone(), plain(value))).filter(|(_, text)| !text.is_empty()).collect()
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => super::joined(items.iter().map(plain)),
        other => other.to_string(),
    }
}
