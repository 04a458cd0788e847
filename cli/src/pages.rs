//! Following a list through its pages.

use anyhow::Result;
use oml_api::{ClientError, Page, Paging};
use oml_domain::limits;

/// Every item of a list, or with `limit` only the first so many.
pub async fn all<T>(
    limit: Option<usize>,
    page: impl AsyncFn(Paging) -> Result<Page<T>, ClientError>,
) -> Result<Vec<T>> {
    let (mut all, mut cursor, limit) = (Vec::new(), None, limit.unwrap_or(usize::MAX));
    loop {
        let Page { items, next } =
            page(Paging { cursor, limit: Some(limits::PAGE.most.min(limit - all.len())) }).await?;
        all.extend(items);
        if next.is_none() || all.len() >= limit {
            return Ok(all);
        }
        cursor = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn pages_are_followed_to_the_end_or_to_the_limit() {
        let page = async |Paging { cursor, limit }| {
            let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
            let end = (start + limit.unwrap()).min(2500);
            Ok(Page { items: (start..end).collect(), next: (end < 2500).then(|| end.to_string()) })
        };
        for (limit, count) in [(None, 2500), (Some(3), 3), (Some(1001), 1001), (Some(9000), 2500)] {
            assert_eq!(all(limit, page).await.unwrap(), Vec::from_iter(0..count));
        }
    }
}
