//! Reads a queue without changing it.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use jiff::Timestamp;
use redis::cmd;
use serde::{Deserialize, Serialize};

use super::keys::Key;
use super::{Driver, Queue, scripts};
use crate::job::{Batch, Entry, Gate, Lane, Malformed, RateLimit};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub ready: u64,
    pub processing: u64,
    pub delayed: u64,
    pub held: u64,
    pub dead: u64,
    /// Acks so far.
    pub done: u64,
    /// Discards so far, whether or not their dead letters remain.
    pub failed: u64,
    /// Those in `processing` that no jobcell worker owns.
    pub unowned: u64,
    pub cancelled: u64,
    pub paused: bool,
    pub rate: Option<RateLimit>,
    pub driver: Driver,
}

impl Counts {
    pub fn by_state(&self) -> [(&'static str, u64); 5] {
        [
            ("ready", self.ready),
            ("processing", self.processing),
            ("delayed", self.delayed),
            ("held", self.held),
            ("dead", self.dead),
        ]
    }
}

/// Where a job that has not ended can be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "runner", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Ready,
    #[cfg_attr(feature = "runner", value(alias = "running"))]
    Processing,
    Delayed,
    Held,
}

impl std::fmt::Display for JobState {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How far a reader has got in a place. The default is the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PeekCursor {
    pub skip: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

/// An entry where it was seen.
#[derive(Clone, Debug)]
pub struct JobSnapshot {
    pub place: JobState,
    /// One with no uid yet has an empty one.
    pub entry: Result<Entry, Malformed>,
    pub due_at: Option<Timestamp>,
    pub lane: Option<Lane>,
}

impl Queue {
    /// Up to `most` entries past `cursor`, which it moves on. Those that will run first come first.
    /// Large entries make a page short, and an empty one is the end.
    pub async fn peek(&self, place: JobState, cursor: &mut PeekCursor, most: usize) -> Result<Vec<JobSnapshot>> {
        let (mut call, mut request) = (self.call(), serde_json::json!(cursor));
        (request["place"], request["most"]) = (place.to_string().into(), most.into());
        if place == JobState::Processing {
            request["consumers"] = self.declare_consumers(&mut call).await?.into();
        }
        let (page, after): (Vec<(Vec<u8>, String)>, _) = self.run(&scripts::PEEK, &call, request).await?;
        *cursor = PeekCursor { skip: cursor.skip + page.len() as u64, after };
        let snapshot = |(bytes, detail): (Vec<u8>, String)| JobSnapshot {
            place,
            entry: Entry::parse(bytes, String::new),
            due_at: detail.parse::<f64>().ok().and_then(|due| Timestamp::from_millisecond((due * 1000.0) as i64).ok()),
            lane: detail
                .split_once('\0')
                .and_then(|(gate, key)| Some(Lane { gate: gate.parse().ok()?, key: key.into() })),
        };
        Ok(page.into_iter().map(snapshot).collect())
    }

    /// How long the next ready job has been due, if it says.
    pub async fn oldest_wait(&self) -> Result<Option<Duration>> {
        let next = self.peek(JobState::Ready, &mut PeekCursor::default(), 1).await?.pop();
        let due = next.and_then(|next| next.entry.ok()?.available_at);
        Ok(due.map(|due| Duration::from_secs(self.now().as_second().saturating_sub(due).max(0).cast_unsigned())))
    }

    /// A finished batch is kept for a day, or until there are 10,000 newer ones.
    pub async fn batch(&self, id: &str) -> Result<Option<Batch>> {
        let stored: Option<String> = self.redis.query(cmd("HGET").arg(self.keys.get(Key::Batches)).arg(id)).await?;
        Ok(stored.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    /// The unfinished batches, and then the finished ones, newest first.
    pub async fn batches(&self, most: usize) -> Result<Vec<Batch>> {
        let newest = cmd("ZREVRANGE").arg(self.keys.get(Key::BatchOrder)).arg(0).arg(most.max(1) - 1).clone();
        let ids: Vec<String> = self.redis.query(&newest).await?;
        Ok(try_join_all(ids.iter().map(|id| self.batch(id))).await?.into_iter().flatten().collect())
    }

    pub async fn counts(&self) -> Result<Counts> {
        let counts: String = self.run(&scripts::COUNTS, &self.call(), ()).await?;
        Ok(serde_json::from_str(&counts)?)
    }

    /// How many entries of the stream no worker has read. Under the list driver, none ever will.
    pub async fn unread_in_stream(&self) -> Result<u64> {
        let length: u64 = self.redis.query(cmd("XLEN").arg(self.keys.get(Key::Stream))).await?;
        let read: Option<u64> = self.redis.query(cmd("HGET").arg(self.keys.get(Key::Meta)).arg("delivered")).await?;
        Ok(length.saturating_sub(read.unwrap_or(0)))
    }

    /// How many jobs wait for room in Redis. They are held, but at no gate that a worker pulls from.
    pub async fn set_aside(&self) -> Result<u64> {
        self.redis.query(cmd("LLEN").arg(self.keys.get(Key::SetAside))).await
    }

    /// How many jobs are held at each gate.
    pub async fn gates(&self) -> Result<Vec<(Gate, u64)>> {
        let gates = self.redis.scan_hash(self.keys.get(Key::Gates)).await?;
        gates.into_iter().map(|(name, waiting)| Ok((name.parse()?, waiting))).collect()
    }
}
