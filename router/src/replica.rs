//! One URL of a cell or the control plane: the open connections to it, and whether it answers.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io,
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::body::Body;
use http::{HeaderValue, Request, header::HOST};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use oml_api::control::{Endpoint, endpoint};
use rustls::{ClientConfig, pki_types::ServerName};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{sleep, timeout},
};
use tokio_rustls::TlsConnector;

const CONNECT_WITHIN: Duration = Duration::from_millis(1500);
/// How long a replica that let a connection time out is passed over.
const SHUN_FOR: Duration = Duration::from_secs(3);
/// Shorter than the time after which a NAT or a load balancer silently forgets a connection.
const IDLE_FOR: Duration = Duration::from_secs(50);
const POOL_SIZE: usize = 512;
/// Behind a load balancer, a second try may reach a server that is alive.
const DIAL_AGAIN_AFTER: Duration = Duration::from_millis(350);
/// How long a request may be unanswered before the replica is asked whether it is alive, and how long it has to say so.
const SUSPECT_AFTER: Duration = Duration::from_secs(1);
const PROBE_WITHIN: Duration = Duration::from_secs(2);

/// It trusts the system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
static TLS: LazyLock<Result<TlsConnector, rustls::Error>> = LazyLock::new(|| {
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    Ok(Arc::new(builder.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth()).into())
});

pub struct Replica {
    address: String,
    pub host: HeaderValue,
    /// The name that its certificate must have, if it serves HTTPS.
    certified: Option<ServerName<'static>>,
    pool: Mutex<Pool>,
    is_probed: AtomicBool,
    seems_hung: AtomicBool,
}

#[derive(Default)]
struct Pool {
    /// With the time of each one's last answer, oldest first. One is not ready while that answer still streams.
    connections: VecDeque<(SendRequest<Body>, Instant)>,
    shunned_until: Option<Instant>,
    down: bool,
}

impl Replica {
    pub fn new(url: &str) -> Option<Self> {
        let Endpoint { is_tls, authority } = endpoint(url).ok()?;
        let address = format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(if is_tls { 443 } else { 80 }));
        let name = is_tls.then(|| ServerName::try_from(authority.host().trim_matches(['[', ']']).to_owned()));
        Some(Self {
            address,
            certified: name.transpose().ok()?,
            host: authority.as_str().parse().ok()?,
            pool: Mutex::default(),
            is_probed: AtomicBool::default(),
            seems_hung: AtomicBool::default(),
        })
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn seems_hung(&self) -> bool {
        self.seems_hung.load(Relaxed)
    }

    /// To be polled while a request waits. A process that stands still has its connections accepted all the same.
    pub async fn watch(self: &Arc<Self>) -> Infallible {
        loop {
            sleep(SUSPECT_AFTER).await;
            if !self.is_probed.swap(true, Relaxed) {
                tokio::spawn(Self::probe(Arc::downgrade(self)));
            }
        }
    }

    /// Asks until it answers in any way, or refuses, or has left the map.
    async fn probe(replica: Weak<Self>) {
        while let Some(replica) = replica.upgrade() {
            let ask = async {
                let request = Request::get("/healthz").header(HOST, &replica.host).body(Body::empty()).ok()?;
                replica.dial().await.ok()?.send_request(request).await.ok()
            };
            let is_silent = timeout(PROBE_WITHIN, ask).await.is_err();
            if !replica.seems_hung.swap(is_silent, Relaxed) && is_silent {
                tracing::warn!(address = replica.address, "it does not answer, so others are tried first");
            }
            if !is_silent {
                return replica.is_probed.store(false, Relaxed);
            }
        }
    }

    pub fn drop_idle(&self) {
        self.pool().connections.clear();
    }

    pub fn take_idle(&self) -> Option<SendRequest<Body>> {
        let connections = &mut self.pool().connections;
        while connections.front().is_some_and(|(oldest, used)| oldest.is_closed() || used.elapsed() > IDLE_FOR) {
            connections.pop_front();
        }
        let newest = connections.iter().rposition(|(connection, _)| connection.is_ready())?;
        connections.remove(newest).map(|(connection, _)| connection)
    }

    pub fn keep(&self, connection: SendRequest<Body>) {
        let connections = &mut self.pool().connections;
        if connections.len() == POOL_SIZE {
            connections.pop_front();
        }
        connections.push_back((connection, Instant::now()));
    }

    pub async fn connect(&self) -> Option<SendRequest<Body>> {
        if let Some(until) = &mut self.pool().shunned_until {
            if Instant::now() < *until {
                return None;
            }
            // This request finds out whether it is back, and the others go on failing fast.
            *until = Instant::now() + SHUN_FOR;
        }
        let dialled = timeout(CONNECT_WITHIN, self.dial()).await.unwrap_or_else(|late| Err(late.into()));
        let mut pool = self.pool();
        // A refusal is instant, so asking again costs nothing and finds a restarted replica at once.
        let refused = |error: &io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
        pool.shunned_until = dialled.as_ref().is_err_and(|error| !refused(error)).then(|| Instant::now() + SHUN_FOR);
        match (std::mem::replace(&mut pool.down, dialled.is_err()), &dialled) {
            (false, Err(error)) => tracing::warn!(address = self.address, %error, "cannot connect"),
            (true, Ok(_)) => tracing::info!(address = self.address, "connected again"),
            _ => {}
        }
        dialled.ok()
    }

    async fn dial(&self) -> io::Result<SendRequest<Body>> {
        let later = async |tries: u32| {
            sleep(DIAL_AGAIN_AFTER * tries).await;
            TcpStream::connect(&self.address).await
        };
        let stream = tokio::select! {
            stream = TcpStream::connect(&self.address) => stream?,
            stream = later(1) => stream?,
            stream = later(2) => stream?,
        };
        stream.set_nodelay(true)?;
        match self.certified.clone() {
            Some(name) => speak(TLS.clone().map_err(io::Error::other)?.connect(name, stream).await?).await,
            None => speak(stream).await,
        }
    }
}

async fn speak(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> io::Result<SendRequest<Body>> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    // Its errors reach the request that they concern.
    tokio::spawn(connection);
    Ok(sender)
}
