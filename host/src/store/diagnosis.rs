//! What an error from Redis means, and what to do about it.

use anyhow::anyhow;
use redis::{ConnectionAddr, ErrorKind, RedisError};

use super::Address;
use super::topology::Topology;
use crate::error::Error;
use crate::error::ErrorKind::{Denied, Full, Other, Unavailable};

pub fn explain(topology: &Topology, error: &RedisError) -> anyhow::Error {
    if let Some((_, first)) = error.clone().into_server_errors().as_deref().and_then(<[_]>::first)
        && error.code().is_none()
    {
        return explain(topology, &first.clone().into());
    }
    let (address, detail) = (&topology.address, error.detail().unwrap_or_default());
    // A server that dislikes a client's TLS, or the lack of it, may hang up before its reason arrives.
    let hung_up = !topology.has_connected()
        && !matches!(address.nodes[0].addr(), ConnectionAddr::Unix(_))
        && !error.is_connection_refusal()
        && (error.is_connection_dropped() || error.to_string().contains("fatal alert"));
    let is_denied =
        matches!(error.code(), Some("NOAUTH" | "WRONGPASS")) || error.kind() == ErrorKind::AuthenticationFailed;
    let is_full = error.code() == Some("OOM") || detail.contains("OOM command not allowed");
    let kind = match error.code() {
        _ if is_denied => Denied,
        Some("NOPERM") => Denied,
        _ if is_full => Full,
        Some("LOADING" | "BUSY") => Unavailable,
        _ if spoils_connection(error) => Unavailable,
        _ => Other,
    };
    let explained = match error.code() {
        Some("JOBCELL") => anyhow!("{detail}"),
        _ if is_denied && address.sentinel.is_some() => anyhow!(
            "a login was refused at {address}; give the primary's as USER:PASSWORD@HOST, \
             and the Sentinels' as ?sentinel_user=USER&sentinel_password=PASSWORD"
        ),
        _ if is_denied => {
            anyhow!("Redis at {address} refused the login; give the user and password as redis://USER:PASSWORD@HOST")
        }
        Some("NOPERM") => anyhow!("Redis at {address} says: {detail}; docs/security.md has the ACL for each role"),
        _ if is_full => {
            anyhow!("Redis at {address} is full; let workers drain it, forget dead letters, or raise `maxmemory`")
        }
        _ if is_from_replica(error) => {
            anyhow!(
                "Redis at {address} is a replica; unless a failover is under way, name the primary or its Sentinels"
            )
        }
        _ if hung_up && !address.is_tls() => {
            anyhow!("Redis at {address} closed the connection: {error}; if it wants TLS, start the URL with rediss://")
        }
        _ if hung_up || error.to_string().contains("ertificate") => {
            anyhow!("no TLS connection to Redis at {address}: {error}; {}", tls_fix(address, &error.to_string()))
        }
        _ if error.is_io_error() => {
            anyhow!(
                "cannot reach Redis at {address}: {error}; start it, or name another with --redis or JOBCELL_REDIS_URL"
            )
        }
        _ => anyhow!("Redis at {address} says: {error}"),
    };
    Error::new(kind, explained).into()
}

fn tls_fix(address: &Address, error: &str) -> &'static str {
    let has_ca = address.certificates.as_ref().is_some_and(|files| files.root_cert.is_some());
    if error.contains("CaUsedAsEndEntity") {
        "its certificate is marked as a CA's, which a server's may not be; to sign its own, give `openssl req -x509` \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:HOST, and name the result with ?ca=FILE"
    } else if error.contains("not valid for name") {
        "use a name that its certificate lists under subjectAltName, or issue one that lists this name"
    } else if error.contains("expired") || error.contains("not valid yet") {
        "renew its certificate, or correct this machine's clock"
    } else if !error.contains("invalid peer certificate") {
        "if the server wants a client certificate, add cert=FILE&key=FILE to the URL"
    } else if has_ca {
        "the URL's `ca` did not sign its certificate; name the file of the CA that did"
    } else {
        "for a private CA, add ?ca=FILE to the URL"
    }
}

/// Besides a broken link, a primary that has become a replica needs a new one, which may lead elsewhere.
pub fn spoils_connection(error: &RedisError) -> bool {
    is_from_replica(error) || error.is_cluster_error() || error.is_io_error() || error.is_unrecoverable_error()
}

fn is_from_replica(error: &RedisError) -> bool {
    matches!(error.code(), Some("READONLY" | "UNBLOCKED" | "MASTERDOWN"))
        || error.detail().is_some_and(|detail| detail.contains("READONLY"))
}
