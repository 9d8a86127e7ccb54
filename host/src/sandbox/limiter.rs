//! Holds the sum of an instance's memories and tables to its limit, and to the worker's budget.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wasmtime::{ResourceLimiterAsync, Result};

use super::budget::Charge;
use super::diagnosis::Breach;
use super::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES};
use super::supervisor::Meter;
use crate::config::Size;
use crate::job::Kind;

pub struct Limiter {
    pub limit: u64,
    /// Memory never shrinks, so this is also the peak.
    pub used: u64,
    pub charge: Charge,
    pub meter: Arc<Meter>,
}

impl Limiter {
    /// Going over the limit traps. A plain refusal would surface as whatever the guest makes of it.
    async fn grow(&mut self, bytes: usize) -> Result<bool> {
        let bytes = bytes as u64;
        if self.used.saturating_add(bytes) > self.limit {
            return Err(Breach(Kind::Memory, format!("needs more than its {} of memory", Size(self.limit))).into());
        }
        if !self.charge.try_add(bytes) {
            self.meter.waits_for_memory.store(true, Relaxed);
            self.charge.add(bytes).await;
            self.meter.waits_for_memory.store(false, Relaxed);
        }
        self.used += bytes;
        Ok(true)
    }
}

#[async_trait::async_trait]
impl ResourceLimiterAsync for Limiter {
    async fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current)).await
    }

    async fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>())).await
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
