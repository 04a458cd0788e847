//! Feeding the lake, and checking it. Neither takes a key.

mod fold;
mod reconciler;
mod rows;
mod step;
mod writer;

pub use fold::Fold;
use futures::{Stream, StreamExt, stream};
use oml_api::journal::entry_hash;
use oml_domain::{Digest, Seq, TenantId, lake::Span, tenure::Tenure};
pub use reconciler::{Example, Reconciler, Report, Verdict};
pub use rows::{BronzeRow, GoldRow, Rows, SilverRow};
pub use writer::Lakewriter;

use crate::{
    Result,
    ports::{Head, LakeSource},
};

/// How many journal positions are read at once. It bounds the memory that a file takes to write.
const PAGE: Seq = 1024;
/// Pages on their way, so that the database and this process work at the same time.
const PAGES_AT_ONCE: usize = 2;

fn pages<'a, T, F>(span: Span, fetch: impl FnMut(Span) -> F + Send + 'a) -> impl Stream<Item = Result<T>> + Send + 'a
where
    T: Send + 'a,
    F: Future<Output = Result<T>> + Send + 'a,
{
    let pages = (span.first..=span.last)
        .step_by(PAGE as usize)
        .map(move |first| Span { first, last: span.last.min(first + PAGE - 1) });
    stream::iter(pages).map(fetch).buffered(PAGES_AT_ONCE)
}

/// Enough of an entry's hash to tell that a journal has been replaced.
fn short(hash: Digest) -> u64 {
    hash.0.first_chunk().copied().map_or(0, u64::from_be_bytes)
}

async fn hash_at(source: &dyn LakeSource, tenant: TenantId, seq: Seq) -> Result<Option<u64>> {
    Ok(source.entries(tenant, Span::at(seq)).await?.first().map(|row| short(entry_hash(&row.event))))
}

/// A fenced tenant has none: a restore may have erased again, or held again, what its lake had.
fn has_lake(tenure: Tenure) -> bool {
    tenure.is_home() && tenure != Tenure::Fenced
}

/// Whether a journal is known to be the tenant's own. One that was just restored may still have what was erased since.
fn is_sound(head: &Head) -> bool {
    has_lake(head.tenure) && head.is_vouched && !head.is_lost
}
