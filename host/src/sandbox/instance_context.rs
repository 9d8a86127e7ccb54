//! What one instance shares with its streams and requests.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::diagnosis::StoreTrouble;
use super::output_log::OutputLog;
use super::quota_meter::QuotaMeter;
use super::resources::HandlerResources;
use crate::config::{EffectiveConfig, Refusal};

pub struct InstanceContext {
    pub resources: Arc<HandlerResources>,
    pub output: OutputLog,
    pub quotas: QuotaMeter,
    /// The addresses that look-ups have returned, each with its name.
    pub resolved: Mutex<VecDeque<(IpAddr, String)>>,
    pub open_requests: OpenRequests,
}

impl InstanceContext {
    pub fn new(resources: &Arc<HandlerResources>) -> Self {
        let (output, quotas) = (OutputLog::new(resources.clone()), QuotaMeter::new(resources.guard.config.quotas));
        let (resolved, open_requests) = Default::default();
        Self { resources: resources.clone(), output, quotas, resolved, open_requests }
    }

    pub fn config(&self) -> &EffectiveConfig {
        &self.resources.guard.config
    }

    pub fn refuse(&self, refusal: &Refusal) {
        self.output.log(tracing::Level::WARN, &refusal.0);
    }

    /// Makes a call to the services that sends `bytes`. If they fail, the job is stopped, to start again.
    pub async fn call_store<T>(&self, bytes: usize, call: impl Future<Output = Result<T>>) -> wasmtime::Result<T> {
        self.quotas.store_call(bytes)?;
        let _turn = self.resources.store_calls.take(self.resources.handler).await;
        Ok(call.await.map_err(StoreTrouble)?)
    }
}

/// Each request has a connection, and so one of the worker's file descriptors, until its response is read or dropped.
#[derive(Default)]
pub struct OpenRequests(OnceLock<Arc<Semaphore>>);

impl OpenRequests {
    const MOST: usize = 16;

    pub async fn acquire(&self) -> Option<OwnedSemaphorePermit> {
        self.0.get_or_init(|| Arc::new(Semaphore::new(Self::MOST))).clone().acquire_owned().await.ok()
    }
}
