//! A set of jobs that is followed as a whole.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{NewJob, Trace, random_uid};

#[derive(Clone, Debug)]
pub struct NewBatch {
    pub id: String,
    pub(crate) then: Option<NewJob>,
}

impl NewBatch {
    /// Marks `jobs` as a batch. `then` is pushed once, when all have ended, with the params
    /// `{"batch": ID, "total": N, "failed": N, "params": its own}`.
    pub fn new(jobs: &mut [NewJob], then: Option<NewJob>) -> Self {
        let id = random_uid();
        for job in jobs {
            job.metadata.batch = Some(id.clone());
        }
        Self { id, then }
    }

    /// The entry of `then`, cut where the counts go, so that Lua can finish it without reading JSON.
    pub(crate) fn then_entry(&self, now: Timestamp) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        let Some(then) = &self.then else { return Ok(None) };
        let opening = format!(r#"{{"batch":"{}","#, self.id);
        let params = format!(r#"{opening}"params":{}}}"#, then.params.get());
        let job = NewJob { params: serde_json::from_str(&params)?, ..then.clone() };
        let mut head = Vec::from(job.encode(then.uid.as_ref().unwrap_or(&self.id), now));
        let cut = String::from_utf8_lossy(&head).find(&opening).map_or(0, |start| start + opening.len());
        let tail = head.split_off(cut);
        Ok(Some((head, tail)))
    }
}

/// How far a batch has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Batch {
    /// What pushing it returned.
    pub id: String,
    /// How many jobs it has.
    pub total: u64,
    /// Those that succeeded.
    pub done: u64,
    /// Dead letters, cancelled jobs, and any that its push never got to.
    pub failed: u64,
    /// Whether its jobs are still being pushed.
    pub open: bool,
    /// How many are yet to be pushed, or if it is no longer open, never were.
    pub unpushed: u64,
    /// In Unix milliseconds.
    pub created_at: i64,
    /// When the last job ended.
    pub finished_at: Option<i64>,
}

impl Batch {
    pub(crate) fn state(&self) -> &'static str {
        match self.finished_at {
            Some(_) if self.unpushed > 0 => "finished, with its push cut short",
            Some(_) => "finished",
            None if self.open => "being pushed",
            None => "running",
        }
    }
}

/// What a job pushes with its ack.
#[derive(Debug, Default)]
pub struct FollowUps {
    pub jobs: Vec<NewJob>,
    pub batches: Vec<NewBatch>,
}

impl FollowUps {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.batches.is_empty()
    }

    pub(super) fn trace(&mut self, trace: &Trace) {
        for job in self.jobs.iter_mut().chain(self.batches.iter_mut().flat_map(|batch| &mut batch.then)) {
            job.trace = Some(trace.clone());
        }
    }

    /// Every job, those that wait for a batch included.
    pub fn all(&self) -> impl Iterator<Item = &NewJob> {
        self.jobs.iter().chain(self.batches.iter().flat_map(|batch| &batch.then))
    }
}
