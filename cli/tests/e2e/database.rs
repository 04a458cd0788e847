//! What the database enforces by itself, and what a dump of it shows.

use oml_cell::tables::{Class, OF_THE_CELL, TABLES};
use serde_json::json;
use tokio_postgres::{Client, error::SqlState};

use crate::world::{Tenant, connect, text, world};

async fn as_process(process: &str, tenant: &Tenant) -> Client {
    let client = connect(&world().login(process)).await;
    client.execute("select set_config('oml.tenant', $1, false)", &[&tenant.id]).await.unwrap();
    client
}

async fn count(client: &Client, rows: &str) -> i64 {
    client.query_one(&format!("select count(*) from {rows}"), &[]).await.unwrap().get(0)
}

async fn is_denied(client: &Client, statement: &str) -> bool {
    client.batch_execute(statement).await.is_err_and(|error| error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE))
}

/// Every table that holds a tenant's rows, by the schema itself.
pub async fn tenant_tables(owner: &Client) -> Vec<String> {
    let all =
        "select tablename::text from pg_tables where schemaname = 'public' and tablename <> all($1::text[]) order by 1";
    owner.query(all, &[&OF_THE_CELL]).await.unwrap().iter().map(|row| row.get(0)).collect()
}

/// All of a tenant's rows, as text.
pub async fn dump(tenant: &Tenant) -> String {
    dump_of(&world().database().await, tenant).await
}

pub async fn dump_of(owner: &Client, tenant: &Tenant) -> String {
    let mut dump = String::new();
    for table in tenant_tables(owner).await {
        let rows =
            owner.query(&format!("select t::text from {table} t where tenant = '{}'", tenant.id), &[]).await.unwrap();
        dump.extend(rows.iter().map(|row| row.get::<_, &str>(0)));
    }
    dump
}

/// A tenant with a row in every table, except that it has no held claim to tally.
async fn busy_tenant() -> Tenant {
    let tenant = world().tenant().await;
    let file = tenant.writer.upload("notes.txt", "text/plain", "Brewing notes.").await;
    let first = tenant.publish("Ask the zymurgist.", json!({"attachments": [file]})).await;
    let second = tenant.writer.once("second").remember("So brew.", json!({"derives_from": [first]})).await;
    tenant.writer.act(&first, "dispute").await;
    tenant.dreamer.approve_all().await;
    let edge = json!({"relation": "supports", "target": first});
    tenant.dreamer.ratify(&tenant.writer.post(&format!("/v1/memories/{second}/edges"), edge).await).await;
    tenant.admin.act(&second, "erase").await;
    tenant.admin.post("/v1/disclosures", json!({"subject": "ada", "reason": "An access request."})).await;
    tenant.admin.get("/v1/journal/checkpoint").await;
    tenant.until_lake_is_level().await;
    // These hold rows only for moments, or after a fault. No entry has these positions, so the rows are left alone.
    let id = &tenant.id;
    let passing = format!(
        "insert into changes values ('{id}', default, 'reads', '{id}'); insert into unmarked values ('{id}', 0);
         insert into outbox values ('{id}', 9999, 9999); insert into set_aside values ('{id}', 0);
         insert into deliveries values ('{id}', '{id}', 0)"
    );
    world().database().await.batch_execute(&passing).await.unwrap();
    tenant
}

#[tokio::test]
async fn the_servers_role_cannot_read_or_write_another_tenant() {
    let (ours, theirs, owner) = (busy_tenant().await, busy_tenant().await, world().database().await);
    for tenant in [&ours, &theirs] {
        tenant.writer.remember("Still held.", json!({})).await;
    }
    let (server, unfenced) = (as_process("server", &ours).await, connect(&world().login("server")).await);
    for table in tenant_tables(&owner).await {
        let of = |tenant: &Tenant| format!("{table} where tenant = '{}'", tenant.id);
        assert!(count(&owner, &of(&theirs)).await > 0, "this test leaves {table} empty");
        assert!(count(&server, &of(&ours)).await > 0, "{table}");
        assert_eq!(count(&server, &format!("{table} where tenant <> '{}'", ours.id)).await, 0, "{table}");
        assert_eq!(count(&unfenced, &table).await, 0, "{table}");
        assert_eq!(
            count(&owner, &format!("pg_class where oid = '{table}'::regclass and relforcerowsecurity")).await,
            1,
            "{table}"
        );
    }
    assert!(is_denied(&server, &format!("insert into journal values ('{}', 1000, '', '')", theirs.id)).await);
    assert!(is_denied(&server, "set row_security = off; select from journal").await);
}

#[tokio::test]
async fn the_journal_cannot_be_changed() {
    let (tenant, owner) = (busy_tenant().await, world().database().await);
    let (server, before) = (as_process("server", &tenant).await, tenant.journal().await);
    let ours = format!("where tenant = '{}'", tenant.id);
    for change in [format!("update journal set event = '' {ours}"), format!("delete from journal {ours}")] {
        assert!(is_denied(&server, &change).await && is_denied(&owner, &change).await, "{change}");
    }
    for change in [
        "truncate journal",
        "select discard('journal', null, null)",
        "select discard('reads', null, null)",
        "drop table journal",
        "alter table journal disable trigger append_only",
        "alter table journal disable row level security",
        "set session_replication_role = replica",
    ] {
        assert!(is_denied(&server, change).await, "{change}");
    }
    assert_eq!(tenant.journal().await, before);
}

#[tokio::test]
async fn the_indexers_role_reads_only_promoted_ciphertext_and_writes_only_vectors() {
    let tenant = busy_tenant().await;
    let file = tenant.writer.upload("more.txt", "text/plain", "Unreviewed notes.").await;
    tenant.writer.remember("Still held.", json!({"attachments": [file]})).await;
    let indexer = as_process("indexer", &tenant).await;
    assert_eq!(
        (count(&as_process("server", &tenant).await, "contents").await, count(&indexer, "contents").await),
        (2, 1)
    );
    assert_eq!(count(&indexer, "extracts").await, 1);
    for statement in [
        "select from journal",
        "select from notes",
        "select record from memories",
        "update passages set terms = ''",
        "update documents set fence = 0",
        "select facets from documents",
        "delete from passages",
    ] {
        assert!(is_denied(&indexer, statement).await, "{statement}");
    }
}

#[tokio::test]
async fn the_lakes_roles_read_no_key_and_only_reviewed_ciphertext() {
    let tenant = busy_tenant().await;
    tenant.writer.remember("Still held.", json!({})).await;
    for process in ["lakewriter", "reconciler"] {
        let client = as_process(process, &tenant).await;
        assert_eq!(count(&client, "contents").await, 1);
        for statement in [
            "select wrapped_key from contents",
            "select from tenant_keys",
            "select from extracts",
            "select from asides",
            "update heads set seq = 0",
            "insert into journal select * from journal",
        ] {
            assert!(is_denied(&client, statement).await, "{process}: {statement}");
        }
    }
    let reconciler = as_process("reconciler", &tenant).await;
    let writable =
        "information_schema.column_privileges where grantee = 'oml_reconciler' and privilege_type <> 'SELECT'";
    assert!(count(&reconciler, writable).await == 0 && is_denied(&reconciler, "delete from outbox").await);
}

#[tokio::test]
async fn a_dump_shows_no_word_and_no_secret() {
    let (tenant, word) = (world().tenant().await, "zymurgist");
    let (writer, fields) =
        (tenant.admin.issue("writer", word, "main").await, ["title", "subject", "key", "thread", "correlation_id"]);
    let mut claim = json!({"text": word, "tags": [word], "entities": [word], "metadata": {word: word}});
    fields.iter().for_each(|field| claim[field] = word.into());
    let id = writer.once(word).post("/v1/memories", claim).await["id"].clone();
    tenant.dreamer.try_judge(&tenant.dreamer.serves().await[0], "approve", Some(word)).await;
    assert_eq!(tenant.reader.recall(word, json!({"filter": {"subject": word}})).await, [text(&id)]);

    let dump = dump(&tenant).await;
    assert!(dump.contains(text(&id)));
    let digest = oml_api::crypto::sha256(&[word.as_bytes()]).to_string();
    for needle in [word, &digest, writer.secret.rsplit('_').next().unwrap()] {
        assert!(!dump.contains(needle) && !dump.contains(&hex::encode(needle)), "{needle}");
    }
}

#[tokio::test]
async fn every_table_is_in_the_inventory() {
    let mut inventory: Vec<_> = TABLES.iter().map(|(table, ..)| *table).collect();
    inventory.sort_unstable();
    assert_eq!(tenant_tables(&world().database().await).await, inventory);
}

#[tokio::test]
async fn a_move_hears_of_every_change_to_side_state() {
    let guards = "select distinct tgrelid::regclass::text, rtrim(encode(tgargs, 'escape'), '\\0'), count(*) over (partition by tgrelid)
                  from pg_trigger where tgname in ('guard_insert', 'guard_update', 'guard_delete') order by 1";
    let guards = world().database().await.query(guards, &[]).await.unwrap();
    let carried =
        TABLES.iter().filter_map(
            |(table, class, _)| if let Class::SideState(id, _) = class { Some((*table, *id, 3)) } else { None },
        );
    let mut carried: Vec<(&str, &str, i64)> = carried.collect();
    carried.sort_unstable();
    assert_eq!(Vec::from_iter(guards.iter().map(|row| (row.get(0), row.get(1), row.get(2)))), carried);
}
