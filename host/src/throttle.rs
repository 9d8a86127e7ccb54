//! Keeps a flood of log lines to a trickle.

use std::time::{Duration, Instant};

pub struct Throttle {
    per_second: u32,
    second_began: Instant,
    passed: u32,
    dropped: u64,
}

impl Throttle {
    pub fn new(per_second: u32) -> Self {
        Self { per_second, second_began: Instant::now(), passed: 0, dropped: 0 }
    }

    pub fn allows(&mut self) -> bool {
        if self.second_began.elapsed() >= Duration::from_secs(1) {
            (self.second_began, self.passed) = (Instant::now(), 0);
        }
        let allowed = self.passed < self.per_second;
        self.passed += u32::from(allowed);
        self.dropped += u64::from(!allowed);
        allowed
    }

    /// How many were not allowed since this was last asked, if any.
    pub fn take_dropped(&mut self) -> Option<u64> {
        Some(std::mem::take(&mut self.dropped)).filter(|dropped| *dropped > 0)
    }
}
