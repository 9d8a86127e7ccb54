//! The producer's side: adding jobs and reading their results.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use redis::cmd;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{Queue, scripts};
use crate::job::{Due, JobResult, NewJob};
use crate::store::script::Call;

/// What one script call may carry, so that Redis is never kept busy for long.
pub(super) const JOBS_PER_CALL: usize = 1000;
pub(super) const BYTES_PER_CALL: usize = 1 << 20;

/// What `file` in filing.lua takes.
#[skip_serializing_none]
#[derive(Default, Serialize)]
pub(super) struct Filing {
    entry: usize,
    delay: Option<u128>,
    at: Option<i64>,
}

impl Filing {
    pub(super) fn new(call: &mut Call, entry: Bytes, due: Due) -> Self {
        let (delay, at) = match due {
            Due::Now => (None, None),
            Due::After(delay) => (Some(delay.as_millis()), None),
            Due::At(time) => (None, Some(time.as_millisecond())),
        };
        Self { entry: call.blob(entry), delay, at }
    }
}

/// How many of the first items fit in one call, given the jobs and bytes of each. It is at least one.
pub(super) fn fitting(loads: impl IntoIterator<Item = (usize, usize)>) -> usize {
    let (mut jobs, mut bytes) = (0, 0);
    let fits = |(more_jobs, more_bytes): &(usize, usize)| {
        let first = jobs == 0;
        jobs += more_jobs;
        bytes += more_bytes;
        first || (jobs <= JOBS_PER_CALL && bytes <= BYTES_PER_CALL)
    };
    loads.into_iter().take_while(fits).count()
}

impl Queue {
    /// Adds a job, and returns its uid.
    pub async fn push(&self, job: NewJob) -> Result<String> {
        Ok(self.push_all(&[job]).await?.remove(0))
    }

    /// Adds jobs in order, up to 1,000 in each atomic step, and returns their uids.
    pub async fn push_all(&self, jobs: &[NewJob]) -> Result<Vec<String>> {
        self.push_with_progress(jobs, |_| {}).await
    }

    /// Like [`Queue::push_all`], and tells `progress` how many jobs are in after each step.
    pub async fn push_with_progress(&self, jobs: &[NewJob], progress: impl Fn(usize)) -> Result<Vec<String>> {
        #[derive(Serialize)]
        struct Request {
            jobs: Vec<Filing>,
        }
        let mut uids = Vec::with_capacity(jobs.len());
        while let rest @ [_, ..] = &jobs[uids.len()..] {
            let step = &rest[..fitting(rest.iter().map(|job| (1, job.size())))];
            let mut call = self.call();
            let (new_uids, jobs): (Vec<_>, _) = self.filings(&mut call, step).unzip();
            match self.run(&scripts::PUSH, &call, Request { jobs }).await {
                Ok(()) => uids.extend(new_uids),
                Err(error) if uids.is_empty() => return Err(error),
                Err(error) => return Err(error.context(format!("stopped after {} jobs", uids.len()))),
            }
            progress(uids.len());
        }
        Ok(uids)
    }

    pub(super) fn filings(&self, call: &mut Call, jobs: &[NewJob]) -> impl Iterator<Item = (String, Filing)> {
        let now = self.now();
        jobs.iter().map(move |job| {
            let uid = job.uid.clone().unwrap_or_else(|| (self.uids)());
            let filing = Filing::new(call, job.encode(&uid, now), job.due);
            (uid, filing)
        })
    }

    /// The kept result of a job, if it has ended and its result is kept.
    pub async fn result(&self, uid: &str) -> Result<Option<JobResult>> {
        let stored: Option<Vec<u8>> = self.redis.query(cmd("GET").arg(self.keys.result(uid))).await?;
        stored.map(|json| serde_json::from_slice(&json).context("the kept result cannot be read")).transpose()
    }

    /// Waits for the result of a job that was pushed with [`NewJob::keep_result`].
    pub async fn wait_for_result(&self, uid: &str) -> Result<JobResult> {
        let started = std::time::Instant::now();
        loop {
            if let Some(result) = self.result(uid).await? {
                return Ok(result);
            }
            tokio::time::sleep((started.elapsed() / 10).min(Duration::from_millis(250))).await;
        }
    }
}
