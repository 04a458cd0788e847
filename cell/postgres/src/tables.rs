//! The inventory: every table of a tenant's data, where its rows come from, and what an erasure does to them.
//!
//! Rebuilds and erasures are driven by this list, and a test fails if the schema has a table that is not in it.

/// Where a table's rows come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// The journal, and what follows it in step.
    Journal,
    /// The journal alone.
    Projection,
    /// Content that survives.
    Index,
    /// Nothing else.
    SideState,
}

/// What becomes of an erased memory's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnErasure {
    /// They are deleted, by the table's `memory` column.
    Deleted,
    /// They go when the memory leaves the search index.
    Unshelved,
    /// They go with the last memory that cites the file.
    WithLastCiter,
    /// The table holds nothing of any memory's content.
    NoContent,
}

use Class::*;
use OnErasure::*;

pub const TABLES: &[(&str, Class, OnErasure)] = &[
    ("heads", Journal, NoContent),
    ("journal", Journal, NoContent),
    ("outbox", Journal, NoContent),
    ("subtrees", Journal, NoContent),
    ("directory", Projection, NoContent),
    ("memories", Projection, NoContent),
    ("descents", Projection, NoContent),
    ("citations", Projection, WithLastCiter),
    ("proposals", Projection, NoContent),
    ("erasures", Projection, NoContent),
    ("labels", Index, Deleted),
    ("documents", Index, Unshelved),
    ("postings", Index, Unshelved),
    ("passages", Index, Unshelved),
    ("totals", Index, NoContent),
    ("tenant_keys", SideState, NoContent),
    ("contents", SideState, Deleted),
    ("notes", SideState, Deleted),
    ("files", SideState, WithLastCiter),
    ("extracts", SideState, WithLastCiter),
    ("names", SideState, NoContent),
    ("asides", SideState, NoContent),
    ("disclosures", SideState, NoContent),
    ("serves", SideState, NoContent),
    ("replays", SideState, NoContent),
    ("reads", SideState, NoContent),
];

/// The tables that belong to no tenant.
pub const OF_THE_CELL: &[&str] = &["tenants", "vector_space", "refinery_schema_history"];
