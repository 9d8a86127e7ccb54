//! An admitted job.

use std::sync::Arc;

use super::handlers::{Handler, LoadedVersion};
use super::session::{Ended, Session};
use super::telemetry::Run;
use crate::job::{End, Entry, Settlement};
use crate::store::queue::Token;

pub struct Job {
    pub token: Token,
    pub entry: Arc<Entry>,
    pub handler: Arc<Handler>,
    pub version: Arc<LoadedVersion>,
    pub session: Arc<Session>,
}

impl Job {
    /// Hands the job back to its fetcher.
    pub fn settle(self, settlement: Settlement, run: Option<Run>) {
        let Self { token, entry, handler, version, session } = self;
        session.settled.lock().push((Ended { token, entry, handler, version, run }, settlement));
    }

    pub fn put_back(self) {
        let settlement = Settlement::bare(&self.entry, End::PutBack { started: false });
        self.settle(settlement, None);
    }
}
