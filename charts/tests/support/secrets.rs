//! The Secrets that the charts expect to find, made as the manual makes them.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use base64::prelude::*;
use serde_json::{Map, Value, json};

use super::process::{built, command, output};

pub fn secret(name: &str, data: &[(&str, &str)]) -> Value {
    let data: Map<_, _> =
        data.iter().map(|(key, value)| ((*key).to_owned(), BASE64_STANDARD.encode(value).into())).collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

/// `oml-cluster` and `oml-control`, and the operator's key.
pub async fn of_cluster(home: &Path) -> Result<([Value; 2], String)> {
    let control = built("oml-control")?;
    let printed = output(command(&control, home).arg("keygen")).await?
        + &output(command(&control, home).arg("operator-key")).await?;
    let printed: HashMap<_, _> = printed.lines().filter_map(|line| line.split_once('=')).collect();
    let entry = |key: &'static str| printed.get(key).map(|value| (key, *value)).context(key);
    let secrets = [
        secret("oml-cluster", &[("OML_CLUSTER_TOKEN", "the-cluster-token"), entry("OML_CONTROL_KEY")?]),
        secret("oml-control", &[entry("OML_CONTROL_SECRET")?, entry("OML_CONTROL_OPERATOR")?]),
    ];
    Ok((secrets, entry("OML_KEY")?.1.to_owned()))
}

/// It also leaves the key in `home`, as `root.key`.
pub async fn root_key(home: &Path) -> Result<Value> {
    output(command(&built("oml-server")?, home).args(["root-key", "root.key"])).await?;
    Ok(secret("eu-1-root-key", &[("root.key", &std::fs::read_to_string(home.join("root.key"))?)]))
}

pub async fn signing_key(home: &Path, root_key: &str) -> Result<Value> {
    output(command(&built("oml-server")?, home).args(["signing-key", "signing.key", "--root-key", root_key])).await?;
    Ok(secret("eu-1-signing-key", &[("signing.key", &std::fs::read_to_string(home.join("signing.key"))?)]))
}
