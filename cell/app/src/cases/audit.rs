//! Reading the journal, and a tenant's status.

use std::collections::HashSet;

use base64::prelude::*;
use oml_api::{
    Page,
    journal::{JournalQuery, SignedEntry, TenantStatus},
};
use oml_domain::{Signer, can};

use super::paging::{page, page_size};
use crate::{
    Error, Result, Session,
    ports::{Backlog, JournalRow},
};

impl From<JournalRow> for SignedEntry {
    fn from(JournalRow { seq, event, signature }: JournalRow) -> Self {
        Self { seq, event, signature: BASE64_STANDARD.encode(signature) }
    }
}

impl TryFrom<SignedEntry> for JournalRow {
    type Error = Error;

    fn try_from(SignedEntry { seq, event, signature }: SignedEntry) -> Result<Self> {
        Ok(Self { seq, event, signature: BASE64_STANDARD.decode(signature).map_err(Error::broken)? })
    }
}

impl Session<can::Audit> {
    pub async fn journal(&self, query: JournalQuery) -> Result<Page<SignedEntry>> {
        let size = page_size(query.limit)?;
        let rows = self.connect().await?.journal(&self.permit, query.after.unwrap_or(0), size + 1).await?;
        Ok(page(rows.into_iter().map(SignedEntry::from), size, |entry| entry.seq.to_string()))
    }

    pub fn signers(&self) -> Vec<Signer> {
        // A tenant can come back to a cell that it has left.
        let (all, mut seen) =
            (self.directory().tenant().into_iter().flat_map(|tenant| &tenant.signers), HashSet::new());
        all.filter(|signer| seen.insert(signer.id)).cloned().collect()
    }
}

impl Session<can::Manage> {
    pub async fn status(&self) -> Result<TenantStatus> {
        let scope = self.permit.scope(self.directory(), None)?;
        let Backlog { held, index: index_pending, lake: lake_pending, lake_since, set_aside: lake_set_aside } =
            self.connect().await?.backlog(&scope).await?;
        let lag = lake_since.map_or(0, |since| self.cell.clock.now().micros() - since.micros());
        let lake_lag_seconds = (lag.max(0) / 1000) as f64 / 1000.0;
        let (epoch, journal_seq) = (self.head.epoch, self.head.seq);
        Ok(TenantStatus {
            tenant: self.tenant_name()?,
            epoch,
            journal_seq,
            held,
            index_pending,
            lake_pending,
            lake_lag_seconds,
            lake_set_aside,
        })
    }
}
