//! Which names a guest may look up, and which addresses it may connect to.
//!
//! Wasmtime's own check sees only addresses, and its name look-up is all or nothing. So this look-up
//! resolves granted names alone, and a connection may go only to what it returned.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p2::bindings::sockets::network::ErrorCode;
use wasmtime_wasi::sockets::SocketAddrUse;

use super::guard::resolve;
use super::instance_context::InstanceContext;
use crate::config::Refusal;

const REMEMBERED_ADDRESSES: usize = 256;
const MAX_NAME_BYTES: usize = 254;

pub fn grant(wasi: &mut WasiCtxBuilder, shared: Arc<InstanceContext>) {
    wasi.allow_tcp(true).allow_udp(false).allow_ip_name_lookup(false);
    wasi.socket_addr_check(move |address, purpose| {
        let allowed = match purpose {
            // Connecting binds a port first.
            SocketAddrUse::TcpBind => address.ip().is_unspecified() && address.port() == 0,
            SocketAddrUse::TcpConnect => {
                check(&shared, address).inspect_err(|refusal| shared.refuse(refusal)).is_ok()
                    && shared.quotas.request().is_ok()
            }
            _ => false,
        };
        Box::pin(std::future::ready(allowed))
    });
}

fn check(shared: &InstanceContext, address: SocketAddr) -> Result<(), Refusal> {
    let (guard, ip) = (&shared.resources.guard, address.ip().to_canonical());
    let mut allowed = guard.rules().check_host(&ip.to_string(), address.port());
    for (_, name) in shared.resolved.lock().iter().filter(|(known, _)| *known == ip) {
        allowed = allowed.or_else(|_| guard.rules().check_host(name, address.port()));
    }
    allowed.and_then(|()| guard.check_address(address))
}

pub async fn look_up(shared: &InstanceContext, name: &str) -> Result<Vec<IpAddr>, ErrorCode> {
    if let Ok(ip) = name.trim_matches(['[', ']']).parse() {
        return Ok(vec![ip]);
    }
    if name.len() > MAX_NAME_BYTES {
        return Err(ErrorCode::InvalidArgument);
    }
    if let Err(refusal) = shared.resources.guard.rules().check_lookup(name) {
        shared.refuse(&refusal);
        return Err(ErrorCode::AccessDenied);
    }
    shared.quotas.request().map_err(|_| ErrorCode::AccessDenied)?;
    let addresses = resolve(name).await.map_err(|_| ErrorCode::NameUnresolvable)?;
    let mut resolved = shared.resolved.lock();
    resolved.retain(|(ip, known)| known != name || !addresses.contains(ip));
    resolved.extend(addresses.iter().map(|&ip| (ip, name.to_owned())));
    let surplus = resolved.len().saturating_sub(REMEMBERED_ADDRESSES);
    resolved.drain(..surplus);
    Ok(addresses)
}
