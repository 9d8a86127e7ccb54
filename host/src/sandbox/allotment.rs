//! One task's part of the worker, where a task is a job, a compile, or a script's top level.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::share::HandlerId;

/// Amounts of memory are the task's total.
pub trait Allotment: Send + Sync {
    /// What the task has from its start.
    fn first_memory(&self) -> u64;
    fn try_grow(&self, bytes: u64) -> bool;
    /// `None` if the task has the memory at once, and otherwise what to wait for.
    fn grow(&self, bytes: u64) -> Option<oneshot::Receiver<()>>;
    /// For a task that has left its core, and until it is back can touch no more than `resident`.
    fn shrink(&self, resident: u64);
    /// A computing task has used up a slice, and not waited for anything since.
    fn set_computing(&self, is_computing: bool);
}

impl dyn Allotment + '_ {
    pub async fn wait_for(&self, bytes: u64) {
        if let Some(granted) = self.grow(bytes) {
            let _ = granted.await;
        }
    }
}

/// The handler whose share a load comes out of.
#[derive(Clone)]
pub struct Payer {
    pub handler: HandlerId,
    /// Starts a task, which ends when its allotment is dropped.
    pub allot: Arc<dyn Fn() -> Arc<dyn Allotment> + Send + Sync>,
}

impl Default for Payer {
    fn default() -> Self {
        Self { handler: HandlerId::unused(), allot: Arc::new(|| Arc::new(Unshared)) }
    }
}

/// For a process that runs one thing at a time.
pub struct Unshared;

impl Allotment for Unshared {
    fn first_memory(&self) -> u64 {
        u64::MAX
    }

    fn try_grow(&self, _: u64) -> bool {
        true
    }

    fn grow(&self, _: u64) -> Option<oneshot::Receiver<()>> {
        None
    }

    fn shrink(&self, _: u64) {}

    fn set_computing(&self, _: bool) {}
}
