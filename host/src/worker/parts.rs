//! What the loops of one worker share.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{Notify, watch};

use super::dispatcher::Dispatcher;
use super::loader::Loader;
use super::options::{Options, Shutdown};
use super::telemetry::Monitor;
use crate::store::Registry;

pub struct Worker {
    pub options: Options,
    pub shutdown: Shutdown,
    pub monitor: Monitor,
    pub dispatcher: Arc<Dispatcher>,
    pub loader: Arc<Loader>,
    /// For the key-value calls of jobs, on a connection of their own.
    pub stores: Registry,
    pub freshness: Freshness,
}

/// Lets other loops ask for a look at the registry, and see when the last good one began.
#[derive(Default)]
pub struct Freshness {
    pub wanted: Notify,
    pub looked_at: watch::Sender<Option<Instant>>,
}

impl Freshness {
    pub async fn catch_up(&self) {
        let asked_at = Some(Instant::now());
        self.wanted.notify_one();
        let _ = self.looked_at.subscribe().wait_for(|looked_at| *looked_at >= asked_at).await;
    }
}
