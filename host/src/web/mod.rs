//! What jobcell serves over HTTP: the dashboard, and a worker's metrics and health checks.

mod access;
mod actions;
mod chart;
mod dashboard;
mod html;
mod notices;
mod pages;
mod routes;
mod telemetry;
mod visit;

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

pub use access::Access;
pub use dashboard::Dashboard;
pub use telemetry::serve_telemetry;

/// `HOST:PORT`, or a port alone for loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr> {
    let on_loopback = text.parse().ok().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let address = on_loopback.or_else(|| text.to_socket_addrs().ok()?.next());
    address.context("give a port, or an address and a port, as in 0.0.0.0:9090")
}

pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; name another address with --listen"))
}
