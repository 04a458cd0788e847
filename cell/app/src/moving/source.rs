//! The cell that a tenant leaves.

use std::{sync::Arc, time::Duration};

use oml_api::{
    Empty,
    internal::{
        Order,
        parcels::{KeyRequest, Parcel, SealedKey, Ticket, Vector, Want, WantVectors},
    },
};
use oml_domain::{Epoch, Event, FileId, Refusal, Seq, Signer, tenure::Turn};

use super::ticket;
use crate::{
    Cell, Result,
    keys::seal_for,
    ports::{ByteStream, Changed, Connection, Departure, Head, Transit},
};

const ENTRIES_AT_ONCE: Seq = 1000;
/// A patient freeze waits for fewer changes than this, which the target takes in some tens of milliseconds.
const SHORT_TAIL: usize = 128;
/// An unfinished upload that is older than this is taken to have failed.
const UPLOAD: Duration = Duration::from_secs(120);

/// The head of a tenant that is being sent at this epoch, and whom to.
fn sending(head: Option<Head>, epoch: Epoch) -> Result<(Signer, Head), Refusal> {
    match head.filter(|head| head.epoch == epoch && !head.is_lost).and_then(|head| Some((head.transit.clone()?, head)))
    {
        Some((Transit::To(target), head)) => Ok((target, head)),
        _ => Err(Refusal::wrong_state(format!("The tenant is not being sent at epoch {epoch}."))),
    }
}

impl Cell {
    pub(crate) async fn start_sending(self: &Arc<Self>, order: &Order, to: &Signer) -> Result<()> {
        let Some((work, _)) = self.turn(order, Turn::Send, Some(Transit::To(to.clone()))).await? else { return Ok(()) };
        if work.directory().tenant().is_some_and(|tenant| tenant.oldest_key < work.head().key_generation) {
            return Err(Refusal::unavailable("The tenant's key is being rotated.").into());
        }
        work.commit().await
    }

    pub(crate) async fn freeze(self: &Arc<Self>, order: &Order, patient: bool) -> Result<()> {
        if let Some((mut work, _)) = self.turn(order, Turn::Freeze, None).await? {
            let ((to, _), since) = (sending(Some(work.head().clone()), order.epoch)?, work.now().minus(UPLOAD));
            let store = work.store().await?;
            // An erasure takes several commits, and a request that a freeze cuts short is sent again from its start.
            if !store.open_erasures().await?.is_empty() || patient && store.is_busy(SHORT_TAIL, since).await? {
                return Err(Refusal::unavailable("The tenant is too busy to be frozen just now.").into());
            }
            work.record([Event::HandedOver { to }])?;
            work.commit().await?;
        }
        self.mark(order.tenant).await
    }

    pub async fn send_key(&self, request: &KeyRequest) -> Result<SealedKey> {
        let connection = self.store.connect(request.tenant).await?;
        let (target, _) = sending(connection.head().await?, request.epoch)?;
        let keys = connection.wrapped_keys().await?.pop().ok_or_else(Refusal::misdirected)?;
        seal_for(&target, request, &keys, self.store.schema(), &*self.keyrings.kms).await
    }

    async fn check_ticket(&self, given: Ticket, head: Option<Head>, connection: &dyn Connection) -> Result<Head> {
        let (_, head) = sending(head, given.epoch)?;
        let keyring =
            self.keyrings.get(given.tenant, head.key_generation, async { connection.wrapped_keys().await }).await?;
        // The difference of two numbers takes no longer for a nearer guess.
        if ticket(&keyring, given.tenant, given.epoch)?.proof.as_u128() ^ given.proof.as_u128() != 0 {
            return Err(Refusal::forbidden("The ticket is not of this move.").into());
        }
        Ok(head)
    }

    async fn connect_for(&self, ticket: Ticket) -> Result<Box<dyn Connection>> {
        let connection = self.store.connect(ticket.tenant).await?;
        self.check_ticket(ticket, connection.head().await?, &*connection).await?;
        Ok(connection)
    }

    pub async fn send_parcel(&self, ticket: Ticket, want: Want) -> Result<Parcel> {
        let (snapshot, head) = self.store.snapshot(ticket.tenant).await?;
        let head = self.check_ticket(ticket, head, &*snapshot).await?;
        let mut parcel = Parcel { head: head.mark(), ..Parcel::default() };
        match want {
            Want::Page(from) => (parcel.rows, parcel.next) = snapshot.page(from).await?,
            Want::Tail { after, tally } => pack_tail(&*snapshot, &mut parcel, after.max(0), tally).await?,
        }
        snapshot.finish().await.map(|()| parcel)
    }

    pub async fn take_receipt(&self, ticket: Ticket, changes: &[i64]) -> Result<Empty> {
        self.connect_for(ticket).await?.forget_changes(changes).await.map(|()| Empty {})
    }

    pub async fn send_vectors(&self, ticket: Ticket, WantVectors { space, docs }: WantVectors) -> Result<Vec<Vector>> {
        let connection = self.connect_for(ticket).await?;
        if space == self.embedder.fingerprint() { connection.vectors(&docs).await } else { Ok(Vec::new()) }
    }

    pub async fn send_object(&self, ticket: Ticket, file: FileId) -> Result<ByteStream> {
        drop(self.connect_for(ticket).await?);
        if !self.objects.has(ticket.tenant, file).await? {
            return Err(Refusal::not_found("such object").into());
        }
        self.objects.get(ticket.tenant, file).await
    }
}

async fn pack_tail(snapshot: &dyn Departure, parcel: &mut Parcel, after: Seq, tally: bool) -> Result<()> {
    let Changed { rows, numbers, is_all } = snapshot.changed().await?;
    (parcel.rows, parcel.changes) = (rows, numbers);
    if !is_all {
        return Ok(());
    }
    let last = parcel.head.seq.min(after.saturating_add(ENTRIES_AT_ONCE));
    let entries = snapshot.entries(&Vec::from_iter((after..=last).skip(1))).await?;
    (parcel.entries, parcel.is_last) = (entries.into_iter().map(Into::into).collect(), last == parcel.head.seq);
    if parcel.is_last {
        parcel.unembedded = snapshot.count_unembedded().await?;
        parcel.tally = if tally { Some(snapshot.tally().await?) } else { None };
    }
    Ok(())
}
