//! What a server says of itself. It comes from INFO, since hosted servers block CONFIG.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

use super::Redis;

const OLDEST_VERSION: (u32, u32) = (6, 2);

pub struct ServerInfo(HashMap<String, String>);

impl Redis {
    /// Of the server that has `key`.
    pub async fn server_info(&self, key: &str) -> Result<ServerInfo> {
        let text: String = self.query_beside(&redis::cmd("INFO"), key).await?;
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(ServerInfo(fields.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()))
    }
}

impl ServerInfo {
    pub fn text(&self, field: &str) -> &str {
        self.0.get(field).map_or("", String::as_str)
    }

    pub fn number(&self, field: &str) -> u64 {
        self.text(field).parse().unwrap_or(0)
    }

    /// Such as `Redis 7.0.15`.
    pub fn product(&self) -> String {
        match self.text("valkey_version") {
            "" => format!("Redis {}", self.text("redis_version")),
            version => format!("Valkey {version}"),
        }
    }

    pub fn check_version(&self) -> Result<()> {
        let mut parts = self.text("redis_version").split('.').map(|part| part.parse().ok());
        let version = parts.next().flatten().zip(parts.next().flatten());
        ensure!(
            version.is_none_or(|version| version >= OLDEST_VERSION),
            "{} is too old; upgrade to 6.2 or later",
            self.product()
        );
        Ok(())
    }

    pub fn has(&self, field: &str) -> bool {
        self.0.contains_key(field)
    }

    pub fn eviction(&self) -> Eviction<'_> {
        // Hosted servers have a limit that they do not show.
        let is_unlimited = self.text("maxmemory") == "0";
        match self.text("maxmemory_policy") {
            "noeviction" => Eviction::Never,
            policy if is_unlimited && (policy.starts_with("allkeys") || policy.starts_with("volatile")) => {
                Eviction::Never
            }
            policy if policy.starts_with("volatile") => Eviction::ExpiringKeys(policy),
            policy if policy.starts_with("allkeys") || policy == "optimistic-volatile" => Eviction::AnyKey(policy),
            _ => Eviction::Unknown,
        }
    }

    pub fn check_eviction(&self) -> Result<()> {
        match self.eviction() {
            Eviction::AnyKey(policy) => bail!(
                "this Redis deletes keys when it is full ({policy}), and so would lose jobs; set `maxmemory-policy noeviction`, \
                 or on a hosted server, turn eviction off"
            ),
            _ => Ok(()),
        }
    }
}

/// Which keys a server deletes when it is full, and by what policy.
#[derive(PartialEq)]
pub enum Eviction<'a> {
    Never,
    ExpiringKeys(&'a str),
    AnyKey(&'a str),
    Unknown,
}

impl Eviction<'_> {
    pub const CANNOT_TELL: &'static str =
        "cannot tell whether this Redis evicts keys, which would lose jobs; make sure that it does not";
}
