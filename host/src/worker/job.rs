//! An admitted job.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::OwnedSemaphorePermit;

use super::catalog::Handler;
use super::release::Release;
use super::report::Run;
use super::tenure::{Settled, Tenure};
use crate::job::{End, Entry, Settlement};
use crate::store::queue::Token;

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
    /// Hands the job back to its feed. `run` is `None` if it never started.
    pub fn settle(self, settlement: Settlement, run: Option<Run>) {
        let Self { token, entry, handler, release, tenure, quarantine, .. } = self;
        drop(quarantine);
        tenure.outbox.lock().push(Settled { token, settlement, entry, handler, release, run });
    }

    pub fn put_back(self) {
        let settlement = Settlement::bare(&self.entry, End::PutBack { started: false });
        self.settle(settlement, None);
    }
}
