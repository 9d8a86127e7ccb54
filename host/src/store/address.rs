//! Where Redis is, in a form that never prints its password.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use redis::{
    ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, TlsCertificates,
};

use crate::config::{RedisUrl, Sentinel};

/// One server, the seeds of a Cluster, or Sentinels and the name of their primary. docs/redis.md has the forms.
#[derive(Clone)]
pub struct Address {
    /// At least one.
    pub(super) nodes: Vec<ConnectionInfo>,
    pub(super) certificates: Option<TlsCertificates>,
    pub(super) sentinel: Option<Sentinel>,
}

impl Address {
    pub const DEFAULT: &str = "redis://127.0.0.1:6379";

    pub(super) fn is_tls(&self) -> bool {
        matches!(self.nodes[0].addr(), ConnectionAddr::TcpTls { .. })
    }
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let url: RedisUrl = text.parse()?;
        let mut settings = RedisConnectionInfo::default().set_db(url.database.into());
        settings = url.login.user.iter().fold(settings, RedisConnectionInfo::set_username);
        settings = url.login.password.iter().fold(settings, RedisConnectionInfo::set_password);
        let hosts = url.hosts.iter().cloned().map(|(host, port)| match url.is_tls {
            true => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            false => ConnectionAddr::Tcp(host, port),
        });
        let nodes = hosts.chain(url.socket.clone().map(ConnectionAddr::Unix));
        let nodes = nodes.map(|node| Ok(node.into_connection_info()?.set_redis_settings(settings.clone())));
        Ok(Self { nodes: nodes.collect::<Result<_>>()?, certificates: certificates(&url)?, sentinel: url.sentinel })
    }
}

fn certificates(url: &RedisUrl) -> Result<Option<TlsCertificates>> {
    let read = |path: &Option<String>, option: &str| {
        let read =
            |path| std::fs::read(path).with_context(|| format!("cannot read {path}, the Redis URL's `{option}`"));
        path.as_ref().map(read).transpose()
    };
    let (root_cert, cert) = (read(&url.ca, "ca")?, read(&url.cert, "cert")?);
    let key_beside_cert = cert.clone().filter(|pem| String::from_utf8_lossy(pem).contains("PRIVATE KEY"));
    let key = read(&url.key, "key")?.or(key_beside_cert);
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
            Some(sentinel) => write!(f, "{scheme}+sentinel://{hosts}/{}", sentinel.primary),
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
}
