//! The counts of the claims that await review.

use oml_app::{Result, ports::Batch};
use oml_domain::{Blind, ReadScope, tally};

use crate::{connection::Conn, rows, sql::Sql};

/// A query for the number of all authors' claims that await review in these workareas.
pub fn held_in<'a>(sql: &mut Sql<'a>, scope: &'a ReadScope) -> String {
    let (subjects, workareas) = (sql.bind(vec![Blind::NONE.0, tally::ANY_SUBJECT.0]), sql.names(&scope.workareas));
    format!(
        "select coalesce(sum(held), 0)::bigint from tallies
         where tenant = $1 and subject = any({subjects}) and workarea = any({workareas})"
    )
}

impl Conn {
    /// A pile that is empty has no row, so nothing stays of an erased subject.
    pub fn change_tallies<'a>(&self, Batch { growth, .. }: &'a Batch) -> Option<Sql<'a>> {
        growth.first()?;
        let mut sql = self.sql();
        let (subjects, authors) = (sql.each(growth, |g| g.0.subject.0), sql.each(growth, |g| g.0.author.uuid()));
        let (workareas, fences) = (sql.each(growth, |g| g.0.workarea.as_str()), sql.each(growth, |g| g.0.fence.0));
        let changes = sql.each(growth, |g| g.1);
        Some(sql.text(format!(
            "with new as (
               select u.subject, u.author, u.workarea, u.fence, coalesce(t.held, 0) + u.change as held, t.ctid as at
               from unnest({subjects}, {authors}, {workareas}, {fences}, {changes}) u (subject, author, workarea, fence, change)
               left join lateral (
                 select ctid, held from tallies
                 where tenant = $1 and subject = u.subject and author = u.author and workarea = u.workarea and fence = u.fence limit 1
               ) t on true
             ), emptied as (delete from tallies where ctid = any(array(select at from new where held <= 0)))
             insert into tallies select $1, subject, author, workarea, fence, held from new where held > 0
             on conflict (tenant, subject, author, workarea, fence) do update set held = excluded.held"
        )))
    }

    /// How many claims of the scope's principal await review, counted up to `most`.
    pub async fn tally(&self, scope: &ReadScope, most: usize) -> Result<u64> {
        let scope = tally::piles_of(scope);
        let mut sql = self.sql();
        let (author, in_scope, most) = (sql.bind(scope.principal.uuid()), sql.in_scope(&scope, "t"), sql.count(most));
        let text = format!(
            "select least(coalesce(sum(held), 0), {most})::bigint as held
             from (select held from tallies t where t.author = {author} and {in_scope} limit {most}) t"
        );
        Ok(rows::count(&self.query_one(sql.text(text)).await?, "held"))
    }
}
