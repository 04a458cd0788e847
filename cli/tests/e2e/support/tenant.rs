//! A tenant with a key of each role.

use oml_api::journal::{JournalQuery, entry_hash};
use oml_domain::{Digest, Entry};
use serde_json::{Value, json};

use crate::world::{User, text, until, with, world};

pub struct Tenant {
    pub id: String,
    pub name: String,
    pub admin: User,
    pub writer: User,
    pub dreamer: User,
    pub reader: User,
}

impl Tenant {
    /// A new tenant with the workarea `main`, and a key of each role over the whole tree.
    pub async fn create(operator: &User, placement: Value) -> Self {
        let name = format!("t{}", hex::encode(oml_api::crypto::random::<8>()));
        let created = operator.post("/v1/tenants", with(json!({"name": name}), placement)).await;
        let admin = operator.holding(&json!({"secret": created["admin_key"]}));
        admin.post("/v1/workareas", json!({"name": "main"})).await;
        Self {
            id: text(&created["id"]).to_owned(),
            name,
            writer: admin.issue("writer", "writer-1", "root").await,
            dreamer: admin.issue("dreamer", "dreamer-1", "root").await,
            reader: admin.issue("reader", "reader-1", "root").await,
            admin,
        }
    }

    /// Writes a claim, approves all that is held, and waits for the vectors.
    pub async fn publish(&self, text: &str, fields: Value) -> String {
        let id = self.writer.remember(text, fields).await;
        self.dreamer.approve_all().await;
        self.settle().await;
        id
    }

    pub async fn settle(&self) {
        until("the indexer", async || self.admin.get("/v1/status").await["index_pending"] == 0).await;
    }

    pub async fn until_served(&self) {
        until("the tenant to be served", async || self.admin.client.status().await.is_ok()).await;
    }

    pub async fn until_lake_is_level(&self) {
        until("the lake", async || self.admin.get("/v1/status").await["lake_pending"] == 0).await;
    }

    /// The tenant's objects in the cell's store.
    pub fn objects(&self) -> Vec<Vec<u8>> {
        let files =
            std::fs::read_dir(world().dev().join(format!("cell-1/objects/{}/files", self.id))).into_iter().flatten();
        files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect()
    }

    /// Takes a workarea one step up the ladder.
    pub async fn climb(&self, workarea: &str, to: &str) {
        let proposal = self.admin.post(&format!("/v1/workareas/{workarea}/transitions"), json!({"to": to})).await;
        assert_eq!(self.dreamer.ratify(&proposal).await.0, 200);
    }

    pub async fn workarea(&self, name: &str, fields: Value) {
        self.admin.post("/v1/workareas", with(json!({"name": name}), fields)).await;
    }

    /// The whole journal, after checking its order, its chain and every signature.
    pub async fn journal(&self) -> Vec<Entry> {
        let (client, mut entries, mut prev) = (&self.admin.client, Vec::<Entry>::new(), Digest::default());
        let signers = client.signers().await.unwrap();
        loop {
            let page =
                client.journal(&JournalQuery { after: Some(entries.len() as i64), limit: Some(1000) }).await.unwrap();
            for signed in page.items {
                let entry: Entry = serde_json::from_str(&signed.event).unwrap();
                assert_eq!((entry.seq, signed.seq, entry.prev), (entries.len() as i64 + 1, entry.seq, prev));
                assert!(entries.last().is_none_or(|last| last.at <= entry.at));
                assert!(signed.is_signed_by(signers.iter().find(|signer| signer.id == entry.signer).unwrap()));
                prev = entry_hash(&signed.event);
                entries.push(entry);
            }
            if page.next.is_none() {
                return entries;
            }
        }
    }
}
