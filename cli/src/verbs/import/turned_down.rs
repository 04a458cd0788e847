//! What this principal has written that was rejected or demoted, and so is not submitted again.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use oml_api::{
    Client, Paging,
    memories::{NewMemory, WorkQuery},
};
use oml_domain::{MemoryId, MemoryState, Name};

use crate::pages;

#[derive(Default)]
pub struct TurnedDown {
    claims: HashMap<(Option<Name>, String), MemoryId>,
    /// The subject of each claim that names none.
    pin: Option<String>,
}

impl TurnedDown {
    pub async fn load(client: &Client) -> Result<Self> {
        let mut all = Self { pin: client.subject().map(str::to_owned), ..Self::default() };
        for state in [MemoryState::Rejected, MemoryState::Demoted].map(Some) {
            let page = async |Paging { cursor, limit }| {
                client.my_work(&WorkQuery { state, cursor, limit, ..WorkQuery::default() }).await
            };
            for own in pages::all(None, page).await? {
                let gist = all.gist(&NewMemory::copy_of(own.claim, own.envelope));
                all.claims.extend([((Some(own.workarea), gist.clone()), own.id), ((None, gist), own.id)]);
            }
        }
        Ok(all)
    }

    pub fn find(&self, claim: &NewMemory) -> Option<MemoryId> {
        if self.claims.is_empty() {
            return None;
        }
        self.claims.get(&(claim.workarea.clone(), self.gist(claim))).copied()
    }

    /// All that tells one imported claim from another. What the server fills in or inherits is left out.
    fn gist(&self, claim: &NewMemory) -> String {
        let NewMemory { text, title, key, thread, metadata, attachments, occurred_at, valid_from, valid_until, .. } =
            claim;
        let labels = [&claim.tags, &claim.entities].map(BTreeSet::from_iter);
        let (subject, times) = (claim.subject.as_ref().or(self.pin.as_ref()), [occurred_at, valid_from, valid_until]);
        let mut gist = serde_json::json!([text, title, subject, key, thread, labels, metadata, attachments, times]);
        gist.sort_all_objects();
        oml_domain::claim::nfc(gist.to_string())
    }
}
