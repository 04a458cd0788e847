//! Accepting connections, and stopping without failing a request.

use std::{io, net::SocketAddr, time::Duration};

use axum::{Router, middleware::map_response, response::Response, serve::ListenerExt};
use http::{HeaderValue, header::CONNECTION};
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;

use super::tls::{TlsFiles, TlsListener};

/// How long open connections are still read once no new one is taken. A request can be on its way on one.
const LAST_CALL: Duration = Duration::from_secs(1);
/// How long requests under way may hold up a shutdown.
const FINISH_WITHIN: Duration = Duration::from_secs(20);

pub struct Listener {
    pub socket: TcpListener,
    pub tls: Option<TlsFiles>,
    /// How long it goes on taking requests once it is told to stop, while load balancers learn of that.
    pub drain: Duration,
}

impl From<TcpListener> for Listener {
    fn from(socket: TcpListener) -> Self {
        Self { socket, tls: None, drain: Duration::ZERO }
    }
}

impl Listener {
    /// Serves until `shutdown`, drains, and then finishes the requests under way.
    pub async fn serve(self, routes: Router, shutdown: CancellationToken) -> anyhow::Result<()> {
        let Self { socket, tls, drain } = self;
        let (closed, stopped, draining) = (CancellationToken::new(), CancellationToken::new(), shutdown.clone());
        // A client that is told to close cannot send a request just as we do.
        let routes = routes.layer(map_response(move |mut response: Response| {
            if draining.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            async { response }
        }));
        let (socket, stop) = (Closing(Some(socket), closed.clone()), stopped.clone().cancelled_owned());
        let socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        let served = async {
            match tls {
                Some(files) => {
                    axum::serve(TlsListener::new(socket, files)?, routes).with_graceful_shutdown(stop).await?
                }
                None => axum::serve(socket, routes).with_graceful_shutdown(stop).await?,
            }
            Ok(())
        };
        let overdue = async {
            shutdown.cancelled().await;
            sleep(drain).await;
            closed.cancel();
            sleep(drain.min(LAST_CALL)).await;
            stopped.cancel();
            sleep(FINISH_WITHIN).await;
            tracing::warn!("some requests were cut off");
        };
        tokio::select! {
            served = served => served,
            () = overdue => Ok(()),
        }
    }
}

/// A socket that is closed when its token is cancelled, so that callers are refused and go elsewhere.
struct Closing(Option<TcpListener>, CancellationToken);

impl axum::serve::Listener for Closing {
    type Io = tokio::net::TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        if let Some(socket) = &mut self.0 {
            tokio::select! {
                biased;
                accepted = axum::serve::Listener::accept(socket) => return accepted,
                () = self.1.cancelled() => self.0 = None,
            }
        }
        std::future::pending().await
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.as_ref().ok_or(io::ErrorKind::NotConnected)?.local_addr()
    }
}
