//! Markers: copies, in the object store, of the events that a restore of the database must not undo.

use std::{sync::Arc, time::Duration};

use base64::prelude::*;
use oml_api::{crypto::sha256, journal::is_signature};
use oml_domain::{Entry, Epoch, Event, Seq, TenantId, recovery, tenure::Tenure};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Cell, Error, Result,
    cases::{Aside, erase_at_once},
    commit::Work,
    ports::{Connection, Head},
};

/// The first line of a marker. Its JSON follows, and then a signature over both.
const FORMAT: &str = "oml marker 1";
const ENTRIES_AT_ONCE: usize = 100;
/// How long a request waits for the object store.
const PATIENCE: Duration = Duration::from_secs(10);

/// A place in a tenant's history. A journal that was restored has an earlier one than the markers that it lacks.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Place(pub Epoch, pub Seq);

impl Place {
    /// Sorts as the place does.
    pub fn name(self) -> String {
        format!("{:019}-{:019}", self.0, self.1)
    }
}

#[derive(Serialize, Deserialize)]
struct Marker {
    tenant: TenantId,
    /// That of its last event or, with none, the epoch at which the tenant was purged.
    place: Place,
    events: Vec<(Place, Event)>,
}

async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::Unavailable("the object store did not answer in time".to_owned());
    tokio::time::timeout(PATIENCE, call).await.map_err(late)?
}

impl Cell {
    /// Returns once every committed entry that needs a marker has one.
    pub(crate) async fn mark(&self, tenant: TenantId) -> Result<()> {
        loop {
            let rows = self.store.connect(tenant).await?.unmarked(ENTRIES_AT_ONCE).await?;
            let entries = rows.iter().map(|row| serde_json::from_str(&row.event)).collect::<Result<Vec<Entry>, _>>()?;
            let events: Vec<_> =
                entries.into_iter().map(|entry| (Place(entry.epoch, entry.seq), entry.event)).collect();
            let Some(&(place, _)) = events.last() else { return Ok(()) };
            self.put_marker(tenant, place, events).await?;
            self.store.connect(tenant).await?.marked(&Vec::from_iter(rows.iter().map(|row| row.seq))).await?;
            if rows.len() < ENTRIES_AT_ONCE {
                return Ok(());
            }
        }
    }

    pub(crate) async fn put_marker(&self, tenant: TenantId, place: Place, events: Vec<(Place, Event)>) -> Result<()> {
        let text = format!("{FORMAT}\n{}\n", serde_json::to_string(&Marker { tenant, place, events })?);
        // After a restore one place is reached twice, and the second marker must not replace the first.
        let name = format!("{}-{}", place.name(), hex::encode(&sha256(&[text.as_bytes()]).0[..8]));
        let signature = BASE64_STANDARD.encode(self.signing_key.sign(&text));
        in_time(self.objects.put_marker(tenant, &name, (text + &signature).into_bytes())).await
    }

    fn open_marker(&self, tenant: TenantId, stored: &[u8]) -> Result<Marker> {
        let open = || {
            let stored = str::from_utf8(stored).ok()?;
            let (text, signature) = stored.split_at(stored.rfind('\n')? + 1);
            is_signature(self.signing_key.signer(), text, &BASE64_STANDARD.decode(signature).ok()?).then_some(())?;
            serde_json::from_str(text.strip_prefix(FORMAT)?).ok().filter(|marker: &Marker| marker.tenant == tenant)
        };
        open()
            .ok_or_else(|| Error::broken(format_args!("a marker of tenant {tenant} is not one that this cell signed")))
    }

    /// A connection and the tenant's head, once the markers that the database lacks are applied.
    pub(crate) async fn vouched(self: &Arc<Self>, tenant: TenantId) -> Result<(Box<dyn Connection>, Option<Head>)> {
        let connection = self.store.connect(tenant).await?;
        let head = match connection.head().await? {
            Some(head) if !head.is_vouched && !head.is_lost && head.tenure.is_home() => head,
            head => return Ok((connection, head)),
        };
        drop(connection);
        Box::pin(self.apply_markers(tenant, Place(head.epoch, head.seq + 1))).await?;
        let connection = self.store.connect(tenant).await?;
        let head = connection.head().await?;
        Ok((connection, head))
    }

    /// A journal that lacks any has lost entries, so the tenant is also fenced.
    async fn apply_markers(self: &Arc<Self>, tenant: TenantId, from: Place) -> Result<()> {
        let stored = in_time(self.objects.markers(tenant, &from.name())).await?;
        let markers = stored.iter().map(|marker| self.open_marker(tenant, marker)).collect::<Result<Vec<_>>>()?;
        let mut work = Work::lock(self.clone(), tenant).await?;
        let Head { tenure, epoch, seq, transit, is_vouched, .. } = work.head().clone();
        if is_vouched {
            return work.commit().await;
        }
        if markers.is_empty() {
            work.enter(tenure, epoch, transit).await?;
            return work.commit().await;
        }
        tracing::warn!(%tenant, seq, "the journal is behind its markers, so the tenant is fenced");
        work.store().await?.take_time().await?;
        work.enter(Tenure::Fenced, epoch, None).await?;
        work.record(recovery::void_hand_over(work.directory()))?;
        for (_, lost) in markers.into_iter().flat_map(|marker| marker.events).filter(|(place, _)| *place >= from) {
            work.load_memories(lost.memories()).await?;
            let again = recovery::redo(work.state(), &lost, Uuid::now_v7().into());
            let erasure = again.as_ref().and_then(Event::erasure);
            work.record(again)?;
            if let Some(id) = erasure {
                let reason = "It was erased in entries that a restore has lost.".to_owned();
                work.keep_aside(id.uuid(), &Aside { reason, subject: None })?;
                erase_at_once(&mut work, id).await?;
            }
        }
        work.commit().await
    }
}
