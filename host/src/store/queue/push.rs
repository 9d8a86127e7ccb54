//! The producer's side: adding jobs and reading their results.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use jiff::Timestamp;
use redis::cmd;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{Queue, scripts};
use crate::job::{Charge, Due, JobCharge, JobResult, Metadata, NewBatch, NewJob};
use crate::store::script::Call;

/// What one script call may carry, so that Redis is never kept busy for long.
pub(super) const JOBS_PER_CALL: usize = 1000;
pub(super) const BYTES_PER_CALL: usize = 1 << 20;

/// What `enqueue.job` in enqueue.lua takes.
#[skip_serializing_none]
#[derive(Default, Serialize)]
pub(super) struct Enqueue {
    entry: usize,
    #[serde(flatten)]
    when: When,
    unique: Option<String>,
    uid: Option<String>,
    batch: Option<String>,
    charge: Option<Charge>,
    result: Option<usize>,
}

impl Enqueue {
    pub(super) fn new(call: &mut Call, entry: Bytes, due: Due) -> Self {
        Self { entry: call.blob(entry), when: due.into(), ..Self::default() }
    }

    pub(super) fn unique(self, key: &str, uid: &str) -> Self {
        Self { unique: Some(key.to_owned()), uid: Some(uid.to_owned()), ..self }
    }

    /// For a job whose uid an earlier one may have had.
    pub(super) fn outdate_result(&mut self, queue: &Queue, call: &mut Call, uid: &str) {
        self.result = Some(call.key(queue.keys.result(uid)));
    }
}

/// In milliseconds.
#[skip_serializing_none]
#[derive(Default, Serialize)]
struct When {
    delay: Option<u128>,
    at: Option<i64>,
}

impl From<Due> for When {
    fn from(due: Due) -> Self {
        match due {
            Due::Now => Self::default(),
            Due::After(delay) => Self { delay: Some(delay.as_millis()), at: None },
            Due::At(time) => Self { delay: None, at: Some(time.as_millisecond()) },
        }
    }
}

#[skip_serializing_none]
#[derive(Serialize)]
struct EnqueueBatch {
    id: String,
    unpushed: usize,
    head: Option<usize>,
    tail: Option<usize>,
    #[serde(flatten)]
    when: When,
    charge: Option<Charge>,
}

/// What `batches.enqueue_all` in batches.lua takes.
#[derive(Default, Serialize)]
pub(super) struct EnqueueAll {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) jobs: Vec<Enqueue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    batches: Vec<EnqueueBatch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<String>,
}

impl EnqueueAll {
    /// Returns the job's uid.
    pub(super) fn add_job(&mut self, queue: &Queue, call: &mut Call, job: &NewJob, now: Timestamp) -> String {
        let uid = job.uid.clone().unwrap_or_else(|| (queue.uids)());
        let Metadata { unique, batch, charge, .. } = job.metadata.clone();
        let entry = Enqueue::new(call, job.encode(&uid, now), job.due);
        self.jobs.push(Enqueue {
            uid: unique.is_some().then(|| uid.clone()),
            unique,
            batch,
            charge: charge.as_ref().map(JobCharge::charge),
            ..entry
        });
        uid
    }

    /// A batch cannot finish while it has `unpushed` jobs to come.
    pub(super) fn add_batch(
        &mut self,
        call: &mut Call,
        batch: &NewBatch,
        unpushed: usize,
        now: Timestamp,
    ) -> Result<()> {
        let (head, tail) = batch.then_entry(now)?.map(|(head, tail)| (call.blob(head), call.blob(tail))).unzip();
        let when = batch.then.as_ref().map_or(Due::Now, |then| then.due).into();
        let charge = batch.then.as_ref().and_then(|then| then.metadata.charge.as_ref()).map(JobCharge::charge);
        self.batches.push(EnqueueBatch { id: batch.id.clone(), unpushed, head, tail, when, charge });
        Ok(())
    }
}

/// What a push came to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pushed {
    /// For a duplicate, that of the job that has its unique key.
    pub uid: String,
    /// Whether nothing was added, since another job has its unique key.
    pub duplicate: bool,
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
    pub async fn push(&self, job: NewJob) -> Result<Pushed> {
        Ok(self.push_all(&[job]).await?.remove(0))
    }

    /// Adds jobs in order, up to 1,000 in each atomic step.
    pub async fn push_all(&self, jobs: &[NewJob]) -> Result<Vec<Pushed>> {
        self.push_with_progress(jobs, None, |_| {}).await
    }

    /// Tells `progress` how many jobs are in after each step.
    pub async fn push_with_progress(
        &self,
        jobs: &[NewJob],
        batch: Option<&NewBatch>,
        progress: impl Fn(usize),
    ) -> Result<Vec<Pushed>> {
        let mut pushed = Vec::with_capacity(jobs.len());
        loop {
            let rest = &jobs[pushed.len()..];
            let (step, later) = rest.split_at(fitting(rest.iter().map(|job| (1, job.size()))));
            match self.push_step(step, batch, later.len()).await {
                Ok(more) => pushed.extend(more),
                Err(error) if pushed.is_empty() => return Err(error),
                Err(error) => return Err(error.context(format!("stopped after {} jobs", pushed.len()))),
            }
            progress(pushed.len());
            if later.is_empty() {
                return Ok(pushed);
            }
        }
    }

    async fn push_step(&self, jobs: &[NewJob], batch: Option<&NewBatch>, unpushed: usize) -> Result<Vec<Pushed>> {
        let (mut call, mut enqueue, now) = (self.call(), EnqueueAll::default(), self.now());
        batch.map_or(Ok(()), |batch| enqueue.add_batch(&mut call, batch, unpushed, now))?;
        let uids = jobs.iter().map(|job| enqueue.add_job(self, &mut call, job, now));
        let mut pushed: Vec<_> = uids.map(|uid| Pushed { uid, duplicate: false }).collect();
        for (added, uid) in
            enqueue.jobs.iter_mut().zip(jobs).filter_map(|(added, job)| Some((added, job.uid.as_ref()?)))
        {
            added.outdate_result(self, &mut call, uid);
        }
        let is_due_soon = |job: &NewJob| matches!(job.due, Due::After(delay) if delay < Duration::from_secs(1));
        enqueue.channel = jobs.iter().any(is_due_soon).then(|| self.keys.wakeups());
        for (index, uid) in self.run_durably::<Vec<(usize, String)>>(&scripts::PUSH, &call, enqueue).await? {
            pushed[index] = Pushed { uid, duplicate: true };
        }
        Ok(pushed)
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
