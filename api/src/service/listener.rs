//! Accepting connections, letting go of those that stall, and stopping without failing a request.

use std::{pin::pin, time::Duration};

use axum::{Router, middleware::map_response, response::Response};
use http::{HeaderValue, header::CONNECTION};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::tls::{Certificate, TlsFiles};

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
/// For a request's head, and so also for an idle connection. Longer than clients and load balancers keep one.
const HEAD_WITHIN: Duration = Duration::from_secs(620);
/// For a peer that has vanished, or has stopped reading its answer.
const SILENT_FOR: Duration = Duration::from_secs(120);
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
        let Self { mut socket, tls, drain } = self;
        let (mut certificate, draining) = (tls.map(Certificate::read).transpose()?, shutdown.clone());
        // A client that is told to close cannot send a request just as we do.
        let routes = routes.layer(map_response(move |mut response: Response| {
            if draining.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            async { response }
        }));
        let (routes, connections, stop) = (routes.with_state(()), TaskTracker::new(), CancellationToken::new());
        let (stopping, mut drained) = (
            stop.clone().drop_guard(),
            pin!(async {
                shutdown.cancelled().await;
                sleep(drain).await;
            }),
        );
        loop {
            // Unlike tokio's own, this waits out a lack of file descriptors.
            let (stream, _) = tokio::select! {
                accepted = axum::serve::Listener::accept(&mut socket) => accepted,
                () = &mut drained => break,
            };
            connections.spawn(greet(
                stream,
                certificate.as_mut().map(Certificate::acceptor),
                routes.clone(),
                stop.child_token(),
            ));
        }
        drop(socket);
        sleep(drain.min(LAST_CALL)).await;
        drop(stopping);
        connections.close();
        if timeout(FINISH_WITHIN, connections.wait()).await.is_err() {
            tracing::warn!("some requests were cut off");
        }
        Ok(())
    }
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router, stop: CancellationToken) {
    let (socket, keepalive) = (SockRef::from(&stream), TcpKeepalive::new().with_time(SILENT_FOR / 2));
    // These fail only on a connection that is gone already.
    drop((socket.set_tcp_nodelay(true), socket.set_tcp_keepalive(&keepalive)));
    #[cfg(target_os = "linux")]
    drop(socket.set_tcp_user_timeout(Some(SILENT_FOR)));
    let Some(tls) = tls else { return converse(stream, routes, stop).await };
    if let Ok(Ok(stream)) = timeout(HANDSHAKE_WITHIN, tls.accept(stream)).await {
        converse(stream, routes, stop).await;
    }
}

/// A connection's errors are its client's affair.
async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router, stop: CancellationToken) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        drop(connection.await);
    }
}
