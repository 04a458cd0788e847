//! The replicas of a cell, or the nodes of the control plane, and the open connections to each.

use std::{
    collections::VecDeque,
    io,
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::body::Body;
use http::{
    HeaderValue, Request, Response,
    header::{CONNECTION, HOST},
};
use hyper::{
    body::Incoming,
    client::conn::http1::{self, SendRequest},
};
use hyper_util::rt::TokioIo;
use oml_api::control::{Endpoint, endpoint};
use rustls::{ClientConfig, pki_types::ServerName};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_rustls::TlsConnector;

const CONNECT_WITHIN: Duration = Duration::from_millis(1500);
/// How long a replica that let a connection time out is passed over.
const SHUN_FOR: Duration = Duration::from_secs(3);
/// Shorter than the time after which a NAT or a load balancer silently forgets a connection.
const IDLE_FOR: Duration = Duration::from_secs(50);
const POOL_SIZE: usize = 512;
/// Enough to ride out a burst, such as the requests that a cut-over has held.
const QUEUE_FOR: Duration = Duration::from_secs(1);

/// It trusts the system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
static TLS: LazyLock<Result<TlsConnector, rustls::Error>> = LazyLock::new(|| {
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    Ok(Arc::new(builder.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth()).into())
});

/// Why there is no answer.
pub enum Failure {
    /// No replica took the request, so it had no effect.
    Unreachable,
    /// The connection failed after the request was sent, so it may have had its effect.
    Broken(hyper::Error),
}

pub struct Upstream {
    name: String,
    urls: Vec<String>,
    replicas: Vec<Replica>,
    turn: AtomicUsize,
    /// The bulkhead: a cell that has stopped answering ties up no more requests than this.
    room: Arc<Semaphore>,
}

impl Upstream {
    pub fn new(name: &str, urls: &[String], requests: usize) -> Self {
        let replica = |url: &String| {
            let replica = Replica::new(url);
            if replica.is_none() {
                tracing::warn!(url, "this router cannot use a URL in the map");
            }
            replica
        };
        Self {
            name: name.to_owned(),
            urls: urls.to_vec(),
            replicas: urls.iter().filter_map(replica).collect(),
            turn: AtomicUsize::default(),
            room: Semaphore::new(requests).into(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn urls(&self) -> &[String] {
        &self.urls
    }

    /// A place for one more request, or `None` if all stay taken.
    pub async fn admit(&self) -> Option<OwnedSemaphorePermit> {
        timeout(QUEUE_FOR, self.room.clone().acquire_owned()).await.ok()?.ok()
    }

    /// Sends to the replicas in turn, moving on for as long as not a byte of the request has left.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        let first = self.turn.fetch_add(1, Relaxed);
        for step in 0..self.replicas.len() {
            let replica = &self.replicas[first.wrapping_add(step) % self.replicas.len()];
            request.headers_mut().entry(HOST).or_insert_with(|| replica.host.clone());
            let mut pooled = true;
            while pooled {
                let idle = replica.take_idle();
                pooled = idle.is_some();
                let connection = if pooled { idle } else { replica.connect().await };
                let Some(mut connection) = connection else { break };
                match connection.try_send_request(request).await {
                    // It may be draining, and would close the idle ones just as a request is written to one.
                    Ok(response) if response.headers().get(CONNECTION).is_some_and(|option| option == "close") => {
                        replica.pool().connections.clear();
                        return Ok(response);
                    }
                    Ok(response) => {
                        replica.keep(connection);
                        return Ok(response);
                    }
                    Err(mut error) => match error.take_message() {
                        Some(unsent) => request = unsent,
                        None => return Err(Failure::Broken(error.into_error())),
                    },
                }
            }
        }
        Err(Failure::Unreachable)
    }
}

struct Replica {
    address: String,
    host: HeaderValue,
    /// The name that its certificate must have, if it serves HTTPS.
    certified: Option<ServerName<'static>>,
    pool: Mutex<Pool>,
}

#[derive(Default)]
struct Pool {
    /// With the time of each one's last answer, oldest first. One is not ready while that answer still streams.
    connections: VecDeque<(SendRequest<Body>, Instant)>,
    shunned_until: Option<Instant>,
    down: bool,
}

impl Replica {
    fn new(url: &str) -> Option<Self> {
        let Endpoint { is_tls, authority } = endpoint(url).ok()?;
        let address = format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(if is_tls { 443 } else { 80 }));
        let name = is_tls.then(|| ServerName::try_from(authority.host().trim_matches(['[', ']']).to_owned()));
        Some(Self {
            address,
            certified: name.transpose().ok()?,
            host: authority.as_str().parse().ok()?,
            pool: Mutex::default(),
        })
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_idle(&self) -> Option<SendRequest<Body>> {
        let connections = &mut self.pool().connections;
        while connections.front().is_some_and(|(oldest, used)| oldest.is_closed() || used.elapsed() > IDLE_FOR) {
            connections.pop_front();
        }
        let newest = connections.iter().rposition(|(connection, _)| connection.is_ready())?;
        connections.remove(newest).map(|(connection, _)| connection)
    }

    fn keep(&self, connection: SendRequest<Body>) {
        let connections = &mut self.pool().connections;
        if connections.len() == POOL_SIZE {
            connections.pop_front();
        }
        connections.push_back((connection, Instant::now()));
    }

    async fn connect(&self) -> Option<SendRequest<Body>> {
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
        let stream = TcpStream::connect(&self.address).await?;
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
