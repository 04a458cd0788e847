//! What every scenario is played on: the fleet under its workload, a tenant that can be moved, and the recovery.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use oml_api::{Client, ClientError, control::MoveStep, internal::RollEntry};
use oml_domain::placement::TenantState;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Fleet, History, PATIENCE, Scenario,
    fleet::{CELLS, ROUTERS},
    history::{Excuse, Recorder, Time},
    until,
    workload::{Tenant, Worker},
};

/// Each cell has a tenant of its own number. This further one goes between them.
pub const MOVER: usize = CELLS;

/// How the move stood when the fault struck.
#[derive(Clone, Copy)]
enum Struck {
    At(MoveStep),
    AfterTheMove,
}

pub struct Stage {
    pub fleet: Fleet,
    pub dice: Rng,
    pub tenants: Arc<[Tenant]>,
    pub recorder: Recorder,
    /// The internal listener of each cell's present site.
    pub sites: watch::Sender<Vec<Client>>,
    scenario: Option<Scenario>,
    movers_cell: usize,
    struck: Option<Struck>,
    clients: JoinSet<()>,
    stop: CancellationToken,
}

impl Stage {
    pub async fn start(fleet: Fleet, seed: u64) -> Result<Self> {
        let mut tenants = Vec::new();
        for number in 0..=MOVER {
            tenants.push(
                Tenant::create(&fleet.operator, &format!("tenant-{number}"), &fleet.cells[number % CELLS].name).await?,
            );
        }
        let (tenants, recorder, mut dice) = (Arc::<[_]>::from(tenants), Recorder::start(), Rng::with_seed(seed));
        let (mut clients, stop) = (JoinSet::new(), CancellationToken::new());
        for (tenant, router) in paths() {
            let client = Client::new(&fleet.routers[router].url(), "")?;
            let worker = Worker { tenants: tenants.clone(), tenant, router, client, recorder: recorder.clone() };
            clients.spawn(worker.run(dice.fork(), stop.clone()));
        }
        let sites = fleet.cells.iter().map(|cell| Ok(fleet.insider.at(&cell.site.endpoints()?.internal_url)));
        let sites = watch::Sender::new(sites.collect::<Result<_>>()?);
        let watched =
            stop.clone().run_until_cancelled_owned(watch_owners(sites.subscribe(), tenants.clone(), recorder.clone()));
        clients.spawn(async { _ = watched.await });
        sleep(Duration::from_secs(2)).await;
        Ok(Self {
            fleet,
            dice,
            tenants,
            recorder,
            sites,
            scenario: None,
            movers_cell: MOVER % CELLS,
            struck: None,
            clients,
            stop,
        })
    }

    pub async fn play(&mut self, scenario: Scenario) -> Result<()> {
        let (began, was_in) = (self.recorder.now(), self.movers_cell);
        (self.scenario, self.struck) = (Some(scenario), None);
        let victim = self.inflict(scenario.fault).await?;
        self.recover().await?;
        until("the move", async || self.find_mover().await).await?;
        let end = if was_in == self.movers_cell { "aborted" } else { "completed" };
        let moved = match self.struck {
            Some(Struck::At(step)) => format!(", at {step:?}; the move {end}"),
            Some(Struck::AfterTheMove) => format!("; the move was over, {end}"),
            None => String::new(),
        };
        let took = (self.recorder.now() - began) as f64 / 1000.0;
        println!("{:6.1} s  {:26}{took:5.1} s  {victim}{moved}", began as f64 / 1000.0, scenario.to_string());
        Ok(())
    }

    /// Fails unless the mover is at rest.
    async fn find_mover(&mut self) -> Result<()> {
        let mover = self.fleet.operator.tenant(&self.tenants[MOVER].name).await?;
        ensure!(!mover.pending && mover.state == TenantState::Active, "{mover:?}");
        self.movers_cell = self.fleet.cells.iter().position(|cell| cell.name == mover.cell).unwrap_or_default();
        Ok(())
    }

    pub fn is_moving(&self) -> bool {
        self.scenario.is_some_and(|scenario| scenario.during_move)
    }

    /// Whether a tenant needs this cell, which the mover does of both while it moves.
    pub fn needs(&self, tenant: usize, cell: usize) -> bool {
        if tenant == MOVER { self.is_moving() || self.movers_cell == cell } else { tenant == cell }
    }

    /// To be called just before a fault strikes. If it is to be during a move, this begins one and waits for a step.
    pub async fn cue(&mut self) -> Result<()> {
        if !self.is_moving() || self.struck.is_some() {
            return Ok(());
        }
        let (operator, name) = (&self.fleet.operator, &self.tenants[MOVER].name);
        let target = &self.fleet.cells[(self.movers_cell + 1) % CELLS].name;
        until("a move to begin", async || Ok(operator.move_tenant(name, target).await?)).await?;
        let steps = [MoveStep::Copying, MoveStep::Freezing, MoveStep::Frozen, MoveStep::Purging];
        let (awaited, deadline) = (&steps[self.dice.usize(..steps.len())..], Instant::now() + Duration::from_secs(20));
        sleep(Duration::from_millis(self.dice.u64(..80))).await;
        self.struck = Some(loop {
            match operator.tenant(name).await?.moving.map(|moving| moving.step) {
                None => break Struck::AfterTheMove,
                Some(step) if awaited.contains(&step) || Instant::now() >= deadline => break Struck::At(step),
                Some(_) => sleep(Duration::from_millis(5)).await,
            }
        });
        Ok(())
    }

    /// From now until the recovery, these tenants may fail through these routers.
    pub fn excuse(&self, files_only: bool, may_fail: impl Fn(usize, usize) -> bool) {
        let paths = paths().filter(|(tenant, router)| may_fail(*tenant, *router)).collect();
        let (scenario, began) =
            (self.scenario.map(|scenario| scenario.to_string()).unwrap_or_default(), self.recorder.now());
        self.recorder.history().excuses.push(Excuse { scenario, paths, files_only, began, ended: Time::MAX });
    }

    pub async fn recover(&mut self) -> Result<()> {
        self.fleet.mend().await?;
        self.end_excuses().await
    }

    /// Once a move is past its cut-over, and each tenant is served.
    pub async fn end_excuses(&self) -> Result<()> {
        if self.is_moving() && self.recorder.history().excuses.iter().any(|excuse| excuse.ended == Time::MAX) {
            until("the move", async || {
                let moving = self.fleet.operator.tenant(&self.tenants[MOVER].name).await?.moving;
                ensure!(moving.as_ref().is_none_or(|moving| moving.step == MoveStep::Purging), "{moving:?}");
                Ok(())
            })
            .await?;
        }
        self.until_served(0..=MOVER).await?;
        let now = self.recorder.now();
        self.recorder.history().excuses.iter_mut().for_each(|excuse| excuse.ended = excuse.ended.min(now));
        Ok(())
    }

    /// Through each router, and several times at once, so that each server has its turn.
    pub async fn until_served(&self, tenants: RangeInclusive<usize>) -> Result<()> {
        for (tenant, router) in paths().filter(|(tenant, _)| tenants.contains(tenant)) {
            let client =
                self.fleet.operator.at(&self.fleet.routers[router].url()).with_token(&self.tenants[tenant].reader);
            let served = async || {
                Ok(timeout(Duration::from_secs(3), futures::future::try_join_all([(); 4].map(|()| client.me())))
                    .await??)
            };
            until(&format!("tenant {tenant} to be served"), served).await?;
        }
        Ok(())
    }

    /// Ends the workload, and notes how things stand.
    pub async fn close(&mut self) -> Result<()> {
        sleep(Duration::from_secs(1)).await;
        // Erasures are rare, so a short run may have had none yet. If none ever comes, the checker says so.
        let have_all_erased = async || {
            ensure!((0..=MOVER).all(|tenant| self.recorder.history().has_erased(tenant)));
            Ok(())
        };
        until("an erasure of each tenant", have_all_erased).await.ok();
        self.stop.cancel();
        while self.clients.join_next().await.transpose()?.is_some() {}
        timeout(6 * PATIENCE, self.take_stock()).await.context("the deployment did not say how it stands")?
    }

    pub async fn stop(mut self) -> History {
        self.clients.shutdown().await;
        self.fleet.stop().await;
        std::mem::take(&mut self.recorder.history())
    }
}

/// Each tenant with each router.
fn paths() -> impl Iterator<Item = (usize, usize)> {
    (0..=MOVER).flat_map(|tenant| (0..ROUTERS).map(move |router| (tenant, router)))
}

/// Asks one cell, the other, and the first again. Two owners at one instant show even so.
async fn watch_owners(sites: watch::Receiver<Vec<Client>>, tenants: Arc<[Tenant]>, recorder: Recorder) {
    loop {
        sleep(Duration::from_millis(300)).await;
        let sites = sites.borrow().clone();
        let rolls =
            async { Ok::<_, ClientError>([sites[0].roll().await?, sites[1].roll().await?, sites[0].roll().await?]) };
        let Ok(Ok(rolls)) = timeout(Duration::from_secs(1), rolls).await else { continue };
        let mut history = recorder.history();
        for (number, tenant) in tenants.iter().enumerate() {
            let homes = rolls.iter().flatten().filter(|entry| entry.tenant == tenant.id && entry.tenure.is_home());
            history.heads.extend(homes.clone().map(|entry| (number, entry.head.seq, entry.head.hash)));
            let serving: Vec<&RollEntry> = homes.filter(|entry| entry.tenure.serves().is_ok()).collect();
            if matches!(serving[..], [before, _, after] if before.epoch == after.epoch) {
                history.shared.push((number, recorder.now()));
            }
        }
    }
}
