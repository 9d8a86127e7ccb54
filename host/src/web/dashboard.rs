//! What the dashboard's pages share.

use anyhow::Result;

use super::notices::Notices;
use crate::store::registry::Snapshot;
use crate::store::{Queue, Registry};

pub struct Dashboard {
    pub(super) registry: Registry,
    /// Those that it was started with.
    queues: Vec<Queue>,
    snapshot: tokio::sync::Mutex<Snapshot>,
    pub(super) notices: Notices,
}

impl Dashboard {
    pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7380";

    pub fn new(registry: Registry, queues: Vec<Queue>) -> Self {
        let registry = registry.dedicated();
        let queues = queues.iter().map(|queue| queue.with_connection(registry.redis().clone())).collect();
        Self { registry, queues, snapshot: Default::default(), notices: Notices::default() }
    }

    pub(super) async fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = self.snapshot.lock().await;
        self.registry.catch_up(&mut snapshot).await?;
        Ok(snapshot.clone())
    }

    /// Its own queues, and those of every live worker.
    pub(super) async fn prefixes(&self) -> Result<Vec<String>> {
        let mut prefixes: Vec<_> = self.queues.iter().map(|queue| queue.prefix().to_owned()).collect();
        let mut others: Vec<_> = self.registry.workers().await?.into_iter().flat_map(|worker| worker.queues).collect();
        others.sort();
        others.dedup();
        others.retain(|other| !prefixes.contains(other));
        prefixes.extend(others);
        Ok(prefixes)
    }

    pub(super) async fn queue(&self, prefix: &str) -> Result<Queue> {
        match self.queues.iter().find(|queue| queue.prefix() == prefix) {
            Some(queue) => Ok(queue.clone()),
            None => Queue::open(self.registry.redis(), prefix).await,
        }
    }
}
