//! `oml status` and `oml whoami`.

use anyhow::Result;
use oml_api::{Paging, keys::Me};
use serde_json::json;

use super::key;
use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
};

pub async fn status(app: &App) -> Result<()> {
    let first = ["tenant", "epoch", "journal_seq", "held"];
    app.show(&app.client(Role::Admin)?.status().await?, |status| out::record(status, &first, &[]))
}

pub async fn whoami(app: &App) -> Result<()> {
    let (client, own) = app.connection.open(Role::Writer)?;
    let (url, source) = (client.url(), app.connection.source().unwrap_or_default());
    let mut table = Table::bare();
    table.row(&[&"server", &url]);
    let answer = if own.tenant().is_some() {
        let Me { tenant, tenant_id, key, .. } = client.me().await?;
        table.row(&[&"tenant", &tenant]);
        table.row(&[&"holder", &key::holder(&key)]);
        table.row(&[&"role", &key.role.as_str()]);
        table.row(&[&"access", &key::access(&key.access)]);
        table.row(&[&"state", &key::state(&key)]);
        json!({"url": url, "tenant": tenant, "tenant_id": tenant_id, "key": key})
    } else {
        // An operator has no tenant to ask. Any call of its own shows whether the key works.
        client.cells(&Paging { cursor: None, limit: Some(1) }).await?;
        table.row(&[&"role", &Role::Operator]);
        json!({"url": url, "key": {"id": own.id(), "role": "operator"}})
    };
    table.row(&[&"key", &format_args!("{}, from {source}", own.id())]);
    app.show(&answer, |_| table.print())
}
