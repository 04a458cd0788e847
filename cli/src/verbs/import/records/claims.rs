//! What each store's record becomes.

use anyhow::{Context, Result, bail};
use oml_api::memories::NewMemory;
use oml_domain::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::dates::{self, DateOrder};

const OCCURRED: &[&str] = &["occurredat", "createdat", "date", "timestamp"];
const VALID: [&str; 2] = ["validfrom", "validuntil"];
/// The fields of the MCP memory server's relations, and of mem0's.
const RELATIONS: [[&str; 3]; 3] =
    [["from", "relationtype", "to"], ["source", "relationship", "destination"], ["source", "relationship", "target"]];
/// What a listing of memories has that is of its own deployment, and cannot be written.
const OF_A_LISTING: [&str; 13] = [
    "id",
    "state",
    "workarea",
    "author",
    "createdat",
    "history",
    "selfsigned",
    "disputed",
    "truncated",
    "edges",
    "kindof",
    "supersededby",
    "supersedes",
];

/// A field's name in one spelling, so that `createdAt` is `Created at`.
pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn dates_in(row: &Map<String, Value>) -> impl Iterator<Item = &str> {
    let is_date = |name: &str| OCCURRED.contains(&name) || VALID.contains(&name);
    row.iter().filter(move |(name, _)| is_date(&plain(name))).filter_map(|(_, value)| value.as_str())
}

/// The fields that have not been used yet: each one's plain name, its name as written, and its value.
struct Record {
    fields: Vec<(String, String, Value)>,
    dates: Option<DateOrder>,
}

pub fn of(row: Map<String, Value>, dates: Option<DateOrder>) -> Result<Vec<NewMemory>> {
    let fields = row.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (plain(&name), name, value));
    let record = Record { fields: fields.collect(), dates };
    let has = |names: &[&str]| names.iter().all(|name| record.fields.iter().any(|field| field.0 == *name));
    if has(&["text"]) {
        let is_listed = has(&["id", "state", "author", "selfsigned"]);
        record.own(is_listed).map(|claim| vec![claim])
    } else if has(&["memory"]) {
        record.mem0().map(|claim| vec![claim])
    } else if has(&["namespace", "key", "value"]) {
        record.langgraph().map(|claim| vec![claim])
    } else if let Some(names) = RELATIONS.into_iter().find(|names| has(names)) {
        record.relation(names).map(|claim| vec![claim])
    } else if has(&["name", "entitytype"]) || has(&["name", "observations"]) {
        record.entity()
    } else {
        bail!("It has no `text` or `memory`, and is no entity, relation or LangGraph item.")
    }
}

impl Record {
    /// The first of these fields that there is.
    fn take(&mut self, names: &[&str]) -> Option<(String, Value)> {
        let at = names.iter().find_map(|name| self.fields.iter().position(|field| field.0 == *name))?;
        let (_, name, value) = self.fields.remove(at);
        Some((name, value))
    }

    fn text(&mut self, names: &[&str]) -> Result<Option<String>> {
        match self.take(names) {
            None => Ok(None),
            Some((_, Value::String(text))) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
            Some((_, Value::Number(number))) => Ok(Some(number.to_string())),
            Some((name, _)) => bail!("Its `{name}` is no text."),
        }
    }

    fn needed(&mut self, name: &str) -> Result<String> {
        self.text(&[name])?.with_context(|| format!("Its `{name}` is empty."))
    }

    /// A list or an object, which a table's cell holds as JSON text.
    fn json<T: DeserializeOwned + Default>(&mut self, names: &[&str], what: &str) -> Result<T> {
        let Some((name, value)) = self.take(names) else { return Ok(T::default()) };
        let read = value.as_str().map_or_else(|| T::deserialize(&value), serde_json::from_str);
        let read = read.ok().with_context(|| format!("Its `{name}` is no {what}."))?;
        value.as_str().map_or(Ok(()), super::json::check_integers).map(|()| read)
    }

    /// A list, or a text with commas or semicolons.
    fn list(&mut self, names: &[&str]) -> Result<Vec<String>> {
        let is_text = |field: &(String, String, Value)| {
            names.contains(&field.0.as_str()) && field.2.as_str().is_some_and(|text| !text.starts_with('['))
        };
        if !self.fields.iter().any(is_text) {
            return self.json(names, "list of texts");
        }
        let text = self.text(names)?.unwrap_or_default();
        Ok(text.split([',', ';']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }

    /// One of the API's words, in any letter case.
    fn word<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let read = |text: String| {
            T::deserialize(json!(text.trim().to_lowercase())).with_context(|| format!("Its `{name}` cannot be read"))
        };
        self.text(&[name])?.map(read).transpose()
    }

    fn time(&mut self, names: &[&str]) -> Result<Option<Timestamp>> {
        self.text(names)?.map(|text| dates::parse(&text, self.dates)).transpose()
    }

    /// Its metadata, and with that each field that has no other place, so that nothing is lost.
    fn rest(mut self) -> Result<Map<String, Value>> {
        let mut metadata: Map<String, Value> = self.json(&["metadata"], "JSON object")?;
        for (_, name, value) in self.fields.into_iter().filter(|field| field.2 != json!([])) {
            let name =
                if metadata.get(&name).is_some_and(|other| *other != value) { format!("record.{name}") } else { name };
            metadata.insert(name, value);
        }
        Ok(metadata)
    }

    fn own(mut self, is_listed: bool) -> Result<NewMemory> {
        let confidence = self.text(&["confidence"])?.map(|number| {
            number
                .replace(',', ".")
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite())
                .context("Its `confidence` is no number.")
        });
        let claim = NewMemory {
            text: self.needed("text")?,
            title: self.text(&["title"])?,
            subject: self.text(&["subject", "userid"])?,
            key: self.text(&["key"])?,
            thread: self.text(&["thread"])?,
            correlation_id: self.text(&["correlationid"])?,
            causation_id: self.text(&["causationid"])?,
            tags: self.list(&["tags"])?,
            entities: self.list(&["entities"])?,
            derives_from: self.json(&["derivesfrom"], "list of ids")?,
            kind: self.word("kind")?,
            tier: self.word("tier")?,
            retention: self.word("retention")?,
            confidence: confidence.transpose()?,
            occurred_at: self.time(OCCURRED)?,
            valid_from: self.time(&VALID[..1])?,
            valid_until: self.time(&VALID[1..])?,
            ..NewMemory::default()
        };
        self.fields.retain(|field| !is_listed || !OF_A_LISTING.contains(&field.0.as_str()));
        Ok(NewMemory { metadata: self.rest()?, ..claim })
    }

    fn mem0(mut self) -> Result<NewMemory> {
        let claim = NewMemory {
            text: self.needed("memory")?,
            subject: self.text(&["userid"])?,
            key: self.text(&["id"])?.map(|id| format!("mem0:{id}")),
            tags: self.list(&["categories"])?,
            occurred_at: self.time(OCCURRED)?,
            ..NewMemory::default()
        };
        // They change from one export to the next without the memory's changing.
        self.fields.retain(|field| !["hash", "score", "updatedat"].contains(&field.0.as_str()));
        Ok(NewMemory { metadata: self.rest()?, ..claim })
    }

    /// As the Python client's store writes it, so that a graph finds it there.
    fn langgraph(mut self) -> Result<NewMemory> {
        let (namespace, key) = (self.json::<Vec<String>>(&["namespace"], "list of texts")?, self.needed("key")?);
        let (value, mut texts) = (Value::Object(self.json(&["value"], "JSON object")?), Vec::new());
        leaves(&value, &mut texts);
        let text = if texts.iter().all(|text| text.trim().is_empty()) { value.to_string() } else { texts.join("\n") };
        let mut metadata =
            Map::from_iter(namespace.iter().enumerate().map(|(depth, part)| (format!("ns{depth}"), json!(part))));
        let path = json!([&namespace[..], std::slice::from_ref(&key)].concat()).to_string();
        anyhow::ensure!(
            oml_domain::claim::nfc(path.clone()) == path,
            "Its namespace or key is not in Unicode NFC, so it could meet another."
        );
        metadata.extend(
            [("namespace", json!(namespace)), ("key", json!(key)), ("value", value)]
                .map(|(name, value)| (name.to_owned(), value)),
        );
        Ok(NewMemory { text, key: Some(path), metadata, occurred_at: self.time(OCCURRED)?, ..NewMemory::default() })
    }

    /// A claim that names both ends, which `trace` then walks whether or not either has other claims.
    fn relation(mut self, [from, relation, to]: [&str; 3]) -> Result<NewMemory> {
        let (from, relation, to) = (self.needed(from)?, self.needed(relation)?, self.needed(to)?);
        let text = format!("{from} {} {to}", relation.replace('_', " "));
        Ok(NewMemory { text, entities: vec![from, to], tags: vec![relation], ..NewMemory::default() })
    }

    /// A claim for each observation, so that each is reviewed on its own.
    fn entity(mut self) -> Result<Vec<NewMemory>> {
        let (name, sort) = (self.needed("name")?, self.text(&["entitytype"])?);
        let mut observations: Vec<String> = self.json(&["observations"], "list of texts")?;
        observations.retain(|observation| !observation.trim().is_empty());
        if observations.is_empty() {
            observations.push(sort.clone().context("It has neither a type nor an observation.")?);
        }
        let claim = |observation| NewMemory {
            text: format!("{name}: {observation}"),
            entities: vec![name.clone()],
            tags: Vec::from_iter(sort.clone()),
            ..NewMemory::default()
        };
        Ok(observations.into_iter().map(claim).collect())
    }
}

fn leaves<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| leaves(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| leaves(field, texts)),
        _ => {}
    }
}
