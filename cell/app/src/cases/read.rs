//! Reading memories by id, by key and in lists.

use oml_api::{
    Page,
    memories::{Memory, MemoryQuery, WorkQuery},
};
use oml_domain::{MemoryId, MemoryState, Name, Refusal, Seq, Tier, admission, can, claim};

use super::paging::{bad_cursor, cursor, page, page_size};
use crate::{
    Result, Session,
    commit::only,
    ports::{ReadPath, Row, Wanted},
};

impl Session<can::Read> {
    /// One memory, with its history.
    pub async fn memory(&self, id: MemoryId, named: Option<&Name>) -> Result<Memory> {
        let connection = self.connect().await?;
        let rows = [self.readable(&*connection, id, named).await?];
        self.log_read(&*connection, ReadPath::Get, rows[0].content.as_ref().map(|_| id)).await?;
        only(self.histories(&*connection, &rows).await?.into_iter().map(Ok).collect())
    }

    /// The current version under a key: the caller's own held one, or else the promoted one.
    pub async fn memory_by_key(
        &self,
        workarea: Option<&Name>,
        subject: Option<String>,
        key: String,
    ) -> Result<Option<Memory>> {
        let workarea = &self.permit.home(self.directory(), workarea)?.name;
        let subject =
            subject.map(|subject| claim::label("subject", subject)).transpose()?.or_else(|| self.subject.clone());
        let chain = self.keyring.chain(subject.as_deref(), &claim::label("key", key)?)?;
        let wanted = Wanted { chains: [(workarea.clone(), chain)].into(), ..Wanted::default() };
        let state = self.state(&self.connect().await?.memories(&wanted).await?);
        match admission::current_version(&state, &self.permit, workarea, chain) {
            Some(current) => self.memory(current.id, Some(workarea)).await.map(Some),
            None => Ok(None),
        }
    }

    /// Promoted memories, by workarea and then oldest first.
    pub async fn memories(&self, query: MemoryQuery) -> Result<Page<Memory>> {
        let size = page_size(query.limit)?;
        if let Some(key) = query.key {
            let current = self.memory_by_key(query.workarea.as_ref(), query.subject, key).await?;
            return Ok(Page { items: current.into_iter().collect(), next: None });
        }
        if query.subject.is_some() {
            return Err(Refusal::invalid(
                "`subject` goes with `key`. To list one subject's memories, send `Oml-Subject`.",
            )
            .into());
        }
        let position = |cursor: &str| -> Option<(Name, Seq)> {
            let (workarea, seq) = cursor.split_once('.')?;
            Some((workarea.parse().ok()?, seq.parse().ok()?))
        };
        let after = query.cursor.map(|cursor| position(&cursor).ok_or_else(bad_cursor)).transpose()?;
        let scope = self.permit.scope(self.directory(), query.workarea.as_ref())?;
        let connection = self.connect().await?;
        let rows = connection.promoted(&scope, after, size + 1).await?;
        let Page { items, next } =
            page(rows, size, |row| format!("{}.{}", row.memory.workarea, row.memory.written.seq));
        self.log_read(&*connection, ReadPath::List, ids(&items)).await?;
        Ok(Page { items: self.views(&*connection, &items).await?, next })
    }
}

impl Session<can::Write> {
    /// The caller's claims that are not served, newest first, with what reviewers said.
    pub async fn my_work(&self, query: WorkQuery) -> Result<Page<Memory>> {
        let working = match query.tier {
            None | Some(Tier::Working) => query.tier.is_some(),
            Some(_) => return Err(Refusal::invalid("`tier` can only be `working`.").into()),
        };
        let states = match query.state {
            None if working => &[MemoryState::Held],
            None => &MemoryState::UNSERVED[..],
            Some(ref state) if MemoryState::UNSERVED.contains(state) => std::slice::from_ref(state),
            Some(_) => {
                let states = MemoryState::UNSERVED.map(MemoryState::as_str).join(", ");
                return Err(Refusal::invalid(format!("`state` must be one of: {states}.")).into());
            }
        };
        let (size, before) = (page_size(query.limit)?, cursor(query.cursor.as_deref())?);
        let scope = self.permit.scope(self.directory(), query.workarea.as_ref())?;
        let connection = self.connect().await?;
        let rows = connection.own(&scope, states, working, before, size + 1).await?;
        let Page { items, next } = page(rows, size, |row| row.memory.written.seq.to_string());
        self.log_read(&*connection, ReadPath::List, ids(&items)).await?;
        Ok(Page { items: self.histories(&*connection, &items).await?, next })
    }
}

fn ids(rows: &[Row]) -> Vec<MemoryId> {
    rows.iter().map(|row| row.memory.id).collect()
}
