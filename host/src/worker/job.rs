//! An admitted job.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::OwnedSemaphorePermit;

use super::catalog::Handler;
use super::release::Release;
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
    pub fn settle(&mut self, settlement: Settlement) {
        self.quarantine = None;
        let frees_permit_of = self.handler.limits().map(|_| self.handler.clone());
        self.tenure.outbox.lock().push(Settled { token: self.token, settlement, frees_permit_of });
    }

    pub fn put_back(&mut self) {
        self.settle(Settlement::bare(&self.entry, End::PutBack { started: false }));
    }
}
