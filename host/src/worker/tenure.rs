//! One lease on one queue, as its running jobs see it: their services, and the way back to the feed.

use std::collections::HashMap;

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Worker;
use crate::job::{KeyChange, KeyChanged, Progress, Services, Settlement};
use crate::store::queue::{Lease, Token};
use crate::store::{Queue, Registry};

pub struct Tenure {
    pub queue: Queue,
    lease: Lease,
    stores: Registry,
    /// What the feed has yet to collect.
    pub outbox: Mutex<Vec<(Token, Settlement)>>,
    pub progress: Mutex<HashMap<String, Progress>>,
    /// Stops the running jobs: the lease is lost, or the grace is over.
    pub ended: CancellationToken,
}

impl Tenure {
    pub fn new(worker: &Worker, queue: &Queue, lease: &Lease) -> Self {
        let queue = queue.through(worker.stores.redis().clone());
        let (lease, stores, ended) =
            (lease.through(&queue), worker.stores.clone(), worker.shutdown.abort.child_token());
        Self { queue, lease, stores, outbox: Mutex::default(), progress: Mutex::default(), ended }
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
