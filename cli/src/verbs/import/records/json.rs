//! The records of a JSON document or of JSON lines, whatever the file is named.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::value::RawValue;

use super::{Lines, Row};

/// The fields under which a document lists its records.
const LISTS: [&str; 5] = ["results", "items", "memories", "entities", "relations"];

pub fn rows(text: &str) -> Result<Vec<Row>> {
    let filled = || text.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_object = |line: &str| line.starts_with('{') && serde_json::from_str::<&RawValue>(line).is_ok();
    let mut records = match serde_json::from_str::<&RawValue>(text) {
        Ok(document) => within(document.get()),
        // In a document that is indented, no line at the margin is a whole object.
        Err(_) if text.lines().any(is_object) || filled().next().is_none() => filled().flat_map(within).collect(),
        Err(error) => bail!("It is not valid JSON: {error}."),
    };
    let (position, mut lines) = (|record: &str| record.as_ptr().addr() - text.as_ptr().addr(), Lines::of(text));
    records.sort_by_key(|record| position(record));
    let row = |record: &str| {
        let fields = serde_json::from_str(record).map_err(|error| match error.is_data() {
            true => anyhow!("It is no JSON object."),
            false => anyhow!("It is not valid JSON, at column {}.", error.column()),
        });
        (lines.line_at(position(record)), fields.and_then(|fields| check_integers(record).map(|()| fields)))
    };
    Ok(records.into_iter().map(row).collect())
}

/// Refuses valid JSON that has an integer which reading it would round.
pub fn check_integers(json: &str) -> Result<()> {
    if json.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() < 19) {
        return Ok(());
    }
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        return items.iter().try_for_each(|item| check_integers(item.get()));
    }
    if let Ok(fields) = serde_json::from_str::<HashMap<String, &RawValue>>(json) {
        return fields.values().try_for_each(|field| check_integers(field.get()));
    }
    let is_integer = json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    ensure!(
        !is_integer || json.parse::<i64>().is_ok() || json.parse::<u64>().is_ok(),
        "It has an integer of more than 64 bits. Put it in quotes."
    );
    Ok(())
}

/// The records that a piece of JSON lists, or else itself.
fn within(json: &str) -> Vec<&str> {
    fn listed(json: &str) -> Option<Vec<&str>> {
        Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
    }
    let fields: HashMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    let named = || {
        fields.iter().map(|(name, list)| (name.to_lowercase(), list)).filter(|(name, _)| LISTS.contains(&name.as_str()))
    };
    let lists: Vec<_> = named().filter_map(|(_, list)| listed(list.get())).collect();
    // A record can have such a list too, but then it has other fields beside, and no records in the list.
    let is_wrapper = !lists.is_empty()
        && !fields.keys().any(|name| {
            ["text", "memory", "value", "observations", "entitytype"].contains(&name.to_lowercase().as_str())
        })
        && (lists.len() == fields.len()
            || lists.iter().flatten().any(|item| item.starts_with('{'))
            || named().any(|(name, _)| name == "results"));
    if is_wrapper { lists.concat() } else { listed(json).unwrap_or_else(|| vec![json]) }
}
