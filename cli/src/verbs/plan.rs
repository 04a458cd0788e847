//! Showing what a sweeping act would do.

use anyhow::Result;
use oml_domain::MemoryId;

use crate::out;

/// How every sweeping act ends when it has only shown its plan.
pub const NEEDS_YES: &str = "Nothing was changed. To go ahead, add --yes.";

pub fn memories(count: u64) -> String {
    format!("{count} {}", if count == 1 { "memory" } else { "memories" })
}

/// A line, and under it the first of the ids that it speaks of.
pub fn print_ids(line: impl std::fmt::Display, ids: &[MemoryId]) -> Result<()> {
    const SHOWN: usize = 20;
    out::line(line)?;
    ids.iter().take(SHOWN).try_for_each(|id| out::line(format_args!("  {id}")))?;
    match ids.len().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => out::line(format_args!("  and {more} more; --json lists all")),
    }
}
