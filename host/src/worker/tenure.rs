//! One lease on one queue, as its running jobs see it: their services, and the way back to the feed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Worker;
use super::catalog::Handler;
use super::release::Release;
use super::report::Run;
use crate::job::{Entry, Event, KeyChange, KeyChanged, Progress, Services, Settlement};
use crate::store::queue::{Lease, Token};
use crate::store::{Queue, Registry};

/// Longer than a reserved job can wait to start. After that, admission catches it.
const REMEMBER_CANCELS_FOR: Duration = Duration::from_secs(5);

/// Events past this much that wait to be published are dropped.
const MAX_EVENT_BYTES: usize = 1 << 20;

pub struct Settled {
    pub token: Token,
    pub settlement: Settlement,
    pub entry: Arc<Entry>,
    pub handler: Arc<Handler>,
    pub release: Arc<Release>,
    pub run: Option<Run>,
}

pub struct Tenure {
    pub queue: Queue,
    lease: Lease,
    stores: Registry,
    /// What the feed has yet to collect.
    pub outbox: Mutex<Vec<Settled>>,
    pub progress: Mutex<HashMap<String, Progress>>,
    pub wants_events: AtomicBool,
    /// Lines of JSON that have yet to be published.
    events: Mutex<String>,
    /// Jobs that were cancelled lately, and when that was heard.
    cancels: watch::Sender<HashMap<String, Instant>>,
    /// Stops the running jobs: the lease is lost, or the grace is over.
    pub ended: CancellationToken,
}

impl Tenure {
    pub fn new(worker: &Worker, queue: &Queue, lease: &Lease) -> Self {
        let queue = queue.through(worker.stores.redis().clone());
        let (lease, stores, ended) =
            (lease.through(&queue), worker.stores.clone(), worker.shutdown.abort.child_token());
        Self {
            queue,
            lease,
            stores,
            outbox: Mutex::default(),
            progress: Mutex::default(),
            wants_events: false.into(),
            events: Mutex::default(),
            cancels: watch::Sender::default(),
            ended,
        }
    }

    /// While no one listens, this is one load of a flag.
    pub fn announce(&self, event: impl FnOnce() -> Event) {
        if !self.wants_events.load(Relaxed) {
            return;
        }
        let event = serde_json::to_string(&Event { queue: Some(self.queue.prefix().to_owned()), ..event() });
        let mut events = self.events.lock();
        if let Some(event) = event.ok().filter(|_| events.len() < MAX_EVENT_BYTES) {
            events.extend([&event, "\n"]);
        }
    }

    pub fn has_events(&self) -> bool {
        !self.events.lock().is_empty()
    }

    pub fn take_events(&self) -> Option<String> {
        Some(std::mem::take(&mut *self.events.lock())).filter(|lines| !lines.is_empty())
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

#[async_trait::async_trait]
impl Services for Tenure {
    async fn get(&self, handler: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.stores.get_key(handler, key).await
    }

    async fn change(&self, handler: &str, key: &str, change: KeyChange, quota: u64) -> Result<KeyChanged> {
        self.stores.change_key(handler, key, change, quota).await
    }

    async fn keys(&self, handler: &str, cursor: u64) -> Result<(Vec<String>, u64)> {
        self.stores.list_keys(handler, cursor).await
    }

    async fn checkpoint(&self, uid: &str) -> Result<Option<String>> {
        self.queue.checkpoint(uid).await
    }

    async fn save_checkpoint(&self, uid: &str, state: String) -> Result<()> {
        self.lease.save_checkpoint(uid, state).await
    }

    fn report(&self, uid: &str, progress: Progress) {
        self.progress.lock().insert(uid.to_owned(), progress);
    }
}
