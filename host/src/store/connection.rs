//! A connection that times out, and is made anew after any failure that may have spoilt it.
//!
//! A call whose connection breaks is sent once more, so every call must be safe to send twice. See `receipts.rs`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::Stream;
use jiff::Timestamp;
use redis::{Cmd, FromRedisValue, RedisError, RedisResult, Value, cmd};

use super::Address;
use super::diagnosis::{explain, spoils_connection};
use super::receipts::Receipts;
use super::subscription::messages;
use super::topology::{Connection, Request, Topology};

/// Long enough for an 8 MiB entry on a slow link.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// A firewall may have silently dropped a connection that has been idle for this long, so it is pinged before it is used.
const TRUSTED_IDLE: Duration = Duration::from_secs(3);
const PONG_WITHIN: Duration = Duration::from_secs(1);

/// A handle to Redis. Clones share one connection.
#[derive(Clone)]
pub struct Redis {
    topology: Arc<Topology>,
    /// What Redis's clock read at a moment on ours.
    clock: Arc<parking_lot::Mutex<(Timestamp, Instant)>>,
    link: Arc<tokio::sync::Mutex<Option<Link>>>,
    timeout: Duration,
    pub(super) receipts: Arc<Receipts>,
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
        let (link, receipts) = Default::default();
        let redis = Self { topology: Topology::new(address), clock, link, timeout: DEFAULT_TIMEOUT, receipts };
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
        let (began, mut is_second_try) = (Instant::now(), false);
        loop {
            let Link { mut connection, made_at, .. } = self.patiently(self.link()).await?;
            let error = match self.patiently(connection.send(request)).await {
                Err(error) if spoils_connection(&error) => error,
                reply => return reply,
            };
            // What broke this one has likely broken the others too, which would each take a timeout to find that out.
            if !error.is_cluster_error() && !self.topology.has_switched_since(made_at) {
                self.topology.switch();
            }
            self.link.lock().await.take_if(|link| link.made_at == made_at);
            if std::mem::replace(&mut is_second_try, true) || (made_at >= began && error.is_timeout()) {
                return Err(error);
            }
        }
    }

    /// The messages on `channels`, until the connection closes or falls silent.
    pub async fn subscribe(&self, channels: &[String]) -> Result<impl Stream<Item = String> + use<>> {
        let subscribe = async { messages(self.topology.subscriber().await?, channels).await };
        self.patiently(subscribe).await.map_err(|error| self.explain(&error))
    }

    async fn link(&self) -> RedisResult<Link> {
        let mut link = self.link.lock().await;
        if let Some(link) = link.as_mut()
            && !self.topology.has_switched_since(link.made_at)
            && (link.used_at.elapsed() < TRUSTED_IDLE || answers(&mut link.connection).await)
        {
            link.used_at = Instant::now();
            return Ok(link.clone());
        }
        *link = None;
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
        explain(&self.topology, error)
    }
}

async fn answers(connection: &mut Connection) -> bool {
    let pong = tokio::time::timeout(PONG_WITHIN, Box::pin(connection.send(Request::Command(&cmd("PING"))))).await;
    matches!(pong, Ok(Ok(_)))
}
