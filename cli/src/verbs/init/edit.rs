//! Adding to a settings file, and keeping all else in it as it is, comments too.

use std::{fs, io, path::PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, value};

const SERVER: &str = "oml";
/// Tells our hook from the user's others.
const OUR_HOOK: &str = " brief --hook ";

/// A file's new text.
pub struct Edit(PathBuf, String);

impl Edit {
    fn of(path: PathBuf, change: impl FnOnce(&str) -> Result<String>) -> Result<Self> {
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => read,
        };
        let changed = text.map_err(anyhow::Error::from).and_then(|text| {
            let rest = text.trim_start_matches('\u{feff}');
            Ok(format!("{}{}", &text[..text.len() - rest.len()], change(rest)?))
        });
        Ok(Self(
            path.clone(),
            changed.with_context(|| format!("Cannot edit {}, so nothing was changed", path.display()))?,
        ))
    }

    fn json(path: PathBuf, change: impl FnOnce(CstObject) -> Option<()>) -> Result<Self> {
        Self::of(path, |text| {
            let root =
                CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| anyhow::anyhow!("{error}"))?;
            root.object_value_or_create().and_then(change).context("It is not in the form that its client reads.")?;
            Ok(root.to_string())
        })
    }

    /// Sets the fields of our server under `list`. Any other that it has stays.
    pub fn field(path: PathBuf, list: &str, server: &Value) -> Result<Self> {
        Self::json(path, |root| {
            let ours = root.object_value_or_create(list)?.object_value_or_create(SERVER)?;
            for (name, value) in server.as_object()? {
                match ours.get(name) {
                    Some(field) => field.set_value(input(value)),
                    None => drop(ours.append(name, input(value))),
                }
            }
            Some(())
        })
    }

    /// Adds a hook for `event`, unless it is there. One of ours that differs is replaced, if it stands alone.
    pub fn hook(path: PathBuf, event: &str, hook: &Value, version: Option<u8>) -> Result<Self> {
        Self::json(path, |root| {
            if let Some(version) = version.filter(|_| root.get("version").is_none()) {
                root.append("version", input(&version.into()));
            }
            let hooks = root.object_value_or_create("hooks")?.array_value_or_create(event)?;
            match hooks.elements().into_iter().find(|element| element.to_string().contains(OUR_HOOK)) {
                Some(ours) if ours.to_string().matches("\"command\":").count() == 1 => {
                    drop(ours.as_object()?.replace_with(input(hook)))
                }
                Some(_) => {}
                None => drop(hooks.append(input(hook))),
            }
            Some(())
        })
    }

    pub fn toml_server(path: PathBuf, program: &str, args: &[&str]) -> Result<Self> {
        Self::of(path, |text| {
            let (mut document, mut implied) = (text.parse::<DocumentMut>()?, Table::new());
            implied.set_implicit(true);
            let servers = document.entry("mcp_servers").or_insert(Item::Table(implied)).as_table_like_mut();
            let ours =
                servers.and_then(|servers| servers.entry(SERVER).or_insert(toml_edit::table()).as_table_like_mut());
            let ours = ours.context("Its `mcp_servers` is no table.")?;
            ours.insert("command", value(program));
            ours.insert("args", value(Array::from_iter(args.iter().copied())));
            Ok(document.to_string())
        })
    }

    /// In place, so that a link and the file's permissions stay.
    pub fn write(self) -> Result<PathBuf> {
        let Self(path, text) = self;
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("Cannot write {}", path.display())).map(|()| path)
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}
