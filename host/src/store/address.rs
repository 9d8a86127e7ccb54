//! Where Redis is, in a form that never prints its password.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use redis::{Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo};

#[derive(Clone)]
pub struct Address {
    info: ConnectionInfo,
}

impl Address {
    pub const DEFAULT: &str = "redis://127.0.0.1:6379";

    pub(super) fn client(&self) -> Result<Client> {
        Ok(Client::open(self.info.clone())?)
    }
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> Result<Self> {
        // Neither the text nor the parser's error is repeated, since either may hold the password.
        let info = url.into_connection_info().ok().context(
            "the Redis URL cannot be read; write it as redis://[USER:PASSWORD@]HOST[:PORT][/DB] or unix:///PATH, \
             and percent-encode any of @ / ? # in the password",
        )?;
        Ok(Self { info })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.info.addr() {
            ConnectionAddr::Unix(path) => write!(f, "unix://{}", path.display()),
            address @ ConnectionAddr::TcpTls { .. } => write!(f, "rediss://{address}"),
            address => write!(f, "redis://{address}"),
        }
    }
}
