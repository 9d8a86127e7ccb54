//! What a producer uses.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;

use super::consumer::Consumer;
use crate::error::{Error, Result};
use crate::job::{Batch, JobResult, NewBatch, NewJob};
use crate::store::queue::{Driver, Durability, Pushed};
use crate::store::{self, Address};

/// A connection to a server, a Sentinel group or a Cluster. It reconnects by itself, and clones share it.
#[derive(Clone)]
pub struct Redis(store::Redis);

impl Redis {
    /// Takes the URLs that `jobcell --redis` does, such as `redis://127.0.0.1:6379`.
    pub async fn connect(url: &str) -> Result<Self> {
        url.parse::<Address>().map_err(Error::invalid)?;
        store::Redis::connect(url).await.map(Self).map_err(Error::of)
    }
}

/// The jobs under one prefix. It is cheap to clone.
#[derive(Clone)]
pub struct Queue(store::Queue);

impl Queue {
    /// The prefix that Quiote and `jobcell` use unless told otherwise.
    pub const DEFAULT_PREFIX: &str = store::Queue::DEFAULT_PREFIX;

    /// Opens the queue under `prefix`, and checks that its keys are fit to use.
    pub async fn open(redis: &Redis, prefix: &str) -> Result<Self> {
        store::Queue::open(&redis.0, prefix).await.map(Self).map_err(Error::of)
    }

    /// Makes each push wait until its jobs would survive the loss of the primary.
    pub async fn with_durability(self, durability: Durability) -> Result<Self> {
        self.0.with_durability(durability).await.map(Self).map_err(Error::of)
    }

    /// Sets the queue's driver, for everyone. It fails for a queue that has workers, or entries in its stream.
    pub async fn with_driver(self, driver: Driver) -> Result<Self> {
        self.0.with_driver(driver).await.map(Self).map_err(Error::of)
    }

    /// Replaces Redis's clock, for tests of code that uses the queue.
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self(self.0.with_clock(clock))
    }

    /// Replaces the source of uids for pushed jobs.
    pub fn with_uids(self, uids: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self(self.0.with_uids(uids))
    }

    /// Adds one job.
    pub async fn push(&self, job: NewJob) -> Result<Pushed> {
        self.0.push(job).await.map_err(Error::of)
    }

    /// Adds jobs in order, up to 1,000 in each atomic step. After an error, [`Error::pushed`] says how far it got.
    pub async fn push_all(&self, jobs: &[NewJob]) -> Result<Vec<Pushed>> {
        self.push_in_steps(jobs, None).await
    }

    /// Adds jobs as a batch, and returns its id. `then` is pushed once, when all have ended, with the params
    /// `{"batch": ID, "total": N, "failed": N, "params": its own}`.
    pub async fn push_batch(&self, mut jobs: Vec<NewJob>, then: Option<NewJob>) -> Result<String> {
        let batch = NewBatch::new(&mut jobs, then);
        self.push_in_steps(&jobs, Some(&batch)).await?;
        Ok(batch.id)
    }

    async fn push_in_steps(&self, jobs: &[NewJob], batch: Option<&NewBatch>) -> Result<Vec<Pushed>> {
        let so_far = AtomicUsize::new(0);
        let pushed = self.0.push_with_progress(jobs, batch, |count| so_far.store(count, Relaxed)).await;
        pushed.map_err(|error| Error::of(error).after_pushing(so_far.into_inner()))
    }

    /// How far a batch has got. A finished one is kept for a day, or until there are 10,000 newer ones.
    pub async fn batch(&self, id: &str) -> Result<Option<Batch>> {
        self.0.batch(id).await.map_err(Error::of)
    }

    /// The kept result of a job, if it has ended and its result is kept.
    pub async fn result(&self, uid: &str) -> Result<Option<JobResult>> {
        self.0.result(uid).await.map_err(Error::of)
    }

    /// Waits, with no time limit, for the result of a job that was pushed with [`NewJob::keep_result`].
    pub async fn wait_for_result(&self, uid: &str) -> Result<JobResult> {
        self.0.wait_for_result(uid).await.map_err(Error::of)
    }

    /// Takes jobs without a worker. Unless [renewed](Consumer::renew) within `lease`, it loses them.
    pub async fn consumer(&self, lease: Duration) -> Result<Consumer> {
        self.0.consumer(lease).await.map(Consumer).map_err(Error::of)
    }
}
