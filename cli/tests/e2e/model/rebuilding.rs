//! The projections and indexes that live writes left are those that a replay of the journal makes.

use std::collections::BTreeSet;

use oml_cell::tables::{Class, TABLES};

use crate::{
    replica::Replica,
    world::{Tenant, world},
};

pub async fn check(tenant: &Tenant) {
    let (before, replica) = (derived_rows(tenant).await, Replica::start().await);
    for table in ["memories", "proposals", "erasures", "labels", "documents", "passages"] {
        assert!(before.iter().any(|row| row.0 == table), "the run left {table} empty");
    }
    let url = format!("{}/internal/v1/tenants/{}/rebuild", replica.internal_url, tenant.id);
    let response = oml_testkit::http().unwrap().post(url).bearer_auth("token").send().await.unwrap();
    assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
    let after = derived_rows(tenant).await;
    let (lost, gained): (Vec<_>, Vec<_>) = (before.difference(&after).collect(), after.difference(&before).collect());
    assert!(lost.is_empty() && gained.is_empty(), "the rebuild lost {lost:#?} and gained {gained:#?}");
}

/// Vectors are left out, since their last bits depend on the batch, and so are versions.
async fn derived_rows(tenant: &Tenant) -> BTreeSet<(&'static str, String)> {
    tenant.settle().await;
    let (database, mut rows) = (world().database().await, BTreeSet::new());
    for (table, ..) in TABLES.iter().filter(|table| matches!(table.1, Class::Projection | Class::Index)) {
        let query = format!(
            "select (to_jsonb(t) - 'embedding' - 'version')::text from {table} t where tenant = $1::text::uuid"
        );
        rows.extend(database.query(&query, &[&tenant.id]).await.unwrap().iter().map(|row| (*table, row.get(0))));
    }
    rows
}
