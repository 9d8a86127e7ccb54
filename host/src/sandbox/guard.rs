//! Applies a handler's network rules. A name is resolved once, and only addresses that passed are connected to.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;

use crate::config::{EffectiveConfig, NetworkRules, Refusal};

/// Gives the addresses that no guest may connect to.
pub type Endpoints = Arc<dyn Fn() -> Vec<SocketAddr> + Send + Sync>;

#[derive(Clone)]
pub struct Guard {
    pub config: Arc<EffectiveConfig>,
    pub forbidden: Endpoints,
}

impl Guard {
    pub fn rules(&self) -> &NetworkRules {
        &self.config.network
    }

    pub fn check_address(&self, address: SocketAddr) -> Result<(), Refusal> {
        let ip = address.ip().to_canonical();
        // A server on this machine answers at every one of the machine's addresses.
        let is_same_server = |other: &SocketAddr| {
            let other_ip = other.ip().to_canonical();
            other.port() == address.port() && (other_ip == ip || (is_local(other_ip) && is_local(ip)))
        };
        if (self.forbidden)().iter().any(is_same_server) {
            return Err(Refusal(format!(
                "refused a connection to {address}, the worker's own Redis, which no grant allows"
            )));
        }
        self.rules().check_address(address)
    }
}

fn is_local(ip: IpAddr) -> bool {
    ip.is_loopback() || UdpSocket::bind((ip, 0)).is_ok()
}

pub async fn resolve(host: &str) -> std::io::Result<Vec<IpAddr>> {
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await?;
    Ok(found.map(|address| address.ip().to_canonical()).take(16).collect())
}
