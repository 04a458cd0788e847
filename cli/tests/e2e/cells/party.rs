//! A service on a runtime of its own, so that it can be stopped dead and started again at its address.

use std::{net::SocketAddr, time::Duration};

use futures::future::BoxFuture;
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime::{Builder, Runtime},
};

/// An address that stays taken while nothing listens there.
pub struct Address(TcpSocket);

impl Address {
    pub fn new() -> Self {
        Self(Self::socket(([127, 0, 0, 1], 0).into()))
    }

    fn socket(address: SocketAddr) -> TcpSocket {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(address).unwrap();
        socket
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    /// To be called on the runtime that is to serve it.
    pub fn listener(&self) -> impl FnOnce() -> TcpListener + use<> {
        let address = self.0.local_addr().unwrap();
        move || Self::socket(address).listen(1024).unwrap()
    }
}

/// What a party goes on doing once it has started.
pub struct Serving(pub BoxFuture<'static, anyhow::Result<()>>);

#[derive(Default)]
pub struct Party(Option<Runtime>);

impl Party {
    /// Runs `start`, and leaves running what that gives.
    pub async fn start(start: impl Future<Output = Serving> + Send + 'static) -> Self {
        let party = Self(Some(Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()));
        let runtime = party.0.as_ref().unwrap();
        let Serving(serving) = runtime.spawn(start).await.unwrap();
        runtime.spawn(async { serving.await.unwrap() });
        party
    }

    /// Drops every task where it stands, and with them every connection.
    pub async fn kill(&mut self) {
        let runtime = self.0.take().unwrap();
        tokio::task::spawn_blocking(move || runtime.shutdown_timeout(Duration::from_secs(30))).await.unwrap();
    }
}

impl Drop for Party {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
