//! The one rule by which handlers share whatever is scarce on a worker.
//!
//! `pool` is the rule, with no clock or lock. `turns` applies it to things that tasks wait for.

mod pool;
mod turns;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use pool::{Holding, Pool, Want};
pub use turns::{Turn, Turns};

/// A handler, through all its versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HandlerId(pub u64);

impl HandlerId {
    pub fn unused() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}
