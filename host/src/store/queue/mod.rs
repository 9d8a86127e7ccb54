//! One queue: the keys under a prefix, laid out as Quiote's Redis driver lays them out.

mod consumer;
mod dead;
mod exchange;
mod inspect;
mod keys;
mod lease;
mod notes;
mod push;
mod scripts;

use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use redis::FromRedisValue;
use serde::Serialize;

pub use consumer::{Consumer, Reservation, Token};
pub use dead::{Buried, DeadCursor};
pub use exchange::{Exchange, GateState, Pull, Reply, Wish};
pub use inspect::{Counts, Place, Sighting};
pub use lease::{Lease, LeaseLost};
pub use push::Pushed;

use self::keys::Keys;
use super::Redis;
use super::script::{Call, Script};
use crate::job::random_uid;

#[derive(Clone)]
pub struct Queue {
    redis: Redis,
    keys: Arc<Keys>,
    clock: Option<Arc<dyn Fn() -> Timestamp + Send + Sync>>,
    uids: Arc<dyn Fn() -> String + Send + Sync>,
}

impl Queue {
    pub const DEFAULT_PREFIX: &str = "quiote_queue";

    /// Opens the queue under `prefix`, and checks that its keys are fit to use.
    pub async fn open(redis: &Redis, prefix: &str) -> Result<Self> {
        ensure!(!prefix.is_empty(), "the queue prefix is empty; the usual one is {}", Self::DEFAULT_PREFIX);
        let queue =
            Self { redis: redis.clone(), keys: Arc::new(Keys::new(prefix)), clock: None, uids: Arc::new(random_uid) };
        queue.counts().await?;
        Ok(queue)
    }

    /// Replaces Redis's clock, for tests of code that uses the queue.
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Replaces the source of uids for pushed jobs.
    pub fn with_uids(self, uids: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { uids: Arc::new(uids), ..self }
    }

    /// The same queue through another handle, such as one from [`Redis::apart`].
    pub fn through(&self, redis: Redis) -> Self {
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
        Call::new(&self.keys.fixed)
    }

    async fn run<T: FromRedisValue>(&self, script: &Script, call: &Call<'_>, request: impl Serialize) -> Result<T> {
        #[derive(Serialize)]
        struct Timed<R> {
            #[serde(skip_serializing_if = "Option::is_none")]
            now: Option<i64>,
            #[serde(flatten)]
            request: R,
        }
        let now = self.clock.as_ref().map(|clock| clock().as_millisecond());
        call.run(&self.redis, script, &Timed { now, request }).await
    }
}
