//! A service on a runtime of its own, so that it can be stopped dead and started again at its address.

use std::time::Duration;

use futures::future::BoxFuture;
use oml_testkit::{Port, listen};
use tokio::{
    net::TcpListener,
    runtime::{Builder, Runtime},
};

/// Gives what listens at the port, to be called on the runtime that is to serve it.
pub fn listener(port: &Port) -> impl FnOnce() -> TcpListener + use<> {
    let address = port.address;
    move || listen(address).unwrap()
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
