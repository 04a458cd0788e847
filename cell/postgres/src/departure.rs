//! Reading a tenant out, for a move.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use base64::prelude::*;
use futures::future::try_join_all;
use oml_api::internal::parcels::{Bookmark, Rows, Tally, Vector};
use oml_app::{
    Result,
    ports::{Changed, Departure, Moves},
};
use oml_domain::Seq;

use uuid::Uuid;

use crate::{
    connection::Conn,
    packed, rows,
    tables::{Carried, Class, TABLES},
};

const MOST_CHANGES: usize = 4000;
/// How many pages' worth of changed rows a parcel holds.
const MOST_PAGES: f64 = 4.0;

impl Conn {
    async fn rows_under(&self, Carried { table, id, .. }: Carried, ids: Vec<Uuid>) -> Result<Rows> {
        let look_up = format!("select t::text from {table} t where tenant = $1 and {id} = u.key");
        let rows = self.each_key(ids.clone(), &look_up).await?.iter().map(|row| row.get(0)).collect();
        Ok(Rows { table: table.to_owned(), ids, rows })
    }
}

#[async_trait]
impl Departure for Conn {
    async fn page(&self, from: Bookmark) -> Result<(Vec<Rows>, Option<Bookmark>)> {
        let Some(carried) = Carried::all().nth(from.table) else { return Ok((Vec::new(), None)) };
        let (Carried { table, id, page }, mut sql) = (carried, self.sql());
        let after = sql.bind(from.after);
        let text =
            format!("select distinct {id} from {table} where tenant = $1 and {id} > {after} order by 1 limit {page}");
        let ids: Vec<Uuid> = self.query(sql.text(text)).await?.iter().map(|row| row.get(0)).collect();
        let next = match ids.get(page - 1) {
            Some(last) => Bookmark { after: *last, ..from },
            None => Bookmark { table: from.table + 1, after: Uuid::nil() },
        };
        Ok((vec![self.rows_under(carried, ids).await?], Some(next)))
    }

    async fn changed(&self) -> Result<Changed> {
        let text = format!("select * from changes where tenant = $1 order by number limit {MOST_CHANGES}");
        let changes = self.query(self.sql().text(text)).await?;
        let (mut ids, mut numbers, mut pages) = (BTreeMap::<&str, BTreeSet<Uuid>>::new(), Vec::new(), 0.0);
        for change in &changes {
            let carried = Carried::named(change.get("relation"))?;
            if ids.entry(carried.table).or_default().insert(change.get("id")) {
                pages += 1.0 / carried.page as f64;
            }
            numbers.push(change.get("number"));
            if pages >= MOST_PAGES {
                break;
            }
        }
        let tables = ids
            .into_iter()
            .map(async |(table, ids)| self.rows_under(Carried::named(table)?, Vec::from_iter(ids)).await);
        let is_all = numbers.len() == changes.len() && changes.len() < MOST_CHANGES;
        Ok(Changed { rows: try_join_all(tables).await?, numbers, is_all })
    }

    async fn finish(mut self: Box<Self>) -> Result<()> {
        self.end_transaction().await
    }
}

#[async_trait]
impl Moves for Conn {
    async fn tally(&self) -> Result<Tally> {
        let mut tally = Tally::new();
        for (table, class, _) in TABLES {
            let digest = match class {
                Class::SideState(..) => "count(*), ' ', sum(hash_record_extended(t, 0))",
                Class::Projection | Class::Index => "count(*)",
                Class::Journal | Class::Edition | Class::Keys | Class::Transit => continue,
            };
            let text = format!("select concat({digest}) from {table} t where tenant = $1");
            tally.insert((*table).to_owned(), self.query_one(self.sql().text(text)).await?.get(0));
        }
        Ok(tally)
    }

    async fn count_unembedded(&self) -> Result<u64> {
        let text = format!("select count(*) from {}", self.unembedded("offset 0"));
        Ok(rows::count(&self.query_one(self.sql().text(text)).await?, "count"))
    }

    async fn vectors(&self, docs: &[Seq]) -> Result<Vec<Vector>> {
        let look_up = format!(
            "select doc, passage, {} from passages where doc = u.key and tenant = $1 and space = {}",
            packed::VECTOR,
            self.space
        );
        let vector = |row: &tokio_postgres::Row| {
            let halves: Vec<_> = packed::halves(row.get(2)).iter().flat_map(|half| half.to_le_bytes()).collect();
            Vector { doc: row.get("doc"), passage: row.get("passage"), halves: BASE64_STANDARD.encode(halves) }
        };
        Ok(self.each_key(docs.to_vec(), &look_up).await?.iter().map(vector).collect())
    }

    async fn forget_changes(&self, numbers: &[i64]) -> Result<()> {
        let mut sql = self.sql();
        let text = format!("delete from changes where tenant = $1 and number = any({})", sql.bind(numbers.to_vec()));
        self.execute(sql.text(text)).await
    }
}
