//! The statements that store a batch's rows. Columns are given in the order of their table.

use std::time::SystemTime;

use oml_app::{
    Result,
    ports::{Batch, Head},
};
use oml_domain::{Memory, MemoryState, proposal::ProposalState};
use serde::Serialize;

use crate::{
    connection::Conn,
    sql::{Slot, Sql, literal, zip},
};

/// What follows an insert that replaces these columns of a row with the same key.
fn replacing(key: &str, columns: &[&str]) -> String {
    let columns: Vec<_> = columns.iter().map(|column| format!("{column} = excluded.{column}")).collect();
    format!("on conflict ({key}) do update set {}", columns.join(", "))
}

fn records<'a, T: Serialize + 'a>(items: impl IntoIterator<Item = &'a T>) -> Result<Vec<String>> {
    Ok(items.into_iter().map(serde_json::to_string).collect::<Result<_, _>>()?)
}

impl Conn {
    /// Statements that can run in any order.
    pub fn statements<'a>(&self, head: &'a Head, batch: &'a Batch) -> Result<Vec<Sql<'a>>> {
        let projections = self.projections(batch)?.into_iter();
        let rest = [self.change_tallies(batch), self.append(head, batch)];
        Ok(projections.chain(self.side_state(batch)).chain(rest).flatten().collect())
    }

    /// A statement that inserts a row for each item, if there are any.
    fn insert<'a, T, const N: usize>(
        &self,
        table: &str,
        items: &[T],
        columns: impl FnOnce(&mut Sql<'a>) -> [Slot; N],
        rest: impl FnOnce() -> String,
    ) -> Option<Sql<'a>> {
        items.first()?;
        let mut sql = self.sql();
        let columns = zip(columns(&mut sql), "");
        Some(sql.text(format!("insert into {table} select $1, {columns} {}", rest())))
    }

    /// Appends to the journal, moves the head, and leaves the outbox row.
    fn append<'a>(&self, head: &'a Head, Batch { entries, .. }: &'a Batch) -> Option<Sql<'a>> {
        let mut sql = self.sql();
        let (first, seq, hash) = (sql.bind(entries.first()?.seq), sql.bind(head.seq), sql.bind(&head.hash.0[..]));
        let (at, directory_seq, generation) =
            (sql.time(head.at), sql.bind(head.directory_seq), sql.bind(head.key_generation));
        let columns = [
            sql.each(entries, |e| e.seq),
            sql.each(entries, |e| e.event.as_str()),
            sql.each(entries, |e| &e.signature[..]),
        ];
        Some(sql.text(format!(
            "with appended as (insert into journal select $1, {}), sent as (insert into outbox values ($1, {first}, {seq}))
             update heads set (seq, hash, at, directory_seq, key_generation) = ({seq}, {hash}, {at}, {directory_seq}, {generation})
             where tenant = $1",
            zip(columns, "")
        )))
    }

    fn projections<'a>(
        &self,
        Batch { listings, memories, proposals, erasures, .. }: &'a Batch,
    ) -> Result<[Option<Sql<'a>>; 7]> {
        let edges: Vec<_> = memories.iter().flat_map(|m| m.ratified_edges().map(|edge| (edge.target, m.id))).collect();
        let descents: Vec<_> =
            memories.iter().flat_map(|m| m.origin.envelope.derives_from.iter().map(|parent| (*parent, m.id))).collect();
        let citing = memories.iter().filter(|m| m.state != MemoryState::Erased);
        let citations: Vec<_> =
            citing.flat_map(|m| m.origin.files.iter().map(move |citation| (citation.file, m))).collect();
        let (of_listings, of_proposals, of_erasures) =
            (records(listings.iter().map(|l| &l.1))?, records(proposals)?, records(erasures)?);
        let once = || "on conflict do nothing".to_owned();
        Ok([
            self.put_memories(memories)?,
            self.insert(
                "edges",
                &edges,
                |sql| [sql.each(&edges, |e| e.0.uuid()), sql.each(&edges, |e| e.1.uuid())],
                once,
            ),
            self.insert(
                "descents",
                &descents,
                |sql| [sql.each(&descents, |d| d.0.uuid()), sql.each(&descents, |d| d.1.uuid())],
                once,
            ),
            self.insert(
                "citations",
                &citations,
                |sql| {
                    [
                        sql.each(&citations, |c| c.0.uuid()),
                        sql.each(&citations, |c| c.1.written.seq),
                        sql.each(&citations, |c| c.1.id.uuid()),
                    ]
                },
                once,
            ),
            self.insert(
                "directory",
                listings,
                |sql| [sql.each(listings, |l| l.1.id()), sql.each(listings, |l| l.0), sql.bind(of_listings)],
                || replacing("id, tenant", &["seq", "record"]),
            ),
            self.insert(
                "proposals",
                proposals,
                |sql| {
                    [
                        sql.each(proposals, |p| p.id.uuid()),
                        sql.each(proposals, |p| p.proposed.seq),
                        sql.each(proposals, |p| p.state == ProposalState::Pending),
                        sql.each(proposals, |p| p.act.memories().first().map(|id| id.uuid())),
                        sql.bind(of_proposals),
                    ]
                },
                || replacing("id, tenant", &["pending", "record"]),
            ),
            self.insert(
                "erasures",
                erasures,
                |sql| {
                    [
                        sql.each(erasures, |e| e.order.id.uuid()),
                        sql.each(erasures, |e| e.finished.is_none()),
                        sql.bind(of_erasures),
                    ]
                },
                || replacing("id, tenant", &["open", "record"]),
            ),
        ])
    }

    fn put_memories<'a>(&self, memories: &'a [Memory]) -> Result<Option<Sql<'a>>> {
        if memories.is_empty() {
            return Ok(None);
        }
        let mut sql = self.sql();
        let columns = [
            sql.each(memories, |m| m.id.uuid()),
            sql.each(memories, |m| m.written.seq),
            sql.each(memories, |m| SystemTime::from(m.written.at)),
            sql.each(memories, |m| m.held.seq),
            sql.each(memories, |m| SystemTime::from(m.held.at)),
            sql.each(memories, |m| m.fence.0),
            sql.each(memories, |m| m.origin.author.principal.uuid()),
            sql.each(memories, |m| m.origin.supersedes.map(|id| id.uuid())),
            sql.each(memories, Memory::is_shelved),
            sql.each(memories, Memory::is_working),
            sql.each(memories, |m| m.workarea.as_str()),
            sql.each(memories, |m| m.state.as_str()),
            sql.each(memories, |m| m.origin.envelope.retention.as_ref().map(|class| class.as_str())),
            sql.bind(records(memories)?),
        ];
        let (columns, parents) = (zip(columns, ""), zip([sql.each(memories, |m| literal(m.parents()))], "::uuid[]"));
        let rest = replacing(
            "id, tenant",
            &["held_seq", "held_at", "fence", "shelved", "workarea", "state", "record", "parents"],
        );
        Ok(Some(sql.text(format!("insert into memories select $1, {columns}, {parents} {rest}"))))
    }

    fn side_state<'a>(&self, batch: &'a Batch) -> [Option<Sql<'a>>; 9] {
        let Batch { contents, labels, notes, names, asides, uploads, extracts, replays, unmarked, .. } = batch;
        [
            self.insert("unmarked", unmarked, |sql| [sql.each(unmarked, |seq| *seq)], String::new),
            self.insert(
                "contents",
                contents,
                |sql| {
                    [
                        sql.each(contents, |c| c.0.uuid()),
                        sql.each(contents, |c| &c.1.wrapped_key[..]),
                        sql.each(contents, |c| &c.1.sealed[..]),
                    ]
                },
                String::new,
            ),
            self.insert(
                "labels",
                labels,
                |sql| {
                    [
                        sql.each(labels, |l| l.0.uuid()),
                        sql.each(labels, |l| l.1.subject.0),
                        sql.each(labels, |l| l.1.fingerprint),
                        sql.each(labels, |l| l.1.chain),
                    ]
                },
                String::new,
            ),
            self.insert(
                "notes",
                notes,
                |sql| {
                    [
                        sql.each(notes, |n| n.memory.uuid()),
                        sql.each(notes, |n| n.seq),
                        sql.each(notes, |n| &n.sealed[..]),
                    ]
                },
                String::new,
            ),
            self.insert(
                "names",
                names,
                |sql| {
                    [
                        sql.each(names, |n| n.id),
                        sql.each(names, |n| n.seq),
                        sql.each(names, |n| n.is_principal),
                        sql.each(names, |n| n.sealed.as_deref()),
                    ]
                },
                || replacing("id, tenant", &["seq", "sealed"]),
            ),
            self.insert(
                "asides",
                asides,
                |sql| [sql.each(asides, |a| a.0), sql.each(asides, |a| &a.1[..])],
                || replacing("tenant, id", &["sealed"]),
            ),
            self.insert(
                "files (tenant, id, uploader, subject, digest, wrapped_key, sealed)",
                uploads,
                |sql| {
                    [
                        sql.each(uploads, |u| u.file.uuid()),
                        sql.each(uploads, |u| u.uploader.uuid()),
                        sql.each(uploads, |u| u.subject.0),
                        sql.each(uploads, |u| u.digest),
                        sql.each(uploads, |u| &u.wrapped_key[..]),
                        sql.each(uploads, |u| &u.sealed[..]),
                    ]
                },
                || {
                    replacing("id, tenant", &["uploader", "subject", "digest", "wrapped_key", "sealed"])
                        + " where files.open"
                },
            ),
            self.insert(
                "extracts",
                extracts,
                |sql| [sql.each(extracts, |e| e.0.uuid()), sql.each(extracts, |e| &e.1[..])],
                String::new,
            ),
            self.insert(
                "replays",
                replays,
                |sql| {
                    [
                        sql.each(replays, |r| r.id),
                        sql.each(replays, |r| r.request),
                        sql.each(replays, |r| SystemTime::from(r.at)),
                        sql.each(replays, |r| r.receipts.as_str()),
                    ]
                },
                || replacing("id, tenant", &["request", "at", "receipts"]),
            ),
        ]
    }
}
