//! How many jobs can start soon, judged by what jobs have been costing.
//!
//! Tiny jobs are reserved by the hundred, so that a call to Redis is shared among them. Slow ones are
//! reserved only for a free core, so that a burst of them spreads over the fleet.

use std::time::Duration;

/// A worker keeps this much work in hand, and as much again as passes in two calls to Redis.
const WORK_IN_HAND: Duration = Duration::from_millis(4);
const MAX_IN_HAND: usize = 2000;
const LONG_JOB: Duration = Duration::from_millis(5);
/// Jobs that end less often than this can be moved to a lane many times faster than they run.
const SLOW_PACE: Duration = Duration::from_micros(100);

/// Moving averages.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu: Duration,
    wall: Duration,
}

impl Default for Cost {
    fn default() -> Self {
        Self { cpu: LONG_JOB / 2, wall: LONG_JOB * 4 }
    }
}

fn blend(average: &mut Duration, sample: Duration) {
    let nanos = |duration: Duration| u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
    *average = Duration::from_nanos(nanos(*average) / 8 * 7 + nanos(sample) / 8);
}

impl Cost {
    pub fn record(&mut self, cpu: Duration, wall: Duration) {
        blend(&mut self.cpu, cpu);
        blend(&mut self.wall, wall);
    }

    /// Jobs waited too long to start, so the averages were too hopeful.
    pub fn fell_behind(&mut self) {
        (self.cpu, self.wall) = (self.cpu.max(LONG_JOB * 2), self.wall.max(LONG_JOB * 4));
    }
}

/// What the worker has for one handler's jobs, or for all.
#[derive(Clone, Copy)]
pub struct Capacity {
    pub free_cores: usize,
    pub running: usize,
    pub free_slots: usize,
    /// How many handlers share the cores.
    pub sharers: usize,
}

pub struct Prefetch {
    pub cores: usize,
    /// Of all handlers' jobs.
    pub cost: Cost,
    round_trip: Duration,
}

impl Prefetch {
    pub fn new(cores: usize) -> Self {
        Self { cores, cost: Cost::default(), round_trip: Duration::ZERO }
    }

    pub fn record_round_trip(&mut self, took: Duration) {
        blend(&mut self.round_trip, took.min(Duration::from_millis(100)));
    }

    /// Slow jobs are reserved by their own handler's cost. Here they count only as jobs to look at.
    pub fn record_job(&mut self, cpu: Duration, wall: Duration) {
        self.cost.record(cpu.min(LONG_JOB), wall);
    }

    pub fn horizon(&self) -> Duration {
        WORK_IN_HAND + 2 * self.round_trip
    }

    /// How long a reserved job may wait here before it goes back for another worker.
    pub fn patience(&self) -> Duration {
        Duration::from_millis(50) + 4 * self.horizon()
    }

    /// How many jobs may be waiting, given what is free now and what frees up within the horizon.
    pub fn window(&self, cost: Cost, Capacity { free_cores, running, free_slots, sharers }: Capacity) -> usize {
        let (horizon, slots) = (self.horizon().as_secs_f64(), running + free_slots);
        let turnover =
            |places: usize, each: Duration| (places as f64 * horizon / each.as_secs_f64().max(1e-7)) as usize;
        let by_cpu = free_cores + turnover(self.cores.min(slots), cost.cpu) / sharers;
        by_cpu.min(free_slots + turnover(slots, cost.wall)).min(MAX_IN_HAND)
    }

    /// Whether a handler's surplus jobs are better off in a lane than in the way of others.
    pub fn is_slow(&self, cost: Cost, Capacity { running, free_slots, .. }: Capacity) -> bool {
        let at_once = |places: usize| u32::try_from(places).unwrap_or(u32::MAX);
        cost.cpu >= SLOW_PACE * at_once(self.cores)
            || cost.wall >= SLOW_PACE * at_once(running + free_slots)
            || (free_slots == 0 && cost.wall >= LONG_JOB)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(cpu: Duration, wall: Duration, running: usize, free_cores: usize) -> usize {
        let capacity = Capacity { free_cores, running, free_slots: 1000 - running, sharers: 1 };
        Prefetch::new(2).window(Cost { cpu, wall }, capacity)
    }

    #[test]
    fn the_window_fits_the_kind_of_job() {
        let (tiny, second) = (Duration::from_micros(16), Duration::from_secs(1));
        assert_eq!(window(tiny, tiny, 2, 2), 502, "tiny jobs come in big batches");
        assert_eq!(window(second, second, 2, 0), 0, "computing jobs wait for a core");
        assert_eq!(window(second, second, 1, 1), 1);
        assert_eq!(window(tiny, 60 * second, 990, 2), 10, "sleeping jobs fill the free slots");
    }
}
