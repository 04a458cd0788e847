//! The inventory: every table of a tenant's data, where its rows come from, and what an erasure does to them.
//!
//! Rebuilds, moves and erasures are driven by this list, and a test fails if the schema has a table that is not in it.

/// Where a table's rows come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// The journal, and what follows it in step.
    Journal,
    /// The journal alone.
    Projection,
    /// Content that survives.
    Index,
    /// The changes to the index in this database, which servers follow.
    Edition,
    /// Nothing else. A move carries the rows by this column, so many at a time.
    SideState(&'static str, usize),
    /// The root key. A move wraps them again.
    Keys,
    /// A move under way.
    Transit,
}

/// What becomes of an erased memory's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnErasure {
    /// They are deleted, by the table's `memory` column.
    Deleted,
    /// They go when the memory leaves the search index.
    Unshelved,
    /// They go with the last held claim that they count.
    Uncounted,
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
    ("set_aside", Journal, NoContent),
    ("subtrees", Journal, NoContent),
    ("unmarked", Journal, NoContent),
    ("directory", Projection, NoContent),
    ("memories", Projection, NoContent),
    ("descents", Projection, NoContent),
    ("edges", Projection, NoContent),
    ("citations", Projection, WithLastCiter),
    ("proposals", Projection, NoContent),
    ("erasures", Projection, NoContent),
    ("labels", Index, Deleted),
    ("tallies", Index, Uncounted),
    ("editions", Edition, NoContent),
    ("departures", Edition, NoContent),
    ("documents", Index, Unshelved),
    ("passages", Index, Unshelved),
    ("changes", Transit, NoContent),
    ("tenant_keys", Keys, NoContent),
    ("contents", SideState("memory", 500), Deleted),
    ("notes", SideState("memory", 1000), Deleted),
    ("files", SideState("id", 64), WithLastCiter),
    ("extracts", SideState("file", 16), WithLastCiter),
    ("names", SideState("id", 2000), NoContent),
    ("asides", SideState("id", 1000), NoContent),
    ("disclosures", SideState("proposal", 2000), NoContent),
    ("deliveries", SideState("id", 2000), NoContent),
    ("serves", SideState("id", 2000), NoContent),
    ("replays", SideState("id", 500), NoContent),
    ("reads", SideState("id", 2000), NoContent),
];

/// The tables that belong to no tenant.
pub const OF_THE_CELL: &[&str] = &["lake_lease", "site", "tenants", "vector_spaces", "refinery_schema_history"];

/// A table of side state, as a move carries it.
#[derive(Clone, Copy)]
pub(crate) struct Carried {
    pub table: &'static str,
    pub id: &'static str,
    pub page: usize,
}

impl Carried {
    pub fn all() -> impl Iterator<Item = Self> {
        TABLES.iter().filter_map(|&(table, class, _)| match class {
            SideState(id, page) => Some(Self { table, id, page }),
            _ => None,
        })
    }

    pub fn named(table: &str) -> oml_app::Result<Self> {
        let carried = Self::all().find(|carried| carried.table == table);
        carried.ok_or_else(|| oml_app::Error::broken("a move names a table that holds no side state"))
    }
}
