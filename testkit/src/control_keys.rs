//! The control plane's keys, made as the manual makes them.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};

use crate::{command, output};

/// What `oml-control keygen` and `oml-control operator-key` print.
pub struct ControlKeys {
    /// `OML_CONTROL_SECRET`.
    pub secret: String,
    /// `OML_CONTROL_KEY`.
    pub public_key: String,
    /// `OML_CONTROL_OPERATOR`.
    pub operator: String,
    /// The operator's `OML_KEY`.
    pub operator_key: String,
}

impl ControlKeys {
    pub async fn generate(oml_control: &Path, home: &Path) -> Result<Self> {
        let printed = output(command(oml_control, home).arg("keygen")).await?
            + &output(command(oml_control, home).arg("operator-key")).await?;
        let printed: HashMap<_, _> = printed.lines().filter_map(|line| line.split_once('=')).collect();
        let value = |name: &str| {
            printed.get(name).map(|value| (*value).to_owned()).with_context(|| format!("no {name} was printed"))
        };
        Ok(Self {
            secret: value("OML_CONTROL_SECRET")?,
            public_key: value("OML_CONTROL_KEY")?,
            operator: value("OML_CONTROL_OPERATOR")?,
            operator_key: value("OML_KEY")?,
        })
    }
}
