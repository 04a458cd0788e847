//! Anchoring the read log in the journal, and ending it at the retention window.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use oml_api::{bundle::LoggedRead, merkle::Frontier};
use oml_domain::{Actor, Event, TenantId};

use crate::{
    Cell, Result,
    commit::{Command, Submission, Work},
};

/// The most reads under one anchor.
const BATCH: usize = 1000;
/// How long reads gather before upkeep anchors them, so that anchors do not crowd the journal.
const GATHER: Duration = Duration::from_secs(60);
/// How many anchors' reads one round of upkeep deletes.
const DROPS: usize = 100;

impl Cell {
    pub(super) async fn tend_reads(self: &Arc<Self>, tenant: TenantId) -> Result<()> {
        let (connection, now) = (self.store.connect(tenant).await?, self.clock.now());
        // An anchor's reads go together, since a proof of one needs them all.
        for _ in 0..DROPS {
            if !connection.drop_oldest_reads(now.minus(self.read_retention)).await? {
                break;
            }
        }
        let is_due = connection.unanchored(1).await?.iter().any(|oldest| oldest.at.plus(GATHER) <= now);
        drop(connection);
        if is_due { self.anchor_reads(tenant).await } else { Ok(()) }
    }

    /// Anchors every read that has committed, a batch to a transaction.
    pub(super) async fn anchor_reads(self: &Arc<Self>, tenant: TenantId) -> Result<()> {
        while Submission::new(self.clone(), tenant, Actor::System).one(Anchor).await? == BATCH {}
        Ok(())
    }
}

/// The head's lock keeps two replicas from anchoring the same read.
struct Anchor;

#[async_trait]
impl Command for Anchor {
    type By = Actor;
    type Receipt = usize;

    async fn run(self, work: &mut Work, _: &Actor) -> Result<usize> {
        let (reads, mut tree) = (work.store().await?.unanchored(BATCH).await?, Frontier::default());
        if !reads.is_empty() {
            reads.iter().map(LoggedRead::leaf).for_each(|leaf| tree.push(leaf, |_, _| ()));
            let seq = work.record([Event::ReadsAnchored { count: tree.size(), root: tree.root() }])?;
            let ids: Vec<_> = reads.iter().map(|read| read.id).collect();
            work.store().await?.mark_anchored(&ids, seq).await?;
        }
        Ok(reads.len())
    }
}
