//! Clients that write, review, erase and read, and note each answer.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use fastrand::Rng;
use oml_api::{
    Client, ClientError,
    attachments::{Cited, Via},
    control::NewTenant,
    erasures::Erase,
    keys::NewKey,
    memories::{Memory, NewMemory},
    recall::Recall,
    reviews::NextReviews,
    workareas::NewWorkarea,
};
use oml_domain::{MemoryId, Name, Role, TenantId, recall::Mode, review::Decision};
use tokio_util::sync::CancellationToken;

use crate::history::{Act, CANARY, Call, Claim, Outcome, Recorder};

const PACE: Duration = Duration::from_millis(200);
/// Longer than a router holds a request during a move.
const ANSWER_WITHIN: Duration = Duration::from_secs(20);

pub struct Tenant {
    pub id: TenantId,
    pub name: Name,
    pub admin: String,
    pub writer: String,
    pub dreamer: String,
    pub reader: String,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    claims: usize,
    written: Vec<(Claim, MemoryId)>,
    /// Those that no reviewer has in hand any more, and that nobody has tried to erase.
    judged: Vec<(Claim, MemoryId)>,
}

impl Tenant {
    pub async fn create(operator: &Client, name: &str, cell: &Name) -> Result<Self> {
        let created = operator
            .create_tenant(&NewTenant { name: name.parse()?, cell: Some(cell.clone()), regions: Vec::new() })
            .await?;
        let (admin, main) = (created.admin_key.context("no admin key came")?, "main".parse::<Name>()?);
        let client = operator.with_token(&admin);
        client.create_workarea(&NewWorkarea::new(main.clone(), None)).await?;
        let key = async |role: Role| {
            client.issue_key(&NewKey::new(role.as_str(), role, main.clone())).await?.secret.context("no key came")
        };
        let (writer, dreamer, reader) = (key(Role::Writer).await?, key(Role::Dreamer).await?, key(Role::Reader).await?);
        Ok(Self { id: created.id, name: created.name, admin, writer, dreamer, reader, known: Mutex::default() })
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One tenant's client of one router.
pub struct Worker {
    pub tenants: Arc<[Tenant]>,
    pub tenant: usize,
    pub router: usize,
    pub client: Client,
    pub recorder: Recorder,
}

fn claim_of(memory: &Memory) -> Result<Claim> {
    Claim::of(&memory.claim.text).with_context(|| format!("nobody wrote the text of {}", memory.id))
}

impl Worker {
    pub async fn run(self, mut dice: Rng, stop: CancellationToken) {
        let mut unacknowledged = None;
        while !stop.is_cancelled() {
            match dice.u8(..20) {
                0..6 => {
                    let claim = unacknowledged.unwrap_or_else(|| self.new_claim());
                    unacknowledged = (!self.write(claim).await).then_some(claim);
                }
                6..10 => self.review().await,
                10 => self.erase(&mut dice).await,
                11..18 => self.read(&mut dice).await,
                _ => drop(self.call(Act::Search, self.recall(format!("which {CANARY} is it?"), Mode::Hybrid)).await),
            }
            tokio::time::sleep(PACE).await;
        }
    }

    fn own(&self) -> &Tenant {
        &self.tenants[self.tenant]
    }

    async fn call(&self, act: Act, call: impl Future<Output = Result<Outcome>>) -> Outcome {
        let began = self.recorder.now();
        let outcome = match tokio::time::timeout(ANSWER_WITHIN, call).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => match error.downcast_ref() {
                Some(ClientError::Refused(problem)) if problem.status != 503 => Outcome::Wrong(format!("{problem:?}")),
                Some(_) => Outcome::Unavailable(format!("{error:#}")),
                None => Outcome::Wrong(format!("{error:#}")),
            },
            Err(_) => Outcome::Unavailable("no answer".to_owned()),
        };
        let call = Call {
            tenant: self.tenant,
            router: self.router,
            act,
            began,
            ended: self.recorder.now(),
            outcome: outcome.clone(),
        };
        self.recorder.history().calls.push(call);
        outcome
    }

    fn new_claim(&self) -> Claim {
        let mut known = self.own().known();
        known.claims += 1;
        Claim { tenant: self.tenant, number: known.claims }
    }

    /// Says whether it was acknowledged.
    async fn write(&self, claim: Claim) -> bool {
        let writer = self.client.with_token(&self.own().writer);
        let write = async {
            let mut memory = NewMemory { text: claim.text(), ..NewMemory::default() };
            if let Some(file) = claim.file() {
                memory.attachments.push(Cited {
                    digest: writer.upload("text/plain", file).await?.digest,
                    name: format!("{CANARY}.txt"),
                });
            }
            let id = writer.with_idempotency_key(&claim.word()).remember(&memory).await?.id;
            self.own().known().written.push((claim, id));
            Ok(Outcome::Written(id))
        };
        matches!(self.call(Act::Write(claim), write).await, Outcome::Written(_))
    }

    async fn review(&self) {
        let (dreamer, mut serves) = (self.client.with_token(&self.own().dreamer), Vec::new());
        let lease = async {
            for serve in dreamer.next_reviews(&NextReviews { limit: Some(2), workarea: None }).await? {
                serves.push((claim_of(&serve.memory)?, serve));
            }
            Ok(Outcome::Served(serves.iter().map(|(claim, _)| *claim).collect()))
        };
        self.call(Act::Lease, lease).await;
        for (claim, serve) in serves {
            let (act, decision) = match claim.number % 10 {
                // It stays held.
                3 => continue,
                6 => (Act::Reject(claim), Decision::Reject),
                _ => (Act::Approve(claim), Decision::Approve),
            };
            let judge = async {
                for file in &serve.memory.claim.attachments {
                    let text = dreamer
                        .download(Via::Serve(serve.serve_id), file.digest)
                        .await?
                        .text()
                        .await
                        .map_err(ClientError::from)?;
                    anyhow::ensure!(Some(text) == claim.file(), "the file is not what was uploaded");
                }
                dreamer.verdict(serve.verdict(decision, Some(format!("Like any {CANARY}.")))).await?;
                Ok(Outcome::Done)
            };
            self.call(act, judge).await;
            self.own().known().judged.push((claim, serve.memory.id));
        }
    }

    async fn erase(&self, dice: &mut Rng) {
        let pick = |known: &mut Known| dice.choice(0..known.judged.len()).map(|at| known.judged.swap_remove(at));
        let Some((claim, id)) = Some(self.own().known()).as_deref_mut().and_then(pick) else { return };
        let admin = self.client.with_token(&self.own().admin);
        let erase = async {
            admin
                .erase(id, &Erase { reason: format!("One {CANARY} too many."), cascade: false, dry_run: false })
                .await?;
            Ok(Outcome::Done)
        };
        self.call(Act::Erase(claim), erase).await;
    }

    /// Looks for a claim that is most often a recent one, and now and then another tenant's.
    async fn read(&self, dice: &mut Rng) {
        let whose = if dice.u8(..8) == 0 { dice.usize(..self.tenants.len()) } else { self.tenant };
        let among = if dice.bool() { 8 } else { usize::MAX };
        let pick = |known: &Known| dice.choice(known.written.iter().rev().take(among)).copied();
        let Some((claim, id)) = Some(self.tenants[whose].known()).as_deref().and_then(pick) else { return };
        let get = async {
            match self.client.with_token(&self.own().reader).memory(id).await {
                Ok(memory) => Ok(Outcome::Served(vec![claim_of(&memory)?])),
                Err(ClientError::Refused(problem)) if problem.status == 404 => Ok(Outcome::Served(Vec::new())),
                Err(error) => Err(anyhow!(error)),
            }
        };
        if dice.bool() {
            self.call(Act::Read(claim), get).await;
        } else {
            self.call(Act::Read(claim), self.recall(claim.word(), Mode::Lexical)).await;
        }
    }

    async fn recall(&self, query: String, mode: Mode) -> Result<Outcome> {
        let recalled =
            self.client.with_token(&self.own().reader).recall(&Recall { query, mode, ..Recall::default() }).await?;
        Ok(Outcome::Served(recalled.hits.iter().map(|hit| claim_of(&hit.memory)).collect::<Result<_>>()?))
    }
}
