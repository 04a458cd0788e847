//! The Secrets that the charts expect to find, made as the manual makes them.

use std::path::Path;

use anyhow::Result;
use base64::prelude::*;
use oml_testkit::{ControlKeys, command, output};
use serde_json::{Map, Value, json};

use super::process::built;

pub fn secret(name: &str, data: &[(&str, &str)]) -> Value {
    let data: Map<_, _> =
        data.iter().map(|(key, value)| ((*key).to_owned(), BASE64_STANDARD.encode(value).into())).collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

/// `oml-cluster` and `oml-control`, and the operator's key.
pub async fn of_cluster(home: &Path) -> Result<([Value; 2], String)> {
    let keys = ControlKeys::generate(&built("oml-control")?, home).await?;
    let secrets = [
        secret("oml-cluster", &[("OML_CLUSTER_TOKEN", "the-cluster-token"), ("OML_CONTROL_KEY", &keys.public_key)]),
        secret("oml-control", &[("OML_CONTROL_SECRET", &keys.secret), ("OML_CONTROL_OPERATOR", &keys.operator)]),
    ];
    Ok((secrets, keys.operator_key))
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
