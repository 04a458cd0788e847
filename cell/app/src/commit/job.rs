//! One request's commands, from the queue to the answer, run at most once for an idempotency key.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use oml_domain::{Action, Actor, Code, Fingerprint, Permit, Refusal, TenantId};
use serde::Serialize;
use tokio::sync::oneshot;
use tracing::Span;

use super::{Authority, Command, Needs, Work};
use crate::{Cell, Error, Result, Session, ports::Replay};

/// How long an idempotency key is remembered.
pub const REPLAY_WINDOW: Duration = Duration::from_secs(24 * 3600);

type Outcomes<C> = Vec<Result<<C as Command>::Receipt, Refusal>>;

/// What a request's commands are submitted under.
pub struct Submission<B> {
    cell: Arc<Cell>,
    tenant: TenantId,
    by: B,
    /// Keyed hashes of the idempotency key and of the request.
    once: Option<(Fingerprint, Fingerprint)>,
}

impl<A: Action> Session<A> {
    /// `request` is all that makes two requests the same, for an idempotency key.
    pub(crate) fn submission(&self, verb: &str, request: &impl Serialize) -> Result<Submission<Permit<A>>> {
        let once = self.idempotency_key.as_ref().map(|key| -> Result<_> {
            let mut request = serde_json::to_value((verb, &self.subject, request))?;
            request.sort_all_objects();
            let id = self.keyring.fingerprint("idempotency key", &(self.permit.key().origin, key))?;
            Ok((id, self.keyring.fingerprint("request", &request)?))
        });
        let submission = Submission::new(self.cell.clone(), self.tenant, self.permit.clone());
        Ok(Submission { once: once.transpose()?, ..submission })
    }
}

impl<B: Authority> Submission<B> {
    pub fn new(cell: Arc<Cell>, tenant: TenantId, by: B) -> Self {
        Self { cell, tenant, by, once: None }
    }

    /// Returns once the command is committed, or refused.
    pub async fn one<C: Command<By = B>>(self, command: C) -> Result<C::Receipt> {
        only(self.all(vec![Ok(command)]).await?)
    }

    /// Runs commands in order. An item that was refused while being prepared keeps its place.
    pub async fn all<C: Command<By = B>>(self, commands: Vec<Result<C, Refusal>>) -> Result<Outcomes<C>> {
        if self.once.is_none() && commands.iter().all(Result::is_err) {
            return Ok(commands.into_iter().filter_map(Result::err).map(Err).collect());
        }
        let (cell, tenant, (reply, answer)) = (self.cell.clone(), self.tenant, oneshot::channel());
        // The server's own work acknowledges nothing, and goes on while the object store is down.
        let is_asked = self.by.actor() != Actor::System;
        let pending = Pending {
            submission: self,
            commands,
            outcomes: Ok(Vec::new()),
            withdrew: false,
            span: Span::current(),
            reply,
        };
        cell.enqueue(tenant, Box::new(pending))?;
        let (outcomes, withdrew) =
            answer.await.map_err(|_| Error::broken("a transaction ended without an answer"))??;
        if is_asked && (withdrew || C::WITHDRAWS && outcomes.iter().any(Result::is_ok)) {
            cell.mark(tenant).await?;
        }
        Ok(outcomes)
    }
}

/// The outcome of a batch of one.
pub fn only<T>(mut outcomes: Vec<Result<T, Refusal>>) -> Result<T> {
    Ok(outcomes.pop().ok_or_else(|| Error::broken("a command has no outcome"))??)
}

/// A [`Pending`] of any command.
#[async_trait]
pub trait Job: Send + Sync {
    fn size(&self) -> usize;
    /// Of the request that it came from.
    fn span(&self) -> &Span;
    fn needs(&self, needs: &mut Needs);
    /// Fails only if the whole transaction must.
    async fn run(&mut self, work: &mut Work) -> Result<()>;
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Pending<C: Command> {
    submission: Submission<C::By>,
    commands: Vec<Result<C, Refusal>>,
    outcomes: Result<Outcomes<C>, Refusal>,
    /// Whether it recorded anything that needs a marker.
    withdrew: bool,
    span: Span,
    reply: oneshot::Sender<Result<(Outcomes<C>, bool)>>,
}

impl<C: Command> Pending<C> {
    async fn decide(&mut self, work: &mut Work) -> Result<Outcomes<C>> {
        let Submission { by, once, .. } = &self.submission;
        let by = by.renew(work.directory(), work.now())?;
        let earlier =
            once.and_then(|(id, _)| work.replay(id)).filter(|replay| work.now() < replay.at.plus(REPLAY_WINDOW));
        if earlier.zip(*once).is_some_and(|(replay, (_, request))| replay.request != request) {
            let detail = "This idempotency key was used with another request. Use a new one.";
            return Err(Refusal::new(Code::IdempotencyConflict, detail).into());
        }
        let at = earlier.map_or(work.now(), |replay| replay.at);
        let receipts: Vec<Option<C::Receipt>> =
            earlier.map_or(Ok(Vec::new()), |replay| serde_json::from_str(&replay.receipts))?;

        let (mut receipts, mut outcomes) = (receipts.into_iter(), Vec::with_capacity(self.commands.len()));
        work.act_as(by.actor());
        for command in std::mem::take(&mut self.commands) {
            outcomes.push(match (receipts.next().flatten(), command) {
                (Some(receipt), _) => Ok(receipt),
                (None, Ok(command)) => Error::sift(command.run(work, &by).await)?,
                (None, Err(refusal)) => Err(refusal),
            });
        }
        if let Some((id, request)) = once.filter(|_| outcomes.iter().any(Result::is_ok)) {
            let receipts: Vec<_> = outcomes.iter().map(|outcome| outcome.as_ref().ok()).collect();
            work.keep_replay(Replay { id, request, at, receipts: serde_json::to_string(&receipts)? });
        }
        Ok(outcomes)
    }
}

#[async_trait]
impl<C: Command> Job for Pending<C> {
    fn size(&self) -> usize {
        self.commands.len()
    }

    fn span(&self) -> &Span {
        &self.span
    }

    fn needs(&self, needs: &mut Needs) {
        needs.replays.extend(self.submission.once.map(|(id, _)| id));
        self.commands.iter().flatten().for_each(|command| command.needs(needs));
    }

    async fn run(&mut self, work: &mut Work) -> Result<()> {
        let before = work.withdrawals;
        self.outcomes = Error::sift(self.decide(work).await)?;
        self.withdrew = work.withdrawals > before;
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        // A caller that has gone away needs no answer.
        drop(
            self.reply
                .send(committed.and(self.outcomes.map_err(Error::from)).map(|outcomes| (outcomes, self.withdrew))),
        );
    }
}
