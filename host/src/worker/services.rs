//! What running jobs reach in Redis.

use std::collections::HashMap;

use anyhow::Result;
use parking_lot::Mutex;

use crate::job::{KeyChange, KeyChanged, NoRoom, Progress, Services};
use crate::store::Registry;
use crate::store::queue::Lease;

pub struct JobServices {
    lease: Lease,
    stores: Registry,
    /// By uid, until the fetcher takes it.
    progress: Mutex<HashMap<String, Progress>>,
}

impl JobServices {
    pub fn new(lease: Lease, stores: Registry) -> Self {
        Self { lease, stores, progress: Mutex::default() }
    }

    pub fn take_progress(&self) -> HashMap<String, Progress> {
        std::mem::take(&mut *self.progress.lock())
    }
}

#[async_trait::async_trait]
impl Services for JobServices {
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
        self.lease.queue().checkpoint(uid).await
    }

    async fn save_checkpoint(&self, handler: &str, uid: &str, state: String, quota: u64) -> Result<Option<NoRoom>> {
        self.lease.save_checkpoint(handler, uid, state, quota).await
    }

    fn report(&self, uid: &str, progress: Progress) {
        self.progress.lock().insert(uid.to_owned(), progress);
    }
}
