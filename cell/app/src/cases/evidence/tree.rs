//! The Merkle tree over a journal. It is grown after the fact, so no write waits for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use oml_api::{
    bundle::Proven,
    checkpoint::{Checkpoint, Sizes},
    journal::entry_hash,
    merkle::{Frontier, Hashes, Subtree, extension, path},
};
use oml_domain::{Digest, Refusal, Seq, TenantId, can};

use crate::{
    Error, Result, Session,
    keys::SigningKey,
    ports::{Connection, JournalRow},
};

/// Subtrees below this level are hashed from their entries when needed, which saves 15 rows in 16.
const LOWEST: u32 = 4;
/// How many entries are hashed at a time.
const STEP: u64 = 1024;

fn gap() -> Error {
    Error::broken("the journal or its tree has a gap")
}

/// The entries with these leaf numbers, in order.
pub async fn entries(connection: &dyn Connection, leaves: BTreeSet<u64>) -> Result<Vec<JournalRow>> {
    let seqs: Vec<Seq> = leaves.into_iter().map(|leaf| leaf.cast_signed() + 1).collect();
    let rows = connection.entries(&seqs).await?;
    if rows.len() == seqs.len() { Ok(rows) } else { Err(gap()) }
}

fn leaf_of(seq: Seq) -> u64 {
    seq.unsigned_abs().saturating_sub(1)
}

/// Stores the subtrees of the first `size` entries. Any replica may, at any time: all reach the same hashes.
pub async fn grow(connection: &dyn Connection, size: u64) -> Result<()> {
    let (stored, size) = (connection.subtree_count(LOWEST).await? << LOWEST, size >> LOWEST << LOWEST);
    if stored >= size {
        return Ok(());
    }
    let covering = hashes(connection, Vec::from_iter(Some(0..stored))).await?.covering(0..stored).ok_or_else(gap)?;
    let mut frontier = Frontier::resume(stored, covering);
    while frontier.size() < size {
        let mut completed = Vec::new();
        for row in entries(connection, (frontier.size()..size.min(frontier.size() + STEP)).collect()).await? {
            frontier
                .push(entry_hash(&row.event), |at, hash| completed.extend((at.level >= LOWEST).then_some((at, hash))));
        }
        connection.keep_subtrees(&completed).await?;
    }
    Ok(())
}

/// What is needed for the hashes of these nodes.
async fn hashes(connection: &dyn Connection, nodes: Vec<Range<u64>>) -> Result<Hashes> {
    let wanted: BTreeSet<_> = nodes.into_iter().flat_map(Subtree::covering).collect();
    let (stored, low): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|at| at.level >= LOWEST);
    let leaves = low.iter().flat_map(|at| at.leaves()).collect();
    let (stored, rows) = tokio::try_join!(connection.subtrees(&stored), entries(connection, leaves))?;
    let leaves: BTreeMap<u64, Digest> = rows.iter().map(|row| (leaf_of(row.seq), entry_hash(&row.event))).collect();
    let low = low.into_iter().map(|at| {
        let mut subtree = Frontier::default();
        leaves.range(at.leaves()).for_each(|(_, leaf)| subtree.push(*leaf, |_, _| ()));
        (at, subtree.root())
    });
    Ok(Hashes(stored.into_iter().chain(low).collect()))
}

/// These entries in order, each with its proof under a checkpoint.
pub async fn prove(connection: &dyn Connection, seqs: &[Seq], under: &Checkpoint) -> Result<Vec<Proven>> {
    let leaves: BTreeSet<_> = seqs.iter().copied().map(leaf_of).collect();
    let hashes = hashes(connection, leaves.iter().flat_map(|leaf| path(*leaf, under.size)).collect()).await?;
    let proven = |row: JournalRow| {
        Ok(Proven { proof: hashes.proof(leaf_of(row.seq), under.size).ok_or_else(gap)?, entry: row.into() })
    };
    entries(connection, leaves).await?.into_iter().map(proven).collect()
}

pub async fn checkpoint(
    connection: &dyn Connection,
    tenant: TenantId,
    size: u64,
    key: &SigningKey,
) -> Result<Checkpoint> {
    grow(connection, size).await?;
    let root = hashes(connection, Vec::from_iter(Some(0..size))).await?.root(0..size).ok_or_else(gap)?;
    Ok(Checkpoint::new(tenant, size, root, key.signer(), |text| key.sign(text)))
}

/// The tree must have grown to `new`.
pub async fn prove_extension(connection: &dyn Connection, old: u64, new: u64) -> Result<Vec<Digest>> {
    hashes(connection, extension(old, new)).await?.extension(old, new).ok_or_else(gap)
}

impl Session<can::Audit> {
    /// A signed checkpoint of the journal as this request found it.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let key = &self.cell.signing_key;
        if self.directory().tenant().and_then(|tenant| tenant.signers.last()) != Some(key.signer()) {
            return Err(Error::broken(format_args!("the journal of tenant {} names another signing key", self.tenant)));
        }
        checkpoint(&*self.connect().await?, self.tenant, self.head.seq.unsigned_abs(), key).await
    }

    pub async fn consistency(&self, Sizes { from, to }: Sizes) -> Result<Vec<Digest>> {
        if from > to || to > self.head.seq.unsigned_abs() {
            let detail = format!("`from` is at most `to`, and that at most the journal's size, {}.", self.head.seq);
            return Err(Refusal::invalid(detail).into());
        }
        let connection = self.connect().await?;
        grow(&*connection, to).await?;
        prove_extension(&*connection, from, to).await
    }
}
