//! Raft's state machine. It lives in memory, and a start rebuilds it from the snapshot and the log.

use std::io;

use anyhow::Context;
use futures::{Stream, TryStreamExt};
use oml_domain::placement::{Applied, Placement};
use openraft::{
    EntryPayload, RaftSnapshotBuilder, Snapshot,
    storage::{EntryResponder, RaftStateMachine},
    type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf},
};
use redb::ReadableTable;
use tokio::sync::watch;

use super::{Store, VALUES, get, put};
use crate::raft::Types;

const SNAPSHOT_META: &str = "snapshot_meta";
const SNAPSHOT: &str = "snapshot";

type Meta = SnapshotMetaOf<Types>;

pub struct Machine {
    store: Store,
    /// The last applied entry and membership.
    meta: Meta,
    state: watch::Sender<Placement>,
}

impl Machine {
    pub fn new(store: Store) -> Self {
        Self { store, meta: Meta::default(), state: watch::Sender::default() }
    }

    pub fn subscribe(&self) -> watch::Receiver<Placement> {
        self.state.subscribe()
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Vec<u8>;
    type SnapshotBuilder = Frozen;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        Ok((self.meta.last_log_id, self.meta.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.meta.last_log_id = Some(entry.log_id);
            let mut answer = Ok(Applied::Unchanged);
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(command) => self.state.send_modify(|state| answer = state.apply(command)),
                EntryPayload::Membership(members) => {
                    self.meta.last_membership = StoredMembershipOf::<Types>::new(Some(entry.log_id), members);
                }
            }
            if let Some(responder) = responder {
                responder.send(answer);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Frozen {
        Frozen { store: self.store.clone(), meta: self.meta.clone(), state: self.state.borrow().clone() }
    }

    async fn install_snapshot(&mut self, meta: &Meta, json: Vec<u8>) -> io::Result<()> {
        let parse = move || serde_json::from_slice::<Placement>(&json).map(|state| (state, json));
        let (state, json) = tokio::task::spawn_blocking(parse).await??;
        save(&self.store, meta.clone(), json).await?;
        self.meta = meta.clone();
        self.state.send_replace(state);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Vec<u8>>>> {
        self.store
            .read(|transaction| {
                let values = transaction.open_table(VALUES)?;
                let Some(meta) = get(&values, SNAPSHOT_META)? else { return Ok(None) };
                let snapshot = values.get(SNAPSHOT)?.context("the snapshot is missing")?.value().to_vec();
                Ok(Some(Snapshot { meta, snapshot }))
            })
            .await
    }
}

/// The state at one entry, from which a snapshot is built while later entries are applied.
pub struct Frozen {
    store: Store,
    meta: Meta,
    state: Placement,
}

impl RaftSnapshotBuilder<Types> for Frozen {
    type SnapshotData = Vec<u8>;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Vec<u8>>> {
        let state = self.state.clone();
        let snapshot = tokio::task::spawn_blocking(move || serde_json::to_vec(&state)).await??;
        save(&self.store, self.meta.clone(), snapshot.clone()).await?;
        Ok(Snapshot { meta: self.meta.clone(), snapshot })
    }
}

/// Keeps the later of this snapshot and the stored one: a slow build can end after a newer snapshot was installed.
async fn save(store: &Store, meta: Meta, json: Vec<u8>) -> io::Result<()> {
    store
        .write(move |transaction| {
            let stored = get::<Meta>(&transaction.open_table(VALUES)?, SNAPSHOT_META)?;
            if stored.is_none_or(|stored| stored.last_log_id < meta.last_log_id) {
                transaction.open_table(VALUES)?.insert(SNAPSHOT, json.as_slice())?;
                put(transaction, SNAPSHOT_META, &meta)?;
            }
            Ok(())
        })
        .await
}
