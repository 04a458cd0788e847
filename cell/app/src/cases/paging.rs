//! Cursors and pages.

use std::str::FromStr;

use oml_api::Page;
use oml_domain::Refusal;
pub use oml_domain::limits::page_size;

pub fn cursor<T: FromStr>(cursor: Option<&str>) -> Result<Option<T>, Refusal> {
    cursor.map(|cursor| cursor.parse().map_err(|_| bad_cursor())).transpose()
}

pub fn bad_cursor() -> Refusal {
    Refusal::invalid("`cursor` must be the `next` of an earlier page of this list.")
}

/// The first `size` items. There is a next page only if there are more.
pub fn page<T>(items: impl IntoIterator<Item = T>, size: usize, cursor_of: impl Fn(&T) -> String) -> Page<T> {
    let mut rest = items.into_iter();
    let items: Vec<_> = rest.by_ref().take(size).collect();
    Page { next: rest.next().and(items.last()).map(cursor_of), items }
}
