//! Where Redis is, in a form that never prints its password.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use redis::{ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};

const SENTINEL_PORT: u16 = 26379;

/// One server, the seeds of a Cluster, or Sentinels and the name of their primary. docs/redis.md has the forms.
#[derive(Clone)]
pub struct Address {
    /// At least one.
    pub(super) nodes: Vec<ConnectionInfo>,
    pub(super) certificates: Option<TlsCertificates>,
    pub(super) sentinel: Option<Sentinel>,
}

#[derive(Clone)]
pub(super) struct Sentinel {
    pub name: String,
    pub user: Option<String>,
    pub password: Option<String>,
}

impl Address {
    pub const DEFAULT: &str = "redis://127.0.0.1:6379";

    pub(super) fn is_tls(&self) -> bool {
        matches!(self.nodes[0].addr(), ConnectionAddr::TcpTls { .. })
    }
}

/// Neither the text nor a parser's error is repeated, since either may hold the password.
const UNREADABLE: &str = "the Redis URL cannot be read; write it as redis://[USER:PASSWORD@]HOST[:PORT][/DB], rediss://…, \
                          unix:///PATH or redis+sentinel://HOST,HOST/NAME, and percent-encode any of @ / ? # in the password";

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> Result<Self> {
        let node = |url: &str| url.into_connection_info().ok().context(UNREADABLE);
        let (scheme, rest) = url.trim().split_once("://").context(UNREADABLE)?;
        if scheme.ends_with("unix") {
            return Ok(Self { nodes: vec![node(url)?], certificates: None, sentinel: None });
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(!path.contains('@') && !query.contains('@'), UNREADABLE);
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let mut options: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();

        let (scheme, database, sentinel) = match scheme.strip_suffix("+sentinel") {
            Some(scheme) => {
                let (name, database) = path.split_once('/').unwrap_or((path, ""));
                ensure!(
                    !name.is_empty(),
                    "a Sentinel URL ends in the primary's name, as in redis+sentinel://HOST/mymaster"
                );
                let (user, password) = (options.remove("sentinel_user"), options.remove("sentinel_password"));
                (scheme, database, Some(Sentinel { name: name.to_owned(), user, password }))
            }
            None => (scheme, path, None),
        };
        let nodes = hosts.split(',').map(|host| {
            let lacks_port = sentinel.is_some() && (host.ends_with(']') || !host.contains(':'));
            let port = if lacks_port { format!(":{SENTINEL_PORT}") } else { String::new() };
            node(&format!("{scheme}://{login}{host}{port}/{database}"))
        });
        let nodes: Vec<_> = nodes.collect::<Result<_>>()?;
        let certificates = certificates(&mut options)?;
        ensure!(
            options.is_empty(),
            "the Redis URL has an unknown option; it may have ca, cert, key, sentinel_user and sentinel_password"
        );
        let address = Self { nodes, certificates, sentinel };
        ensure!(
            address.is_tls() || address.certificates.is_none(),
            "the Redis URL has certificates but no TLS; start it with rediss://"
        );
        Ok(address)
    }
}

fn certificates(options: &mut HashMap<String, String>) -> Result<Option<TlsCertificates>> {
    let mut read = |option: &str| {
        let read =
            |path| std::fs::read(&path).with_context(|| format!("cannot read {path}, the Redis URL's `{option}`"));
        options.remove(option).map(read).transpose()
    };
    let (root_cert, cert, key) = (read("ca")?, read("cert")?, read("key")?);
    ensure!(cert.is_some() == key.is_some(), "a client certificate needs both `cert` and `key` in the Redis URL");
    let client_tls = cert.zip(key).map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
    Ok((root_cert.is_some() || client_tls.is_some()).then_some(TlsCertificates { client_tls, root_cert }))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scheme = match self.nodes[0].addr() {
            ConnectionAddr::Unix(_) => "unix",
            ConnectionAddr::TcpTls { .. } => "rediss",
            _ => "redis",
        };
        let hosts = self.nodes.iter().map(|node| node.addr().to_string()).collect::<Vec<_>>().join(",");
        match &self.sentinel {
            Some(sentinel) => write!(f, "{scheme}+sentinel://{hosts}/{}", sentinel.name),
            None => write!(f, "{scheme}://{hosts}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_and_shown_without_its_password() {
        for (url, shown) in [
            ("redis://u:p%40ss@a/2", "redis://a:6379"),
            ("rediss://:p,ss@a:1,b:2", "rediss://a:1,b:2"),
            ("redis+sentinel://u:pw@a,b:5/main/3?sentinel_password=pw", "redis+sentinel://a:26379,b:5/main"),
            ("unix:///run/redis.sock?pass=pw", "unix:///run/redis.sock"),
        ] {
            assert_eq!(url.parse::<Address>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_password_that_looks_like_a_port_is_not_taken_for_one() {
        for url in ["redis://user:12/34@a", "redis://user:12?34@a"] {
            assert_eq!(url.parse::<Address>().err().unwrap().to_string(), UNREADABLE);
        }
    }
}
