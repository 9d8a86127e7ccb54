//! What running jobs reach in Redis.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::job::{KeyChange, KeyChanged, NoRoom, Progress, Services};
use crate::store::Registry;
use crate::store::queue::{Lease, Token};

pub struct SessionServices {
    lease: Lease,
    stores: Registry,
    /// By uid, until the fetcher takes it.
    progress: Mutex<HashMap<String, Progress>>,
}

impl SessionServices {
    pub fn new(lease: Lease, stores: Registry) -> Self {
        Self { lease, stores, progress: Mutex::default() }
    }

    pub fn for_job(self: &Arc<Self>, token: Token) -> Arc<dyn Services> {
        Arc::new(JobServices { session: self.clone(), token })
    }

    pub fn take_progress(&self) -> HashMap<String, Progress> {
        std::mem::take(&mut *self.progress.lock())
    }
}

struct JobServices {
    session: Arc<SessionServices>,
    token: Token,
}

#[async_trait::async_trait]
impl Services for JobServices {
    async fn get(&self, handler: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.session.stores.get_key(handler, key).await
    }

    async fn change(&self, handler: &str, key: &str, change: KeyChange, quota: u64) -> Result<KeyChanged> {
        let SessionServices { stores, lease, .. } = &*self.session;
        let write = || stores.change_key(handler, key, &change, quota, lease.last_renewal().expires_at);
        if let Some(changed) = write().await? {
            return Ok(changed);
        }
        // The lease has run out, but if no one has taken its jobs, they are still this worker's.
        lease.renew().await?;
        write().await?.context("the clocks of the Cluster's nodes differ by more than the lease; synchronise them")
    }

    async fn keys(&self, handler: &str, cursor: u64) -> Result<(Vec<String>, u64)> {
        self.session.stores.list_keys(handler, cursor).await
    }

    async fn checkpoint(&self, uid: &str) -> Result<Option<String>> {
        self.session.lease.queue().checkpoint(uid).await
    }

    async fn save_checkpoint(&self, handler: &str, uid: &str, state: String, quota: u64) -> Result<Option<NoRoom>> {
        self.session.lease.save_checkpoint(self.token, handler, uid, state, quota).await
    }

    fn report(&self, uid: &str, progress: Progress) {
        self.session.progress.lock().insert(uid.to_owned(), progress);
    }
}
