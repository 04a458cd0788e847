//! Reserved ports, mock servers, and a client for them.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::net::{TcpListener, TcpSocket};

/// A loopback port that stays ours while nothing listens on it, so that no test can reach another's server.
pub struct Port {
    _held: TcpSocket,
    pub address: SocketAddr,
}

impl Port {
    pub fn new() -> io::Result<Self> {
        let held = bind((Ipv4Addr::LOCALHOST, 0).into())?;
        Ok(Self { address: held.local_addr()?, _held: held })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn listen(&self) -> io::Result<TcpListener> {
        listen(self.address)
    }
}

/// Listens at a [`Port`]'s address, on the runtime that calls this.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    bind(address)?.listen(1024)
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    // The first lets another program listen there on Linux. The second lets this one do so on macOS too.
    socket.set_reuseaddr(true)?;
    socket.set_reuseport(true)?;
    socket.bind(address).map(|()| socket)
}

/// Serves a mock until the runtime ends, and gives its URL.
pub async fn serve(routes: axum::Router) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

/// For plain HTTP, through no proxy.
pub fn http() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build()
}
