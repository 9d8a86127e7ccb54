//! What an instance's store and its supervisor tell each other: why it has paused, and what memory it has.
//!
//! On a core, a guest could touch all that it has mapped, so it is charged for that. While it waits, it is charged
//! only for what it has touched.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use wasmtime::UpdateDeadline;

use super::allotment::Allotment;
use super::ticker::Ticker;

/// A slice lasts between one tick and two.
pub const SLICE_TICKS: u64 = 2;

pub struct Meter {
    pub ticker: Arc<Ticker>,
    pub slice_began: AtomicU64,
    pub is_preempted: AtomicBool,
    pub wants_memory: AtomicBool,
    /// Memory never shrinks, so this is also the peak.
    pub mapped: AtomicU64,
    touched: AtomicU64,
    pub granted: AtomicU64,
    /// That of the task that is using the instance.
    pub allotment: Mutex<Option<Arc<dyn Allotment>>>,
}

impl Meter {
    pub fn new(ticker: Arc<Ticker>) -> Self {
        let (slice_began, is_preempted, wants_memory, mapped, touched, granted, allotment) = Default::default();
        Self { ticker, slice_began, is_preempted, wants_memory, mapped, touched, granted, allotment }
    }

    pub fn assign(&self, allotment: Option<Arc<dyn Allotment>>) {
        self.granted.store(allotment.as_ref().map_or(0, |allotment| allotment.first_memory()), Relaxed);
        *self.allotment.lock() = allotment;
    }

    /// A guest that has just woken from a wait finds its deadline long past, and goes on.
    pub fn on_epoch(&self) -> UpdateDeadline {
        if self.ticker.ticks() < self.slice_began.load(Relaxed) + SLICE_TICKS {
            return UpdateDeadline::Continue(1);
        }
        self.is_preempted.store(true, Relaxed);
        UpdateDeadline::Yield(SLICE_TICKS)
    }

    /// Whether the guest is, or can at once be, charged for all that it has mapped.
    pub fn try_to_cover_mapped(&self) -> bool {
        let mapped = self.mapped.load(Relaxed);
        if mapped > self.granted.load(Relaxed) {
            if !self.allotment.lock().as_ref().is_some_and(|allotment| allotment.try_grow(mapped)) {
                return false;
            }
            self.granted.store(mapped, Relaxed);
        }
        true
    }

    /// `None` is a slice that was not measured, in which the guest may have touched everything.
    pub fn note_touched(&self, bytes: Option<u64>) {
        let touched = self.touched.load(Relaxed).saturating_add(bytes.unwrap_or(u64::MAX));
        self.touched.store(touched.min(self.mapped.load(Relaxed)), Relaxed);
    }

    pub fn resident(&self) -> u64 {
        self.touched.load(Relaxed)
    }
}
