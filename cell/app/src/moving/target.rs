//! The cell that a tenant goes to.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use oml_api::{
    Client, ClientError,
    internal::{
        Mark, Order, Progress,
        parcels::{Bookmark, Parcel, Tally, Ticket, Want, WantVectors},
    },
};
use oml_domain::{
    Code, Event, FileId, Refusal,
    tenure::{Tenure, Turn},
};

use super::{from_source, ticket};
use crate::{
    Cell, Result,
    commit::Work,
    keys::Recipient,
    ports::{Copying, Head, Transit},
};

/// How long one order to copy goes on before it reports.
const STINT: Duration = Duration::from_secs(1);
const OBJECTS_AT_ONCE: usize = 4;
/// How many more passages than at the source may lack a vector: those that both indexers are working on.
const INDEXING: u64 = 64;
const INDEXER_PAUSE: Duration = Duration::from_millis(100);

/// What one parcel has brought.
struct Fetched {
    progress: Progress,
    head: Mark,
    is_last: bool,
    receipt: (Ticket, Vec<i64>),
}

impl Cell {
    pub(crate) async fn copy(self: &Arc<Self>, order: &Order, from: &str) -> Result<Progress> {
        let (source, started) = (self.peers.at(from), Instant::now());
        self.receive(order, &source).await?;
        loop {
            let fetched = self.fetch(order, &source).await?;
            send_receipt(&source, &fetched).await?;
            self.mark(order.tenant).await?;
            if fetched.progress.ready || started.elapsed() > STINT {
                return Ok(fetched.progress);
            }
            if fetched.is_last {
                tokio::time::sleep(INDEXER_PAUSE).await;
            }
        }
    }

    pub(crate) async fn verify(self: &Arc<Self>, order: &Order, from: &str, frozen: Mark) -> Result<()> {
        let (source, head) = (self.peers.at(from), self.store.connect(order.tenant).await?.head().await?);
        if head.is_some_and(|head| head.tenure.is_home() && head.epoch == order.epoch) {
            return Ok(());
        }
        loop {
            let fetched = self.fetch(order, &source).await?;
            if fetched.is_last {
                return check_head(fetched.head, frozen);
            }
            send_receipt(&source, &fetched).await?;
        }
    }

    pub(crate) async fn activate(self: &Arc<Self>, order: &Order, frozen: Mark) -> Result<()> {
        let Some((mut work, _)) = self.turn(order, Turn::Activate, None).await? else { return Ok(()) };
        check_head(work.head().mark(), frozen)?;
        if work.directory().tenant().and_then(|tenant| tenant.heir.as_ref()) != Some(self.signing_key.signer()) {
            return Err(Refusal::wrong_state("The journal does not end in a hand-over to this cell.").into());
        }
        work.record([Event::TakenOver {}])?;
        work.store().await?.drop_unsent_serves().await?;
        work.commit().await
    }

    /// Starts this attempt's copy with the tenant's key, in place of whatever an earlier one has left.
    async fn receive(&self, order: &Order, source: &Client) -> Result<()> {
        let &Order { tenant, epoch, .. } = order;
        self.store.enrol(tenant).await?;
        let head = self.store.connect(tenant).await?.head().await?.ok_or_else(Refusal::misdirected)?;
        if head.after(Turn::Receive, epoch)?.is_none() {
            return Ok(());
        }
        let recipient = Recipient::new(tenant, epoch, &self.signing_key)?;
        let (sealed, schema) = (source.fetch_key(&recipient.request).await.map_err(from_source)?, self.store.schema());
        if sealed.schema != schema {
            let detail =
                format!("The source has schema {}, and the target {schema}. Upgrade the older.", sealed.schema);
            return Err(Refusal::wrong_state(detail).into());
        }
        let keys = recipient.open(&sealed, &*self.keyrings.kms).await?;

        let (transaction, head) = self.store.begin(tenant).await?;
        let head = head.ok_or_else(Refusal::misdirected)?;
        if let Some(tenure) = head.after(Turn::Receive, epoch)? {
            transaction.put_tenure(&Head { tenure: Tenure::Gone, ..head.clone() }).await?;
            self.empty(tenant, &*transaction, "").await?;
            let transit =
                Some(Transit::From(Copying { bookmark: Some(Bookmark::default()), rows: 0, is_compared: false }));
            transaction.put_tenure(&Head { tenure, epoch, transit, key_generation: keys.generation, ..head }).await?;
            transaction.add_keys(&keys).await?;
        }
        transaction.commit().await
    }

    /// Takes in one parcel. The head is locked first, so that each is from a later snapshot than the one before.
    async fn fetch(self: &Arc<Self>, order: &Order, source: &Client) -> Result<Fetched> {
        let mut work = Work::lock(self.clone(), order.tenant).await?;
        let mut copying = match work.head() {
            Head { transit: Some(Transit::From(copying)), epoch, is_lost: false, .. } if *epoch == order.epoch => {
                *copying
            }
            _ => {
                return Err(
                    Refusal::wrong_state(format!("The tenant is not arriving at epoch {}.", order.epoch)).into()
                );
            }
        };
        let (ticket, was_compared) = (ticket(work.keyring(), order.tenant, order.epoch)?, copying.is_compared);
        work.store().await?.take_time().await?;
        let want = copying.bookmark.map_or(Want::Tail { after: work.head().seq, tally: !was_compared }, Want::Page);
        let Parcel { rows, next, changes, entries, head, is_last, unembedded, tally } =
            source.fetch_parcel(ticket, want).await.map_err(from_source)?;

        for rows in &rows {
            let files = work.store().await?.put_rows(rows).await?;
            let objects = stream::iter(files).map(|(file, is_kept)| self.follow_object(source, ticket, file, is_kept));
            objects.buffer_unordered(OBJECTS_AT_ONCE).try_collect::<()>().await?;
            copying.rows += rows.rows.len() as u64;
        }
        let docs = work.take_in(entries).await?;
        if !docs.is_empty() {
            let want = WantVectors { space: self.embedder.fingerprint().to_owned(), docs };
            let vectors = source.fetch_vectors(ticket, &want).await.map_err(from_source)?;
            work.store().await?.put_vectors(&vectors).await?;
        }
        if is_last {
            check_head(work.head().mark(), head)?;
        }
        if let Some(theirs) = tally {
            compare(&work.store().await?.tally().await?, &theirs)?;
            copying.is_compared = true;
        }
        // Comparing takes long, so there is more to catch up with after it.
        let ours = if is_last { work.store().await?.count_unembedded().await? } else { 0 };
        let ready = is_last && was_compared && ours <= unembedded + INDEXING;
        let progress = Progress { rows: copying.rows, entries: work.head().seq, of: head.seq, unembedded: ours, ready };
        work.enter(Tenure::Arriving, order.epoch, Some(Transit::From(Copying { bookmark: next, ..copying }))).await?;
        work.commit().await?;
        Ok(Fetched { progress, head, is_last, receipt: (ticket, changes) })
    }

    /// An object never changes, so one that is here is whole and right.
    async fn follow_object(&self, source: &Client, ticket: Ticket, file: FileId, is_kept: bool) -> Result<()> {
        if !is_kept {
            return self.objects.delete(ticket.tenant, file).await;
        }
        if self.objects.has(ticket.tenant, file).await? {
            return Ok(());
        }
        match source.fetch_object(ticket, file).await {
            // It was vetoed, or has just been erased.
            Err(ClientError::Refused(problem)) if problem.code == Code::NotFound => Ok(()),
            answer => {
                let body = answer.map_err(from_source)?.bytes_stream().map_err(|error| from_source(error.into()));
                self.objects.put(ticket.tenant, file, body.boxed()).await
            }
        }
    }
}

async fn send_receipt(source: &Client, Fetched { receipt: (ticket, changes), .. }: &Fetched) -> Result<()> {
    if !changes.is_empty() {
        source.send_receipt(*ticket, changes).await.map_err(from_source)?;
    }
    Ok(())
}

fn check_head(own: Mark, source: Mark) -> Result<()> {
    if own == source {
        return Ok(());
    }
    let detail = format!("The copy, with {} entries, does not end as the source's {} do.", own.seq, source.seq);
    Err(Refusal::wrong_state(detail).into())
}

fn compare(own: &Tally, source: &Tally) -> Result<(), Refusal> {
    match own.keys().chain(source.keys()).find(|table| own.get(*table) != source.get(*table)) {
        Some(table) => Err(Refusal::wrong_state(format!("The copy differs from the source in the table `{table}`."))),
        None => Ok(()),
    }
}
