//! One lease on one queue, as its jobs see it: their services, what stops them, and the way back to the fetcher.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::handlers::{Handler, LoadedVersion};
use super::services::JobServices;
use super::telemetry::{EventBuffer, Run};
use crate::job::{Entry, Settlement};
use crate::store::queue::{Lease, Token};
use crate::store::{Queue, Registry};

/// Longer than a reserved job can wait to start. After that, admission catches it.
const REMEMBER_CANCELS_FOR: Duration = Duration::from_secs(5);

pub struct Ended {
    pub token: Token,
    pub entry: Arc<Entry>,
    pub handler: Arc<Handler>,
    pub version: Arc<LoadedVersion>,
    /// `None` if it never started.
    pub run: Option<Run>,
}

pub struct Session {
    pub queue: Queue,
    pub services: Arc<JobServices>,
    pub events: Arc<EventBuffer>,
    /// What the fetcher has yet to collect.
    pub settled: Mutex<Vec<(Ended, Settlement)>>,
    /// Jobs that were cancelled lately, and when that was heard.
    cancels: watch::Sender<HashMap<String, Instant>>,
    /// Stops the running jobs: the lease is lost, or the grace is over.
    pub ended: CancellationToken,
}

impl Session {
    /// Jobs use the connection of `stores`, so that they never hold up the fetcher.
    pub fn new(lease: &Lease, stores: &Registry, ended: CancellationToken) -> Self {
        let queue = lease.queue().with_connection(stores.redis().clone());
        Self {
            services: Arc::new(JobServices::new(lease.with_connection(&queue), stores.clone())),
            events: Arc::new(EventBuffer::new(queue.prefix())),
            queue,
            settled: Mutex::default(),
            cancels: watch::Sender::default(),
            ended,
        }
    }

    pub fn note_cancels<'a>(&self, uids: impl Iterator<Item = &'a String>, now: Instant) {
        self.cancels.send_if_modified(|cancels| {
            cancels.retain(|_, heard_at| now - *heard_at < REMEMBER_CANCELS_FOR);
            let known = cancels.len();
            cancels.extend(uids.map(|uid| (uid.clone(), now)));
            cancels.len() > known
        });
    }

    /// For a job that was reserved with no mark on it: any earlier cancel was for another with its uid.
    pub fn forget_cancel(&self, uid: &str) {
        if self.is_cancelled(uid) {
            self.cancels.send_modify(|cancels| _ = cancels.remove(uid));
        }
    }

    pub fn is_cancelled(&self, uid: &str) -> bool {
        self.cancels.borrow().contains_key(uid)
    }

    pub async fn cancellation(&self, uid: &str) {
        let _ = self.cancels.subscribe().wait_for(|cancels| cancels.contains_key(uid)).await;
    }
}
