//! Makes a push wait until its jobs would survive the loss of the primary.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use redis::{Cmd, FromRedisValue, Value, cmd};
use serde::Serialize;

use super::Queue;
use super::keys::Key;
use crate::error::{Error, ErrorKind};
use crate::store::script::{Call, Script};

const CONFIRM_WITHIN: Duration = Duration::from_secs(5);

/// What must have a job before its push returns. The default is the primary's memory alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Durability {
    /// How many replicas.
    pub replicas: u32,
    /// The append-only file of the primary, and of those replicas. This needs Redis 7.2.
    pub disk: bool,
}

impl Durability {
    fn wait(self, limit: Duration) -> Cmd {
        let mut wait = if self.disk { cmd("WAITAOF").arg(1).clone() } else { cmd("WAIT") };
        wait.arg(self.replicas).arg(limit.as_millis() as u64);
        wait
    }
}

impl Queue {
    /// Pushes then wait on a connection of their own, one at a time.
    pub async fn with_durability(self, durability: Durability) -> Result<Self> {
        if durability.disk {
            let trial = durability.wait(Duration::from_millis(1));
            let trial = self.redis.query_beside::<Value>(&trial, self.keys.get(Key::Ready)).await;
            trial.context(
                "waiting for disk needs Redis 7.2 with `appendonly yes`; on an older one, set `appendfsync always`",
            )?;
        }
        Ok(Self { durability, ..self.with_connection(self.redis.dedicated()) })
    }

    pub(super) async fn run_durably<T: FromRedisValue>(
        &self,
        script: &Script,
        call: &Call<'_>,
        request: impl Serialize,
    ) -> Result<T> {
        let wanted = self.durability;
        if wanted == Durability::default() {
            return self.run(script, call, request).await;
        }
        let (reply, confirmed): (T, Value) =
            call.run_then(&self.redis, script, &self.timed(request), wanted.wait(CONFIRM_WITHIN)).await?;
        let (on_disk, replicas): (bool, u32) = if wanted.disk {
            FromRedisValue::from_redis_value(confirmed)?
        } else {
            (true, u32::from_redis_value(confirmed)?)
        };
        let shortfall =
            if on_disk { format!("{replicas} of {} replicas", wanted.replicas) } else { "no disk".to_owned() };
        ensure!(
            on_disk && replicas >= wanted.replicas,
            Error::new(
                ErrorKind::NotDurable,
                format!(
                    "the push reached the primary but {shortfall} within {CONFIRM_WITHIN:?}; it will run unless the primary is lost"
                )
            )
        );
        Ok(reply)
    }
}
