//! Recurring jobs. Any worker may fire a tick, and only the first to try does.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use redis::cmd;
use serde::Serialize;
use serde_json::json;

use super::keys::Key;
use super::push::EnqueueAll;
use super::{Queue, scripts};
use crate::config::{Digest, Schedule};

const TICKS_PER_LOOK: usize = 100;

#[derive(Debug, Serialize)]
pub struct Scheduled {
    #[serde(flatten)]
    pub schedule: Schedule,
    pub next_at: Timestamp,
    #[serde(skip)]
    pub digest: Digest,
}

impl Queue {
    /// Adds a schedule, or replaces the one with its name.
    pub async fn set_schedule(&self, schedule: &Schedule) -> Result<()> {
        ensure!((1..=200).contains(&schedule.name.len()), "a schedule's name must be 1 to 200 bytes");
        schedule.job()?;
        let next = schedule.timing.next(self.now(), self.now())?.as_millisecond();
        let define = serde_json::to_string(schedule)?;
        let request = json!({ "name": schedule.name, "define": define, "next": next, "channel": self.keys.wakeups() });
        self.run(&scripts::SCHEDULE, &self.call(), request).await
    }

    /// Returns whether there was one. With `seen`, it must still have that [`Scheduled::digest`].
    pub async fn remove_schedule(&self, name: &str, seen: Option<&Digest>) -> Result<bool> {
        let stored = self.stored_schedule(name).await?;
        if seen.is_some_and(|seen| *seen != Digest::of(stored.as_bytes())) {
            return Ok(false);
        }
        self.run(&scripts::SCHEDULE, &self.call(), json!({ "name": name, "remove": true, "seen": stored })).await
    }

    /// Empty if there is none.
    async fn stored_schedule(&self, name: &str) -> Result<String> {
        let stored: Option<String> = self.redis.query(cmd("HGET").arg(self.keys.get(Key::Schedules)).arg(name)).await?;
        Ok(stored.unwrap_or_default())
    }

    /// The soonest first.
    pub async fn schedules(&self) -> Result<Vec<Scheduled>> {
        let stored: BTreeMap<_, String> = self.redis.scan_hash(self.keys.get(Key::Schedules)).await?;
        let read = |(name, next): (String, i64)| Some(scheduled(&name, stored.get(&name)?, next));
        self.ticks("+inf", -1).await?.into_iter().filter_map(read).collect()
    }

    async fn ticks(&self, until: &str, most: isize) -> Result<Vec<(String, i64)>> {
        let mut range = cmd("ZRANGEBYSCORE");
        range.arg(self.keys.get(Key::ScheduleTimes)).arg(&["-inf", until, "WITHSCORES", "LIMIT", "0"]).arg(most);
        self.redis.query(&range).await
    }

    /// Pushes the jobs of some schedules that are due. One that fails does not keep the others from firing.
    pub async fn fire_schedules(&self) -> Result<()> {
        let now = self.now();
        let due = self.ticks(&now.as_millisecond().to_string(), TICKS_PER_LOOK as isize).await?;
        let fired = futures_util::future::join_all(due.iter().map(|(name, tick)| self.fire(name, *tick, now))).await;
        fired.into_iter().collect()
    }

    async fn fire(&self, name: &str, tick: i64, now: Timestamp) -> Result<()> {
        let stored = self.stored_schedule(name).await?;
        if stored.is_empty() {
            return self.remove_schedule(name, Some(&Digest::of(b""))).await.map(drop);
        }
        let Scheduled { schedule, next_at, .. } = scheduled(name, &stored, tick)?;
        let (mut call, mut enqueue) = (self.call(), EnqueueAll::default());
        if schedule.fires(next_at, now)? {
            enqueue.add_job(self, &mut call, &schedule.job()?, now);
        }
        let next = schedule.timing.next(next_at, now)?.as_millisecond();
        let request = json!({ "name": name, "seen": stored, "tick": tick, "next": next, "jobs": enqueue.jobs });
        self.run(&scripts::SCHEDULE, &call, request).await
    }
}

fn scheduled(name: &str, stored: &str, next: i64) -> Result<Scheduled> {
    let schedule =
        serde_json::from_str(stored).with_context(|| format!("schedule `{name}` cannot be read; add it again"))?;
    Ok(Scheduled { schedule, next_at: Timestamp::from_millisecond(next)?, digest: Digest::of(stored.as_bytes()) })
}
