//! The projections and indexes that live writes left are those that a replay of the journal makes.

use std::collections::BTreeSet;

use oml_cell::tables::{Class, TABLES};

use crate::{
    replica::Replica,
    world::{Tenant, world},
};

pub async fn check(tenant: &Tenant) {
    let (before, replica) = (derived_rows(tenant).await, Replica::start().await);
    for table in ["memories", "proposals", "erasures", "labels", "tallies", "documents", "passages"] {
        assert!(before.iter().any(|row| row.0 == table), "the run left {table} empty");
    }
    check_tallies(tenant).await;
    let url = format!("{}/internal/v1/tenants/{}/rebuild", replica.internal_url, tenant.id);
    let response = oml_testkit::http().unwrap().post(url).bearer_auth("token").send().await.unwrap();
    assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
    let after = derived_rows(tenant).await;
    let (lost, gained): (Vec<_>, Vec<_>) = (before.difference(&after).collect(), after.difference(&before).collect());
    assert!(lost.is_empty() && gained.is_empty(), "the rebuild lost {lost:#?} and gained {gained:#?}");
}

/// They are what counting the memories gives.
async fn check_tallies(tenant: &Tenant) {
    let counted = "select s.subject, m.author, m.workarea, m.fence, count(*)
        from memories m join labels l on (l.memory, l.tenant) = (m.id, m.tenant),
          lateral (select l.subject union select -1 where l.subject <> 0) s
        where m.tenant = $1::text::uuid and m.state = 'held' and not m.working group by 1, 2, 3, 4";
    let kept = "select subject, author, workarea, fence, held from tallies where tenant = $1::text::uuid";
    let (database, mut both) = (world().database().await, Vec::new());
    for query in [counted, kept] {
        let rows = database.query(&format!("select t::text from ({query}) t order by 1"), &[&tenant.id]).await.unwrap();
        both.push(Vec::from_iter(rows.iter().map(|row| row.get::<_, String>(0))));
    }
    assert_eq!(both[0], both[1]);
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
