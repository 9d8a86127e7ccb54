//! A connection that times out, and is made anew after any failure that may have spoilt it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::{Stream, StreamExt};
use jiff::Timestamp;
use redis::{Cmd, ConnectionAddr, ErrorKind, FromRedisValue, RedisError, RedisResult, Value, cmd};

use super::Address;
use super::topology::{Connection, Request, Topology};
use crate::error::Error;
use crate::error::ErrorKind::{Denied, Full, Other, Unavailable};

/// Long enough for an 8 MiB entry on a slow link.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// A firewall, or Redis's own `timeout`, may have dropped a connection that has been idle for this long.
const TRUSTED_IDLE: Duration = Duration::from_secs(20);

/// A handle to Redis. Clones share one connection.
#[derive(Clone)]
pub struct Redis {
    topology: Arc<Topology>,
    /// What Redis's clock read at a moment on ours.
    clock: Arc<parking_lot::Mutex<(Timestamp, Instant)>>,
    link: Arc<tokio::sync::Mutex<Option<Link>>>,
    timeout: Duration,
}

#[derive(Clone)]
struct Link {
    connection: Connection,
    /// Tells this link from its successors, so a late failure does not drop a good one.
    made_at: Instant,
    used_at: Instant,
}

impl Redis {
    pub async fn connect(url: &str) -> Result<Self> {
        Self::connect_to(url.parse()?).await
    }

    pub async fn connect_to(address: Address) -> Result<Self> {
        let clock = Arc::new(parking_lot::Mutex::new((Timestamp::now(), Instant::now())));
        let redis = Self { topology: Topology::new(address), clock, link: Arc::default(), timeout: DEFAULT_TIMEOUT };
        let (seconds, micros): (i64, i32) = redis.query_beside(&cmd("TIME"), "").await?;
        redis.set_now(Timestamp::new(seconds, micros * 1000)?);
        Ok(redis)
    }

    /// A handle with a connection of its own, for calls that block or must not wait behind others.
    pub fn dedicated(&self) -> Self {
        Self { link: Arc::default(), ..self.clone() }
    }

    /// Sets how long a call may take.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn address(&self) -> &Address {
        &self.topology.address
    }

    /// Every address that this Redis has been reached at.
    pub fn endpoints(&self) -> Vec<SocketAddr> {
        self.topology.endpoints()
    }

    /// The time by Redis's clock, from its last reading. Scripts read the clock itself.
    pub fn now(&self) -> Timestamp {
        let (reading, read_at) = *self.clock.lock();
        reading + read_at.elapsed()
    }

    pub(super) fn set_now(&self, now: Timestamp) {
        *self.clock.lock() = (now, Instant::now());
    }

    pub fn is_cluster(&self) -> bool {
        self.topology.is_cluster()
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.read(self.send(Request::Command(command)).await)
    }

    /// Sends a command that has no key to the server that has `key`.
    pub(super) async fn query_beside<T: FromRedisValue>(&self, command: &Cmd, key: &str) -> Result<T> {
        self.read(self.send(Request::Beside(command, key)).await)
    }

    pub(super) fn read<T: FromRedisValue>(&self, reply: RedisResult<Value>) -> Result<T> {
        Ok(T::from_redis_value(reply.map_err(|error| self.explain(&error))?)?)
    }

    /// Reads a whole hash in bounded steps.
    pub(super) async fn scan_hash<V: FromRedisValue>(&self, key: &str) -> Result<BTreeMap<String, V>> {
        let (mut all, mut cursor) = (BTreeMap::new(), 0);
        loop {
            let (next, page): (u64, Vec<(String, V)>) =
                self.query(cmd("HSCAN").arg(key).arg(cursor).arg("COUNT").arg(500)).await?;
            all.extend(page);
            cursor = next;
            if cursor == 0 {
                return Ok(all);
            }
        }
    }

    pub(super) async fn send(&self, request: Request<'_>) -> RedisResult<Value> {
        let Link { mut connection, made_at, .. } = self.patiently(self.link()).await?;
        let reply = self.patiently(connection.send(request)).await;
        if let Some(error) = reply.as_ref().err().filter(|error| spoils_connection(error)) {
            // What broke this one has likely broken the idle ones too, and their next callers may not retry.
            if !error.is_cluster_error() && !self.topology.has_switched_since(made_at) {
                self.topology.switch();
            }
            self.link.lock().await.take_if(|link| link.made_at == made_at);
        }
        reply
    }

    /// The messages on `channels`, until this connection or another fails.
    pub async fn subscribe(&self, channels: &[String]) -> Result<impl Stream<Item = String> + use<>> {
        let (topology, made_at) = (self.topology.clone(), Instant::now());
        let subscribe = async {
            let mut subscription = self.topology.subscriber().await?;
            subscription.subscribe(channels).await?;
            Ok(subscription)
        };
        let subscription = self.patiently(subscribe).await.map_err(|error| self.explain(&error))?;
        // A subscriber sends nothing, so by itself it would never find out that its connection is dead.
        let outdated = Box::pin(async move {
            while !topology.has_switched_since(made_at) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        let messages = subscription.into_on_message().take_until(outdated);
        Ok(messages.map(|message| String::from_utf8_lossy(message.get_payload_bytes()).into()))
    }

    async fn link(&self) -> RedisResult<Link> {
        let mut link = self.link.lock().await;
        if let Some(link) = link.as_mut()
            && link.used_at.elapsed() < TRUSTED_IDLE
            && !self.topology.has_switched_since(link.made_at)
        {
            link.used_at = Instant::now();
            return Ok(link.clone());
        }
        let made_at = Instant::now();
        let connection = Box::pin(self.topology.connect()).await?;
        Ok(link.insert(Link { connection, made_at, used_at: made_at }).clone())
    }

    async fn patiently<T>(&self, call: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
        tokio::time::timeout(self.timeout, call).await.unwrap_or_else(|_| {
            let message = format!("no answer within {:?}", self.timeout);
            Err(std::io::Error::new(std::io::ErrorKind::TimedOut, message).into())
        })
    }

    fn explain(&self, error: &RedisError) -> anyhow::Error {
        if let Some((_, first)) = error.clone().into_server_errors().as_deref().and_then(<[_]>::first)
            && error.code().is_none()
        {
            return self.explain(&first.clone().into());
        }
        let (address, detail) = (self.address(), error.detail().unwrap_or_default());
        // A server that dislikes a client's TLS, or the lack of it, may hang up before its reason arrives.
        let hung_up = !self.topology.has_connected()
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
            _ if is_denied => {
                anyhow!(
                    "Redis at {address} refused the login; give the user and password as redis://USER:PASSWORD@HOST"
                )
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
            _ if hung_up && !address.is_tls() => anyhow!(
                "Redis at {address} closed the connection: {error}; if it wants TLS, start the URL with rediss://"
            ),
            _ if hung_up || error.to_string().contains("ertificate") => anyhow!(
                "no TLS connection to Redis at {address}: {error}; add ?ca=FILE to the URL for a private CA, \
                 and &cert=FILE&key=FILE if the server wants a client certificate"
            ),
            _ if error.is_io_error() => {
                anyhow!(
                    "cannot reach Redis at {address}: {error}; start it, or name another with --redis or JOBCELL_REDIS_URL"
                )
            }
            _ => anyhow!("Redis at {address} says: {error}"),
        };
        Error::new(kind, explained).into()
    }
}

/// Besides a broken link, a primary that has become a replica needs a new one, which may lead elsewhere.
fn spoils_connection(error: &RedisError) -> bool {
    is_from_replica(error) || error.is_cluster_error() || error.is_io_error() || error.is_unrecoverable_error()
}

fn is_from_replica(error: &RedisError) -> bool {
    matches!(error.code(), Some("READONLY" | "UNBLOCKED" | "MASTERDOWN"))
        || error.detail().is_some_and(|detail| detail.contains("READONLY"))
}
