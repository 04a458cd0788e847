//! Who may have a journal sent somewhere.

use crate::{Directory, Event, Permit, Refusal, WebhookId, can};

const MOST: usize = 16;

impl Directory {
    pub fn webhooks(&self) -> impl Iterator<Item = WebhookId> {
        self.tenant().into_iter().flat_map(|tenant| &tenant.webhooks).copied()
    }
}

/// A webhook is sent the whole journal, so it takes an admin over the whole tenant.
pub fn add(directory: &Directory, _: &Permit<can::Oversee>, webhook: WebhookId) -> Result<Event, Refusal> {
    if directory.webhooks().count() >= MOST {
        return Err(Refusal::wrong_state(format!("A tenant has at most {MOST} webhooks. Remove one.")));
    }
    Ok(Event::WebhookAdded { webhook })
}

pub fn remove(directory: &Directory, _: &Permit<can::Oversee>, webhook: WebhookId) -> Result<Event, Refusal> {
    let known = directory.webhooks().find(|known| *known == webhook);
    known.map(|webhook| Event::WebhookRemoved { webhook }).ok_or_else(|| Refusal::not_found("such webhook"))
}
