//! One authenticated request.

use std::sync::Arc;

use oml_api::ApiKey;
use oml_domain::{
    Action, Code, Credential, Directory, Permit, Refusal, State, TenantId, claim, limits, scan::Findings,
};

use crate::{
    Cell, Error, Result,
    fairness::Turn,
    keys::Keyring,
    ports::{Connection, Head, Row},
    snapshot::{Owned, Snapshot},
};

/// What a request says about itself, on any interface.
pub struct Request {
    pub key: ApiKey,
    /// The subject that it is pinned to.
    pub subject: Option<String>,
    pub idempotency_key: Option<String>,
}

/// A request whose key is live and may do `A`. Its methods are the use cases.
pub struct Session<A> {
    pub(crate) cell: Arc<Cell>,
    pub(crate) tenant: TenantId,
    pub(crate) head: Head,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) keyring: Arc<Keyring>,
    pub(crate) permit: Permit<A>,
    pub(crate) subject: Option<String>,
    pub(crate) idempotency_key: Option<String>,
    turn: Option<Arc<Turn>>,
}

impl Cell {
    pub async fn authenticate<A: Action>(self: &Arc<Self>, request: Request) -> Result<Session<A>> {
        let session = self.identify(&request).await?;
        // After the key is checked, so that a stranger cannot use up a tenant's share.
        if self.limiter.as_ref().is_some_and(|limiter| limiter.check_key(&session.tenant).is_err()) {
            let detail = "This tenant is over its rate limit. Slow down, or send batches.";
            return Err(Refusal::new(Code::RateLimited, detail).into());
        }
        let turn = self.fairness.turn(session.tenant).await?;
        // The key may have been revoked while the request waited.
        let session = if turn.is_scarce() { Box::pin(self.identify(&request)).await? } else { session };
        Session { turn: Some(turn.into()), ..session }.with_idempotency_key(request.idempotency_key)
    }

    async fn identify<A: Action>(self: &Arc<Self>, request: &Request) -> Result<Session<A>> {
        let operator =
            || Refusal::forbidden("An operator key has no access to a tenant. Use one of the tenant's keys.");
        let tenant = request.key.tenant().ok_or_else(operator)?;
        let (connection, head) = self.vouched(tenant).await?;
        let Owned { head, snapshot, keyring } = self.owned(tenant, head, &*connection).await?;
        let subject = request.subject.clone().map(|subject| claim::label("Oml-Subject", subject)).transpose()?;
        let pin = subject.as_deref().map(|subject| keyring.subject(Some(subject)));
        let credential = Credential { key: request.key.id(), hash: request.key.hash(), pin };
        // What was just committed is never in a reader's future, whatever this replica's clock says.
        let permit = Permit::check(&snapshot.directory, credential, self.clock.now().max(head.at))?;
        let cell = self.clone();
        Ok(Session { turn: None, cell, tenant, head, snapshot, keyring, permit, subject, idempotency_key: None })
    }
}

impl<A: Action> Session<A> {
    /// The same request, if its key may do `B`.
    pub fn for_action<B: Action>(&self) -> Result<Session<B>> {
        Ok(Session {
            permit: self.permit.recheck(self.directory(), self.permit.now())?,
            cell: self.cell.clone(),
            tenant: self.tenant,
            head: self.head.clone(),
            snapshot: self.snapshot.clone(),
            keyring: self.keyring.clone(),
            subject: self.subject.clone(),
            idempotency_key: self.idempotency_key.clone(),
            turn: self.turn.clone(),
        })
    }

    /// The same request with the directory as it is now, to answer with what it has itself just changed.
    pub(crate) async fn refreshed(&self) -> Result<Self> {
        let connection = self.connect().await?;
        // A frozen tenant too: a 421 now would have the router repeat what is committed.
        let head = connection.head().await?.filter(|head| head.tenure.is_home());
        let head = head.ok_or_else(|| Error::Unavailable("the tenant left during a request".to_owned()))?;
        let Owned { head, snapshot, keyring } = self.cell.load(self.tenant, head, &*connection).await?;
        Ok(Self { head, snapshot, keyring, ..self.for_action()? })
    }

    /// A reason that is within its limit and holds no credential.
    pub(crate) fn reason(&self, reason: String) -> Result<String, Refusal> {
        let (reason, mut findings) = (claim::prose("reason", reason, limits::REASON)?, Findings::default());
        self.cell.scanners.scan(&mut findings, "reason", 0, &reason);
        findings.veto().map_or(Ok(reason), Err)
    }

    pub fn with_idempotency_key(mut self, key: Option<String>) -> Result<Self> {
        if let Some(key) = key {
            self.idempotency_key = Some(claim::label("Idempotency-Key", key)?);
        }
        Ok(self)
    }

    /// Serves a request for so many items.
    pub async fn batch<T: Send + 'static, F>(self, items: usize, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.turn.iter().filter(|_| items >= MANY_ITEMS).for_each(|turn| turn.count_as_bulk());
        apart(items, work(self)).await
    }

    pub(crate) fn directory(&self) -> &Directory {
        &self.snapshot.directory
    }

    pub(crate) async fn connect(&self) -> Result<Box<dyn Connection>> {
        self.cell.store.connect(self.tenant).await
    }

    /// The directory and these rows, for the domain to decide on.
    pub(crate) fn state<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> State {
        let mut state = State::new(self.directory().clone());
        rows.into_iter().for_each(|row| state.load(row.memory.clone(), row.labels));
        state
    }
}

/// Below this many bytes, handing work to another thread costs more than doing it.
const HEAVY_BYTES: usize = 16 << 10;
const MANY_ITEMS: usize = 32;

/// Does work on this much text without holding up the other requests on its thread.
pub(crate) async fn compute<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(if bytes < HEAVY_BYTES { work() } else { tokio::task::spawn_blocking(work).await? })
}

/// Runs work on so many items that computes between its waits. Much of it gets a thread of its own, since a worker
/// that computes does not look at any socket meanwhile.
pub(crate) async fn apart<T: Send + 'static>(
    items: usize,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    if items < MANY_ITEMS {
        return work.await;
    }
    let (runtime, work) = (tokio::runtime::Handle::current(), tracing::Instrument::in_current_span(work));
    tokio::task::spawn_blocking(move || runtime.block_on(work)).await?
}
