//! A queue's counts, and its batches.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use redis::cmd;
use serde::{Deserialize, Serialize};

use super::keys::Key;
use super::{Driver, JobState, PeekCursor, Queue, scripts};
use crate::job::{Batch, Gate, RateLimit};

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
    /// Workers that have gone silent, and whose jobs have yet to be returned.
    pub expired_leases: u64,
    /// Delayed entries whose due time seems to be in milliseconds.
    pub misdated: u64,
    pub cancelled: u64,
    pub paused: bool,
    pub rate: Option<RateLimit>,
    pub driver: Driver,
}

impl Counts {
    pub const MISDATED: &str = "thousands of years from now; a score in `delayed` is in Unix seconds, not milliseconds";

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

impl Queue {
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

    /// What counts against a handler's `max_stored`.
    pub async fn stored_by(&self, handler: &str) -> Result<u64> {
        self.run(&scripts::STORED, &self.call(), serde_json::json!({ "handler": handler })).await
    }

    /// How many jobs are held at each gate.
    pub async fn gates(&self) -> Result<Vec<(Gate, u64)>> {
        let gates = self.redis.scan_hash(self.keys.get(Key::Gates)).await?;
        // A newer worker may hold jobs for reasons that this one does not know.
        Ok(gates.into_iter().filter_map(|(name, waiting)| Some((name.parse().ok()?, waiting))).collect())
    }
}
