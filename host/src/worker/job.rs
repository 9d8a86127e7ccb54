//! An admitted job, and the way back to the queue that it came from.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::catalog::Handler;
use super::release::Release;
use crate::job::{End, Entry, Settlement};
use crate::store::Queue;
use crate::store::queue::Token;

/// One lease on one queue.
pub struct Tenure {
    pub queue: Queue,
    /// Settlements that the feed has yet to collect.
    pub outbox: Mutex<Vec<(Token, Settlement)>>,
    /// Stops the running jobs: the lease is lost, or the grace is over.
    pub ended: CancellationToken,
}

pub struct Job {
    pub token: Token,
    pub entry: Arc<Entry>,
    pub handler: Arc<Handler>,
    pub release: Arc<Release>,
    pub tenure: Arc<Tenure>,
    /// If it has not started by then, it goes back.
    pub start_by: Instant,
    /// Held by a job that is suspected of killing workers.
    pub quarantine: Option<OwnedSemaphorePermit>,
}

impl Job {
    pub fn settle(&mut self, settlement: Settlement) {
        self.quarantine = None;
        self.tenure.outbox.lock().push((self.token, settlement));
    }

    pub fn put_back(&mut self) {
        self.settle(Settlement::bare(&self.entry, End::PutBack));
    }
}
