//! Raft's log and vote.
//!
//! The committed position is not saved, which spares a flush for each write: a node reads nothing before it has
//! seen its whole log committed again.

use std::{fmt::Debug, io, ops::RangeBounds};

use openraft::{
    LogState, RaftLogReader,
    storage::{IOFlushed, RaftLogStorage},
    type_config::alias::{EntryOf, LogIdOf, VoteOf},
};
use redb::ReadableTable;

use super::{ENTRIES, Store, VALUES, get, put};
use crate::raft::Types;

const VOTE: &str = "vote";
const PURGED: &str = "purged";

type Entry = EntryOf<Types>;

#[derive(Clone)]
pub struct Log(pub Store);

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        self.0
            .read(move |transaction| {
                let entries = transaction.open_table(ENTRIES)?;
                entries.range(range)?.map(|row| Ok(serde_json::from_slice(row?.1.value())?)).collect()
            })
            .await
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        self.0.read(|transaction| get(&transaction.open_table(VALUES)?, VOTE)).await
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        self.0
            .read(|transaction| {
                let last_purged_log_id = get(&transaction.open_table(VALUES)?, PURGED)?;
                let entries = transaction.open_table(ENTRIES)?;
                let last =
                    entries.last()?.map(|(_, json)| serde_json::from_slice::<Entry>(json.value())).transpose()?;
                Ok(LogState { last_purged_log_id, last_log_id: last.map(|entry| entry.log_id).or(last_purged_log_id) })
            })
            .await
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        let vote = *vote;
        self.0.write(move |transaction| put(transaction, VOTE, &vote)).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<_> = entries.into_iter().collect();
        self.0
            .write(move |transaction| {
                let mut table = transaction.open_table(ENTRIES)?;
                for entry in entries {
                    table.insert(entry.log_id.index, serde_json::to_vec(&entry)?.as_slice())?;
                }
                Ok(())
            })
            .await?;
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        let from = last.map_or(0, |last| last.index + 1);
        self.0.write(move |transaction| Ok(transaction.open_table(ENTRIES)?.retain_in(from.., |_, _| false)?)).await
    }

    async fn purge(&mut self, upto: LogIdOf<Types>) -> io::Result<()> {
        self.0
            .write(move |transaction| {
                transaction.open_table(ENTRIES)?.retain_in(..=upto.index, |_, _| false)?;
                put(transaction, PURGED, &upto)
            })
            .await
    }
}
