//! What a journal alone says that the lake should hold. It is kept between runs, so each reads only what is new.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use oml_domain::{
    MemoryId, Seq, TenantId,
    lake::{Day, Figures, Span},
};
use serde::{Deserialize, Serialize};

use super::{BronzeRow, hash_at, pages};
use crate::{Result, ports::LakeSource};

#[derive(Default, Serialize, Deserialize)]
pub struct Fold {
    /// The last entry that is folded, and its hash.
    pub seq: Seq,
    hash: Option<u64>,
    pub(super) promoted: BTreeSet<MemoryId>,
    pub(super) days: BTreeMap<Day, Figures>,
    /// The entries that cannot be read, which bronze leaves out.
    pub(super) unreadable: BTreeSet<Seq>,
    /// The bronze files that were found right, by path, each with its tag at the time.
    pub(super) checked: BTreeMap<String, String>,
}

impl Fold {
    /// Goes on to `through`, or starts again if this is a fold of some other journal.
    pub(super) async fn advance(&mut self, source: &dyn LakeSource, tenant: TenantId, through: Seq) -> Result<()> {
        if self.seq > through || hash_at(source, tenant, self.seq).await? != self.hash {
            *self = Self::default();
        }
        // Until the end, so that a fold that fails midway is not gone on with.
        let first = std::mem::replace(&mut self.seq, Seq::MAX) + 1;
        let mut pages = std::pin::pin!(pages(Span { first, last: through }, |page| source.entries(tenant, page)));
        while let Some(page) = pages.try_next().await? {
            for (seq, row) in page.into_iter().map(|row| (row.seq, BronzeRow::of(row))) {
                self.unreadable.extend(row.is_none().then_some(seq));
                let Some(entry) = row.and_then(|row| row.entry()) else { continue };
                for (measure, _) in entry.event.measures() {
                    self.days.entry(Day::of(entry.at)).or_default().count(measure);
                }
                match entry.event.leaves_in_silver() {
                    Some(true) => self.promoted.extend(entry.event.memories()),
                    Some(false) => entry.event.memories().iter().for_each(|id| _ = self.promoted.remove(id)),
                    None => {}
                }
            }
        }
        (self.hash, self.seq) = (hash_at(source, tenant, through).await?, through);
        Ok(())
    }
}
