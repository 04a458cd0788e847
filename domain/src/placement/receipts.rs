//! What the requests with an idempotency key made, for a day.

use std::time::Duration;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use crate::{Digest, Name, TenantId, Timestamp};

const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// A request's idempotency key and body, each hashed under the caller's API key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub key: Digest,
    pub body: Digest,
}

/// What a request made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Cell(Name),
    Tenant(TenantId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub request: Request,
    pub subject: Subject,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Receipts {
    by_key: OrdMap<Digest, Receipt>,
    by_age: OrdSet<(Timestamp, Digest)>,
}

impl Receipts {
    pub fn get(&self, key: Digest, now: Timestamp) -> Option<&Receipt> {
        self.by_key.get(&key).filter(|receipt| now < receipt.at.plus(KEPT_FOR))
    }

    pub fn insert(&mut self, receipt: Receipt) {
        let (key, at) = (receipt.request.key, receipt.at);
        if let Some(old) = self.by_key.insert(key, receipt) {
            self.by_age.remove(&(old.at, key));
        }
        self.by_age.insert((at, key));
    }

    pub fn expire(&mut self, now: Timestamp) {
        while let Some(&(_, key)) = self.by_age.get_min().filter(|(at, _)| at.plus(KEPT_FOR) <= now) {
            self.by_age.remove_min();
            self.by_key.remove(&key);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Receipt> {
        self.by_key.values()
    }
}
