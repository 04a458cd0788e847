//! The faults, each with the tenants that it may fail. The stage mends whatever one leaves broken.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use nix::sys::signal::Signal;
use oml_local::Software;
use tokio::time::sleep;

use crate::{
    Fleet,
    fleet::{CELLS, ROUTERS},
    network::{REGIONS, Weather},
    process::{Process, fill_disk, signal},
    site::Site,
    stage::{MOVER, Stage},
    until,
};

const DOWN_FOR: Duration = Duration::from_millis(1500);
/// Longer than an election takes.
const STUCK_FOR: Duration = Duration::from_secs(4);
/// Longer than a lakewriter's lease.
const LEASE: Duration = Duration::from_secs(13);
const SKEW: Duration = Duration::from_secs(300);
const FAKETIME: Software =
    Software { title: "libfaketime", prefix: "faketime", packages: &["libfaketime"], program: "faketime" };

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Fault {
    /// kill -9 of the control plane's leader
    KillControl,
    /// kill -9 of a router
    KillRouter,
    /// kill -9 of one of a cell's servers, after which the other must serve alone
    KillServer,
    /// kill -9 of an indexer
    KillIndexer,
    /// kill -9 of a lakewriter
    KillLakewriter,
    /// The control plane's leader stands still while another is elected
    PauseControl,
    /// A router stands still
    PauseRouter,
    /// One of a cell's servers stands still with whatever locks it has, until the routers avoid it
    PauseServer,
    /// An indexer stands still
    PauseIndexer,
    /// A lakewriter stands still until a second has taken its lease, and then goes on
    PauseLakewriter,
    /// Every process of a PostgreSQL stands still
    PausePostgres,
    /// kill -9 of every process of a PostgreSQL
    CrashPostgres,
    /// Nothing enters or leaves one region. What was sent arrives afterwards
    Partition,
    /// 100 ms each way between regions
    Delay,
    /// kill -9 of two of the three control nodes
    LoseQuorum,
    /// kill -9 of all of a cell
    LoseCell,
    /// A cell is lost, its synchronous standby takes over, and the old site returns
    Failover,
    /// A cell's object store refuses connections, or hangs
    ObjectOutage,
    /// A cell's KMS refuses connections, or hangs
    KmsOutage,
    /// Every write of a PostgreSQL to its disk fails
    FullDiskPostgres,
    /// Every write of the control plane's leader to its disk fails
    FullDiskControl,
    /// A server and a control node run five minutes ahead or behind
    SkewedClock,
    /// Every service gets SIGTERM and is started again, one at a time
    RollingRestart,
}

/// Where the dice have fallen.
#[derive(Clone, Copy)]
struct Aim {
    cell: usize,
    router: usize,
    server: usize,
    leader: usize,
}

impl Fleet {
    fn victim(&mut self, fault: Fault, aim: Aim) -> &mut Process {
        let site = &mut self.cells[aim.cell].site;
        match fault {
            Fault::KillRouter | Fault::PauseRouter => &mut self.routers[aim.router],
            Fault::KillServer | Fault::PauseServer => &mut site.servers[aim.server],
            Fault::KillIndexer | Fault::PauseIndexer => &mut site.indexer,
            Fault::KillLakewriter | Fault::PauseLakewriter => &mut site.lakewriter,
            _ => &mut self.control[aim.leader],
        }
    }
}

impl Stage {
    /// Says what was struck.
    pub async fn inflict(&mut self, fault: Fault) -> Result<String> {
        use Fault::*;
        let (cell, router, server) = (self.dice.usize(..CELLS), self.dice.usize(..ROUTERS), self.dice.usize(..2));
        let aim = Aim { cell, router, server, leader: self.fleet.leader().await? };
        let (region, hangs) = (self.dice.usize(..REGIONS), self.dice.bool());
        match fault {
            Failover => return self.fail_over(cell).await,
            SkewedClock => return self.skew(aim).await,
            RollingRestart => return self.roll().await,
            Delay => {
                _ = self
                    .fleet
                    .network
                    .weather
                    .send_replace(Weather { delay: Duration::from_millis(100), isolated: None })
            }
            _ => {}
        }
        self.cue().await?;
        self.excuse_for(fault, aim, region);

        let (name, of_cell) = (self.fleet.victim(fault, aim).name.clone(), self.fleet.cells[cell].name.to_string());
        let struck = match fault {
            KillControl | KillRouter | KillServer | KillIndexer | KillLakewriter => {
                self.fleet.victim(fault, aim).kill().await?;
                if fault == KillServer {
                    self.end_excuses().await?;
                }
                sleep(if fault == KillControl { STUCK_FOR } else { DOWN_FOR }).await;
                return Ok(name);
            }
            PauseServer => {
                let pid = self.fleet.victim(fault, aim).pid()?;
                let avoided = async { tokio::join!(self.until_served(cell..=cell), sleep(STUCK_FOR)).0 };
                return stand_still(&[pid], avoided).await?.map(|()| name);
            }
            PauseControl | PauseRouter | PauseIndexer => {
                return stand_still(&[self.fleet.victim(fault, aim).pid()?], sleep(STUCK_FOR)).await.map(|()| name);
            }
            PauseLakewriter => return self.usurp(cell).await.map(|()| name),
            PausePostgres => {
                return stand_still(&self.fleet.cells[cell].site.database.pause()?, sleep(STUCK_FOR))
                    .await
                    .map(|()| of_cell);
            }
            CrashPostgres => self.fleet.cells[cell].site.database.crash().await.map(|()| of_cell)?,
            LoseCell => self.fleet.cells[cell].site.lose().await.map(|()| of_cell)?,
            Partition => {
                self.fleet.network.weather.send_modify(|weather| weather.isolated = Some(region));
                format!("region-{}", region + 1)
            }
            LoseQuorum => {
                let others = self.fleet.control.iter_mut().filter(|node| node.region != region);
                try_join_all(others.map(Process::kill)).await.map(|_| format!("all but control-{}", region + 1))?
            }
            ObjectOutage | KmsOutage => {
                let cell = &mut self.fleet.cells[cell];
                let door = if fault == KmsOutage { &mut cell.kms } else { &mut cell.objects };
                if hangs {
                    door.hold()
                } else {
                    door.cut().await
                }
                format!("{of_cell}, {}", if hangs { "hanging" } else { "refusing" })
            }
            FullDiskPostgres => {
                let database = &mut self.fleet.cells[cell].site.database;
                fill_disk(&database.pids()?).await?;
                sleep(STUCK_FOR).await;
                return database.crash().await.map(|()| of_cell);
            }
            FullDiskControl => {
                let node = self.fleet.victim(fault, aim);
                fill_disk(&[node.pid()?]).await?;
                sleep(STUCK_FOR).await;
                return node.kill().await.map(|()| name);
            }
            Delay | Failover | SkewedClock | RollingRestart => "all".to_owned(),
        };
        sleep(if matches!(fault, CrashPostgres | LoseCell) { DOWN_FOR } else { STUCK_FOR }).await;
        Ok(struck)
    }

    fn excuse_for(&self, fault: Fault, Aim { cell, router: its_router, .. }: Aim, region: usize) {
        use Fault::*;
        let is_moving = |tenant| tenant == MOVER && self.is_moving();
        let is_cut_off = |tenant, router: usize| {
            let is_across = |cell: usize| {
                (self.fleet.cells[cell].site.region == region) != (self.fleet.routers[router].region == region)
            };
            is_moving(tenant) || (0..CELLS).any(|cell| self.needs(tenant, cell) && is_across(cell))
        };
        match fault {
            KillRouter | PauseRouter => self.excuse(false, |_, router| router == its_router),
            KillServer | PauseServer | PausePostgres | CrashPostgres | LoseCell | FullDiskPostgres | Failover => {
                self.excuse(false, |tenant, _| self.needs(tenant, cell));
            }
            Partition => self.excuse(false, is_cut_off),
            LoseQuorum | KmsOutage => self.excuse(false, |tenant, _| is_moving(tenant)),
            ObjectOutage => {
                self.excuse(true, |tenant, _| self.needs(tenant, cell));
                self.excuse(false, |tenant, _| is_moving(tenant));
            }
            KillControl | PauseControl | FullDiskControl | KillIndexer | PauseIndexer | KillLakewriter
            | PauseLakewriter => {}
            Delay | SkewedClock | RollingRestart => {}
        }
    }

    async fn usurp(&mut self, cell: usize) -> Result<()> {
        let Fleet { setup, network, cells, .. } = &self.fleet;
        let first = &cells[cell].site.lakewriter;
        let mut second = Process::new(
            setup,
            network,
            first.region,
            format!("{}-2", first.name),
            "oml-lakewriter",
            first.env.clone(),
        )?;
        stand_still(&[first.pid()?], async { tokio::join!(second.start(), sleep(LEASE)).0 }).await??;
        sleep(DOWN_FOR).await;
        second.stop().await
    }

    async fn fail_over(&mut self, number: usize) -> Result<String> {
        let Fleet { setup, network, cells, .. } = &self.fleet;
        let cell = &cells[number];
        let (name, region) = (cell.name.clone(), (cell.site.region + 2) % REGIONS);
        let mut standby =
            Site::new(setup, network, region, &format!("{name}-standby-{}", cell.lost.len() + 1), &cell.env)?;
        cell.site.database.replicate_to(&mut standby.database).await?;
        standby.start().await?;
        self.fleet.register(number, Some(&standby)).await?;

        self.cue().await?;
        self.excuse(false, |tenant, _| self.needs(tenant, number));
        self.fleet.cells[number].site.lose().await?;
        let internal = self.fleet.insider.at(&standby.endpoints()?.internal_url);
        self.sites.send_modify(|sites| sites[number] = internal);
        let mut old = std::mem::replace(&mut self.fleet.cells[number].site, standby);
        until("the failover", async || Ok(self.fleet.operator.fail_over(&name, false).await?)).await?;
        self.recover().await?;

        old.start().await?;
        let internal = self.fleet.insider.at(&old.endpoints()?.internal_url);
        self.fleet.cells[number].lost.push(old);
        until("the old site to be fenced", async || internal.site().await?.lost.then_some(()).context("it is not"))
            .await?;
        Ok(name.to_string())
    }

    async fn skew(&mut self, aim: Aim) -> Result<String> {
        let library = FAKETIME.programs().await?.join("../lib/faketime/libfaketimeMT.so.1").display().to_string();
        let (sign, mut names) = (if self.dice.bool() { '+' } else { '-' }, Vec::new());
        let faked = [
            ("LD_PRELOAD", library),
            ("FAKETIME", format!("{sign}{}", SKEW.as_secs())),
            ("DONT_FAKE_MONOTONIC", "1".to_owned()),
        ];
        let victims = [Fault::KillServer, Fault::KillControl];
        for kind in victims {
            let process = self.fleet.victim(kind, aim);
            process.env.extend(faked.clone());
            let its_time = httpdate::parse_http_date(process.restart().await?.headers()["date"].to_str()?)?;
            let apart = its_time.duration_since(SystemTime::now()).unwrap_or_else(|behind| behind.duration());
            ensure!(apart > SKEW / 2, "the clock of {} is not skewed", process.name);
            names.push(process.name.clone());
        }
        // Each leader that restarts hands over, so the skewed node soon leads.
        for _ in 0..REGIONS {
            match self.fleet.leader().await? {
                leader if leader == aim.leader => break,
                leader => drop(self.fleet.control[leader].restart().await?),
            }
        }
        self.cue().await?;
        sleep(STUCK_FOR).await;
        for kind in victims {
            let process = self.fleet.victim(kind, aim);
            process.env.retain(|setting| !faked.contains(setting));
            process.restart().await?;
        }
        Ok(format!("{}, {sign}{} s", names.join(" and "), SKEW.as_secs()))
    }

    async fn roll(&mut self) -> Result<String> {
        // Clients have no load balancer to take them to the other router.
        for number in 0..ROUTERS {
            self.excuse(false, |_, router| router == number);
            self.fleet.routers[number].restart().await?;
            self.recover().await?;
        }
        self.cue().await?;
        let control = async {
            for node in &mut self.fleet.control {
                node.restart().await?;
            }
            anyhow::Ok(())
        };
        let cells = self.fleet.cells.iter_mut().map(async |cell| {
            for process in cell.site.processes() {
                process.restart().await?;
            }
            anyhow::Ok(())
        });
        tokio::try_join!(control, try_join_all(cells)).map(|_| "all".to_owned())
    }
}

async fn stand_still<T>(pids: &[i32], meanwhile: impl Future<Output = T>) -> Result<T> {
    struct Paused<'a>(&'a [i32]);

    /// Also when the run is interrupted, since a process that stands still cannot shut down.
    impl Drop for Paused<'_> {
        fn drop(&mut self) {
            self.0.iter().for_each(|pid| signal(*pid, Signal::SIGCONT));
        }
    }

    ensure!(!pids.is_empty(), "there is nothing to pause");
    let _paused = Paused(pids);
    pids.iter().for_each(|pid| signal(*pid, Signal::SIGSTOP));
    Ok(meanwhile.await)
}
