//! A script's monotonic clock. Wasmtime's starts anew in each instance, and so would run back past the top level's readings.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub struct SinceBoot;

impl wasmtime_wasi::HostMonotonicClock for SinceBoot {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        let now: Duration = clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default();
        now.as_nanos() as u64
    }
}
