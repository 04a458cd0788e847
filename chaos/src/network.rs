//! The network between the processes: a relay in front of each listener, which can refuse, hold or delay.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use oml_testkit::Port;
use procfs::process::FDTarget;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp},
    sync::{OnceCell, watch},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub type Region = usize;
pub const REGIONS: usize = 3;

/// What happens to bytes that cross between regions.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Weather {
    /// Nothing enters or leaves it. What was sent arrives once that is over, as TCP would have it.
    pub isolated: Option<Region>,
    /// In each direction.
    pub delay: Duration,
}

#[derive(Default)]
pub struct Network {
    pub weather: watch::Sender<Weather>,
    /// By process id. Any other caller, such as a client of the workload, is in no region.
    regions: Mutex<HashMap<u32, Region>>,
    ends: tokio::sync::Mutex<Ends>,
}

impl Network {
    pub fn place(&self, pid: u32, region: Region) {
        self.regions.lock().unwrap_or_else(PoisonError::into_inner).insert(pid, region);
    }

    /// The region of the process that has this end of a connection. Looking is slow, so one look serves for all.
    async fn region_of(&self, caller: SocketAddr, called: SocketAddr) -> Option<Region> {
        let mut ends = self.ends.lock().await;
        if !ends.contains_key(&(caller, called)) {
            let regions = self.regions.lock().unwrap_or_else(PoisonError::into_inner).clone();
            *ends = tokio::task::spawn_blocking(move || look(&regions)).await.ok()?;
        }
        ends.get(&(caller, called)).copied().flatten()
    }
}

type Ends = HashMap<(SocketAddr, SocketAddr), Option<Region>>;

fn look(regions: &HashMap<u32, Region>) -> Ends {
    let (sockets, mut owners) = (procfs::net::tcp().unwrap_or_default(), HashMap::new());
    for (pid, region) in regions {
        let files = procfs::process::Process::new(pid.cast_signed()).and_then(|process| process.fd());
        for file in files.into_iter().flatten().flatten() {
            if let FDTarget::Socket(inode) = file.target {
                owners.insert(inode, *region);
            }
        }
    }
    sockets
        .iter()
        .map(|socket| ((socket.local_address, socket.remote_address), owners.get(&socket.inode).copied()))
        .collect()
}

struct Passage {
    network: Arc<Network>,
    address: SocketAddr,
    region: Option<Region>,
    /// The first that accepts is taken, as behind a load balancer.
    targets: watch::Sender<Vec<SocketAddr>>,
    is_holding: watch::Sender<bool>,
}

/// The address by which others know a listener.
pub struct Door {
    pub port: Port,
    passage: Arc<Passage>,
    accepting: Option<AbortOnDropHandle<()>>,
    connections: CancellationToken,
}

impl Door {
    /// It is closed at first.
    pub fn new(network: &Arc<Network>, region: Option<Region>) -> io::Result<Self> {
        let (port, (targets, is_holding)) = (Port::new()?, Default::default());
        let passage = Passage { network: network.clone(), address: port.address, region, targets, is_holding };
        Ok(Self { port, passage: passage.into(), accepting: None, connections: CancellationToken::new() })
    }

    pub fn open(&mut self, targets: Vec<SocketAddr>) -> io::Result<()> {
        self.passage.targets.send_replace(targets);
        self.passage.is_holding.send_replace(false);
        if self.accepting.is_none() {
            let accept = self.passage.clone().accept(self.port.listen()?, self.connections.clone());
            self.accepting = Some(AbortOnDropHandle::new(tokio::spawn(accept)));
        }
        Ok(())
    }

    /// Refuses new connections.
    pub async fn close(&mut self) {
        if let Some(accepting) = self.accepting.take() {
            accepting.abort();
            accepting.await.ok();
        }
    }

    /// Also breaks those that are open.
    pub async fn cut(&mut self) {
        self.close().await;
        std::mem::take(&mut self.connections).cancel();
    }

    /// Takes connections, and lets nothing through until it is opened again.
    pub fn hold(&self) {
        self.passage.is_holding.send_replace(true);
    }
}

impl Passage {
    async fn accept(self: Arc<Self>, listener: TcpListener, connections: CancellationToken) {
        while let Ok((stream, caller)) = listener.accept().await {
            tokio::spawn(connections.clone().run_until_cancelled_owned(self.clone().relay(stream, caller)));
        }
    }

    async fn relay(self: Arc<Self>, mut near: TcpStream, caller: SocketAddr) -> io::Result<()> {
        let targets = self.targets.borrow().clone();
        let (mut far, region) = (TcpStream::connect(&targets[..]).await?, OnceCell::new());
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
        tokio::try_join!(self.pump(from_near, to_far, caller, &region), self.pump(from_far, to_near, caller, &region))
            .map(drop)
    }

    async fn pump(
        &self,
        mut from: tcp::ReadHalf<'_>,
        mut to: tcp::WriteHalf<'_>,
        caller: SocketAddr,
        callers_region: &OnceCell<Option<Region>>,
    ) -> io::Result<()> {
        let (mut buffer, mut weather) = (vec![0; 64 << 10], self.network.weather.subscribe());
        loop {
            let length = from.read(&mut buffer).await?;
            self.is_holding.subscribe().wait_for(|is_holding| !is_holding).await.ok();
            let now = *weather.borrow();
            if now != Weather::default()
                && let Some(here) = self.region
                && let Some(there) = *callers_region.get_or_init(|| self.network.region_of(caller, self.address)).await
                && here != there
            {
                weather.wait_for(|now| now.isolated.is_none_or(|region| region != here && region != there)).await.ok();
                tokio::time::sleep(now.delay).await;
            }
            if length == 0 {
                return to.shutdown().await;
            }
            to.write_all(&buffer[..length]).await?;
        }
    }
}
