//! The tenant that a first start makes.

use anyhow::Context;
use oml_api::{Client, control::NewTenant, keys::NewKey, workareas::NewWorkarea};
use oml_domain::{Grant, Role, Workarea};

use super::{files::Folder, manifest::Keys};

pub const TENANT: &str = "demo";
pub const WORKAREA: &str = "main";

/// A key of each role, made on the first start. A start that was cut short is taken up where it stopped.
pub async fn keys(folder: &mut Folder, url: &str) -> anyhow::Result<Keys> {
    if let Some(keys) = &folder.secrets.demo_keys {
        return Ok(keys.clone());
    }
    let operator = Client::new(url, &folder.secrets.operator)?;
    if folder.secrets.demo_admin.is_none() {
        let tenant = NewTenant { name: TENANT.parse()?, cell: Some("cell-1".parse()?), regions: Vec::new() };
        let created = operator.create_tenant(&tenant).await;
        let hint = || {
            format!(
                "cannot create the first tenant. {} holds no memories yet, and can be deleted",
                folder.path().display()
            )
        };
        folder.secrets.demo_admin = created.with_context(hint)?.admin_key;
        folder.save()?;
    }
    let admin_key = folder.secrets.demo_admin.clone().context("the first tenant came without a key")?;
    let admin = operator.with_token(&admin_key);
    admin.with_idempotency_key("first workarea").create_workarea(&NewWorkarea::new(WORKAREA.parse()?, None)).await?;
    let issue = async |principal, role| {
        let mut key = NewKey { human: role == Role::Dreamer, ..NewKey::new(principal, role, Workarea::root()) };
        // It reaches every workarea, and this one is its default.
        key.grants.push(Grant { workarea: WORKAREA.parse()?, except: Vec::new() });
        admin.issue_key(&key).await?.secret.context("a key came without its secret")
    };
    let keys = Keys {
        operator: folder.secrets.operator.clone(),
        admin: admin_key,
        dreamer: issue("reviewer", Role::Dreamer).await?,
        writer: issue("agent", Role::Writer).await?,
        reader: issue("reader", Role::Reader).await?,
    };
    folder.secrets.demo_keys = Some(keys.clone());
    folder.save()?;
    Ok(keys)
}
