//! Holds the sum of an instance's memories and tables to its limit, and to the worker's budget.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wasmtime::{ResourceLimiterAsync, Result};

use super::diagnosis::Breach;
use super::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES};
use super::meter::Meter;
use crate::config::Size;
use crate::job::Kind;

pub struct Limiter {
    pub limit: u64,
    /// The most that the worker can give any one job.
    pub largest_share: u64,
    pub meter: Arc<Meter>,
}

impl Limiter {
    /// Going over the limit traps. A plain refusal would surface as whatever the guest makes of it.
    async fn grow(&mut self, bytes: usize) -> Result<bool> {
        let (meter, bytes) = (&self.meter, bytes as u64);
        let wanted = meter.mapped.load(Relaxed).saturating_add(bytes);
        if wanted > self.limit {
            return Err(Breach(Kind::Memory, format!("needs more than its {} of memory", Size(self.limit))).into());
        }
        if wanted > self.largest_share {
            let most = bytesize::ByteSize(self.largest_share);
            return Err(Breach(
                Kind::Memory,
                format!("needs more than the {most} that --memory-budget can give one job"),
            )
            .into());
        }
        meter.mapped.store(wanted, Relaxed);
        if !meter.try_to_cover_mapped() {
            // The supervisor gets the memory before it polls again.
            meter.wants_memory.store(true, Relaxed);
            futures_util::pending!();
        }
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
