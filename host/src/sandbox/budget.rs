//! The memory that all of a worker's jobs share.
//!
//! Growth waits when the budget is short. If every job waited, none would ever finish, so room for
//! the largest job is set aside, and the job that has waited longest gets it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// Jobs up to this size get a quarter of the shared room to themselves, so large ones cannot stall them.
const SMALL_JOB_BYTES: u64 = 8 << 20;
const UNKNOWN_MACHINE_BYTES: u64 = 2 << 30;

/// The memory that this process may use: its cgroup's limit, or else the machine's.
pub fn machine_memory() -> u64 {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
    let Ok(mut system) = System::new() else { return UNKNOWN_MACHINE_BYTES };
    system.refresh_memory();
    let pid = sysinfo::Pid::from_u32(std::process::id());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let limits = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    limits.map_or(system.total_memory(), |limits| limits.total_memory)
}

pub struct Budget {
    pub total: u64,
    used: AtomicU64,
    set_aside: AtomicU64,
    reserve: Arc<Semaphore>,
    waiters: AtomicUsize,
    freed: Notify,
}

/// One instance's part of the budget.
pub struct Charge {
    budget: Arc<Budget>,
    shared: u64,
    reserve: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub fn new(total: u64) -> Self {
        let (used, set_aside, waiters) = Default::default();
        Self { total, used, set_aside, reserve: Arc::new(Semaphore::new(1)), waiters, freed: Notify::new() }
    }

    /// Sets aside enough for a job with this limit to finish.
    pub fn expect_job(&self, limit: u64) {
        if self.set_aside.load(SeqCst) < limit {
            self.set_aside.fetch_max(limit, SeqCst);
        }
    }

    pub fn is_short(&self) -> bool {
        self.waiters.load(SeqCst) > 0
    }
}

impl Charge {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { budget, shared: 0, reserve: None }
    }

    pub fn uses_reserve(&self) -> bool {
        self.reserve.is_some()
    }

    pub fn try_add(&mut self, bytes: u64) -> bool {
        if self.uses_reserve() {
            return true;
        }
        let room = self.budget.total.saturating_sub(self.budget.set_aside.load(SeqCst));
        let room = if self.shared + bytes <= SMALL_JOB_BYTES { room } else { room / 4 * 3 };
        let add = |used: u64| Some(used + bytes).filter(|&sum| sum <= room);
        let added = self.budget.used.fetch_update(SeqCst, SeqCst, add).is_ok();
        self.shared += if added { bytes } else { 0 };
        added
    }

    pub async fn add(&mut self, bytes: u64) {
        let budget = self.budget.clone();
        budget.waiters.fetch_add(1, SeqCst);
        let _waiting = Waiting(&budget);
        let mut reserve = std::pin::pin!(budget.reserve.clone().acquire_owned());
        loop {
            let freed = budget.freed.notified();
            if self.try_add(bytes) {
                return;
            }
            tokio::select! {
                permit = &mut reserve => self.reserve = permit.ok(),
                () = freed => {}
            }
        }
    }
}

struct Waiting<'a>(&'a Budget);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, SeqCst);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.shared, SeqCst);
        if self.budget.is_short() {
            self.budget.freed.notify_waiters();
        }
    }
}
