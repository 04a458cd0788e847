//! The limits on the size of input.

use crate::{Code, Refusal};

/// An upper bound, and how to name it in a refusal.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub most: usize,
    unit: &'static str,
}

const fn bytes(most: usize) -> Limit {
    Limit { most, unit: "bytes" }
}

const fn items(most: usize) -> Limit {
    Limit { most, unit: "items" }
}

pub const TEXT: Limit = bytes(64 << 10);
pub const QUERY: Limit = bytes(8 << 10);
pub const REASON: Limit = bytes(8 << 10);
pub const METADATA: Limit = bytes(16 << 10);
pub const METADATA_DEPTH: Limit = Limit { most: 16, unit: "levels" };
/// Each value of it is indexed with all the names above it, and this bounds their sum.
pub const METADATA_PATHS: Limit =
    Limit { most: 1 << 20, unit: "bytes of names, counted once for each value under them" };
/// A title, subject, key, tag, entity, thread, principal, correlation id or idempotency key.
pub const LABEL: Limit = bytes(1 << 10);
pub const TAGS: Limit = items(64);
pub const ENTITIES: Limit = items(64);
pub const SOURCES: Limit = items(256);
pub const GRANTS: Limit = items(1000);
pub const ATTACHMENTS: Limit = items(64);
pub const FILE: Limit = bytes(64 << 20);
pub const RETENTION_CLASSES: Limit = items(64);
/// The sub-kinds that one workarea adds.
pub const KINDS: Limit = items(256);
pub const KIND_DEPTH: Limit = Limit { most: 8, unit: "levels" };
pub const TRACE_DEPTH: Limit = Limit { most: 6, unit: "levels" };
pub const TRACED: Limit = items(500);
pub const BATCH: Limit = items(500);
pub const SERVES: Limit = items(200);
pub const HITS: Limit = items(100);
pub const PAGE: Limit = items(1000);
pub const WORKAREA_DEPTH: Limit = Limit { most: 32, unit: "levels" };
/// The smallest `max_tokens`. Below it, not even one memory's envelope fits.
pub const LEAST_BUDGET: usize = 100;

/// How many items a page holds, unless its `limit` says otherwise.
pub fn page_size(asked: Option<usize>) -> Result<usize, Refusal> {
    PAGE.count(asked, 100)
}

impl Limit {
    pub fn check(self, field: &str, size: usize) -> Result<(), Refusal> {
        if size <= self.most {
            return Ok(());
        }
        let Self { most, unit } = self;
        Err(Refusal::new(Code::TooLarge, format!("`{field}` has {size} {unit}; the limit is {most}.")))
    }

    /// The `limit` parameter of a call that returns at most this many.
    pub fn count(self, asked: Option<usize>, default: usize) -> Result<usize, Refusal> {
        match asked.unwrap_or(default) {
            count if (1..=self.most).contains(&count) => Ok(count),
            count => Err(Refusal::invalid(format!("`limit` is {count}; it must be from 1 to {}.", self.most))),
        }
    }
}
