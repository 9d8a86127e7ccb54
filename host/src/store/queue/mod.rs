//! One queue: the keys under a prefix, laid out as Quiote's Redis driver lays them out.

mod ack_buffer;
mod cancel;
mod consumer;
mod control;
mod dead;
mod durability;
mod ending;
mod exchange;
mod flow;
mod inspect;
mod keys;
mod lease;
mod notes;
mod peek;
mod push;
mod schedules;
mod scripts;
mod search;
mod unowned;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use redis::FromRedisValue;
use redis::cluster_routing::Slot;
use serde::{Deserialize, Serialize};

pub use cancel::Cancelled;
pub use consumer::{Consumer, Cutoff, Reservation, Token};
pub use dead::{DeadCursor, DeadJob};
pub use durability::Durability;
#[cfg(test)]
pub use exchange::GateState;
pub use exchange::{Exchange, FetchRequest, Pull, Reply};
pub use flow::Flow;
pub use inspect::Counts;
pub use lease::{Lease, LeaseLost};
pub use peek::{JobSnapshot, JobState, PeekCursor};
pub use push::Pushed;
pub use schedules::Scheduled;
pub use search::Wanted;

use self::keys::{Key, Keys};
use super::script::{Call, Script};
use super::{Redis, ServerInfo};
use crate::error::{Error, ErrorKind};
use crate::job::random_uid;

/// What holds a queue's due and reserved entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "runner", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Driver {
    /// Quiote's two lists
    #[default]
    List,
    /// A stream and a consumer group, for tens of thousands of jobs in flight
    Stream,
}

#[derive(Clone)]
pub struct Queue {
    redis: Redis,
    keys: Arc<Keys>,
    /// As it was when the queue was opened. A worker sets it again if Redis has lost it.
    driver: Driver,
    durability: Durability,
    clock: Option<Arc<dyn Fn() -> Timestamp + Send + Sync>>,
    uids: Arc<dyn Fn() -> String + Send + Sync>,
}

impl Queue {
    pub const DEFAULT_PREFIX: &str = "quiote_queue";

    /// Opens the queue under `prefix`, and checks that its keys are fit to use.
    pub async fn open(redis: &Redis, prefix: &str) -> Result<Self> {
        let invalid = |message| Error::new(ErrorKind::InvalidInput, message);
        ensure!(
            !prefix.is_empty(),
            invalid(format!("the queue prefix is empty; the usual one is {}", Self::DEFAULT_PREFIX))
        );
        let keys = Arc::new(Keys::new(prefix));
        let tagged = format!("{{{}}}", prefix.replace(['{', '}'], ""));
        ensure!(
            !redis.is_cluster() || keys.fixed.iter().all(|key| Slot::for_key(key) == Slot::for_key(prefix)),
            invalid(format!(
                "on a Redis Cluster a queue's keys must share a slot, so its prefix needs a hash tag; try --queue '{tagged}'"
            ))
        );
        let (driver, durability) = Default::default();
        let queue = Self { redis: redis.clone(), keys, driver, durability, clock: None, uids: Arc::new(random_uid) };
        Ok(Self { driver: queue.counts().await?.driver, ..queue })
    }

    /// Sets the queue's driver, for everyone. A queue that has workers, or entries in its stream, keeps the one it has.
    pub async fn with_driver(self, driver: Driver) -> Result<Self> {
        let request = serde_json::json!({ "driver": driver, "prefix": self.prefix() });
        self.run::<()>(&scripts::CHOOSE_DRIVER, &self.call(), request).await?;
        Ok(Self { driver, ..self })
    }

    /// Of the server that has this queue.
    pub async fn server_info(&self) -> Result<ServerInfo> {
        self.redis.server_info(self.keys.get(Key::Ready)).await
    }

    /// Makes the calls that a worker does, and takes no job.
    pub async fn try_as_worker(&self) -> Result<()> {
        let mut consumer = self.consumer(Duration::from_secs(10)).await?;
        let tried = async {
            let cursor = consumer.exchange(FetchRequest::default()).await?.cursor;
            self.wait_until_ready(cursor.as_deref(), Duration::from_millis(10)).await
        };
        // A full Redis refuses to block, and a worker does without that.
        let is_full = |error: &anyhow::Error| error.downcast_ref().map(Error::kind) == Some(ErrorKind::Full);
        let tried = tried.await.or_else(|error| if is_full(&error) { Ok(false) } else { Err(error) });
        consumer.lease().surrender().await.and(tried).map(drop)
    }

    /// Replaces Redis's clock, for tests of code that uses the queue.
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Replaces the source of uids for pushed jobs.
    pub fn with_uids(self, uids: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { uids: Arc::new(uids), ..self }
    }

    /// The same queue through another handle, such as one from [`Redis::dedicated`].
    pub fn with_connection(&self, redis: Redis) -> Self {
        Self { redis, ..self.clone() }
    }

    pub fn prefix(&self) -> &str {
        &self.keys.prefix
    }

    pub fn redis(&self) -> &Redis {
        &self.redis
    }

    pub fn now(&self) -> Timestamp {
        self.clock.as_ref().map_or_else(|| self.redis.now(), |clock| clock())
    }

    fn call(&self) -> Call<'_> {
        Call::new(self.prefix(), &self.keys.fixed)
    }

    async fn run<T: FromRedisValue>(&self, script: &Script, call: &Call<'_>, request: impl Serialize) -> Result<T> {
        call.run(&self.redis, script, &self.timed(request)).await
    }

    fn timed(&self, request: impl Serialize) -> impl Serialize {
        #[derive(Serialize)]
        struct Timed<R> {
            #[serde(skip_serializing_if = "Option::is_none")]
            now: Option<i64>,
            #[serde(flatten)]
            request: R,
        }
        Timed { now: self.clock.as_ref().map(|clock| clock().as_millisecond()), request }
    }
}
