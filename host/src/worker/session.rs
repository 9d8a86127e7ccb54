//! One lease on one queue, as its jobs see it: their services, what stops them, and the way back to the fetcher.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::handlers::{Handler, LoadedVersion};
use super::services::SessionServices;
use super::telemetry::{EventBuffer, Run};
use crate::job::{Entry, Settlement};
use crate::store::queue::{Cutoff, Lease, Token};
use crate::store::{Queue, Registry};

/// Longer than a reserved job can wait to start. After that, admission catches it.
const REMEMBER_CANCELS_FOR: Duration = Duration::from_secs(5);

/// The uids that were cancelled lately, and when that was heard.
type Cancels = HashMap<String, (Cutoff, Instant)>;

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
    pub services: Arc<SessionServices>,
    pub events: Arc<EventBuffer>,
    /// What the fetcher has yet to collect.
    pub settled: Mutex<Vec<(Ended, Settlement)>>,
    cancels: watch::Sender<Cancels>,
    /// Stops the running jobs: the lease is lost, or the grace is over.
    pub ended: CancellationToken,
}

impl Session {
    /// Jobs use the connection of `stores`, so that they never hold up the fetcher.
    pub fn new(lease: &Lease, stores: &Registry, ended: CancellationToken) -> Self {
        let queue = lease.queue().with_connection(stores.redis().clone());
        Self {
            services: Arc::new(SessionServices::new(lease.with_connection(&queue), stores.clone())),
            events: Arc::new(EventBuffer::new(queue.prefix())),
            queue,
            settled: Mutex::default(),
            cancels: watch::Sender::default(),
            ended,
        }
    }

    pub fn note_cancels(&self, heard: Vec<(String, Cutoff)>, now: Instant) {
        self.cancels.send_if_modified(|cancels| {
            cancels.retain(|_, (_, heard_at)| now - *heard_at < REMEMBER_CANCELS_FOR);
            let has_news = !heard.is_empty();
            for (uid, cutoff) in heard {
                let known = cancels.entry(uid).or_insert((cutoff, now));
                *known = (cutoff.max(known.0), now);
            }
            has_news
        });
    }

    pub fn is_cancelled(&self, uid: &str, token: Token) -> bool {
        covers(&self.cancels.borrow(), uid, token)
    }

    pub async fn cancellation(&self, uid: &str, token: Token) {
        let _ = self.cancels.subscribe().wait_for(|cancels| covers(cancels, uid, token)).await;
    }
}

fn covers(cancels: &Cancels, uid: &str, token: Token) -> bool {
    cancels.get(uid).is_some_and(|(cutoff, _)| cutoff.covers(token))
}
