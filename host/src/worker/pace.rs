//! How many jobs can start soon, judged by what jobs have been costing.
//!
//! Tiny jobs are reserved by the hundred, so that a call to Redis is shared among them. Slow ones are
//! reserved only for a free core, so that a burst of them spreads over the fleet.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::sandbox::Turns;

/// A worker keeps this much work in hand, and as much again as passes in two calls to Redis.
const WORK_IN_HAND: Duration = Duration::from_millis(4);
const MAX_IN_HAND: usize = 2000;
/// From this cost up, putting a job in a lane is cheap beside running it.
pub const SLOW: Duration = Duration::from_millis(5);
/// How long a handler's computing jobs may keep its other jobs from starting. It doubles with each
/// job beyond the cores, so endless loops do not block quick jobs, and long jobs do not pile up.
const PATIENCE_WITH_LOOPS: Duration = Duration::from_millis(500);

/// A moving average. Threads may overwrite each other's samples, which does no harm.
pub struct Average(AtomicU64);

impl Average {
    pub fn new(first_guess: Duration) -> Self {
        Self(AtomicU64::new(nanos(first_guess)))
    }

    pub fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }

    pub fn add(&self, sample: Duration) {
        let old = self.0.load(Relaxed);
        self.0.store(old - old / 8 + nanos(sample) / 8, Relaxed);
    }

    fn raise_to(&self, floor: Duration) {
        self.0.fetch_max(nanos(floor), Relaxed);
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The jobs of one handler, or of the whole worker.
pub struct Load {
    pub waiting: AtomicUsize,
    pub running: AtomicUsize,
    cpu: Average,
    wall: Average,
}

impl Load {
    pub fn new() -> Self {
        Self { waiting: 0.into(), running: 0.into(), cpu: Average::new(SLOW / 2), wall: Average::new(SLOW * 4) }
    }

    pub fn record(&self, cpu: Duration, wall: Duration) {
        self.cpu.add(cpu);
        self.wall.add(wall);
    }

    /// Jobs waited too long to start, so the averages were too hopeful.
    pub fn fell_behind(&self) {
        self.cpu.raise_to(SLOW * 2);
        self.wall.raise_to(SLOW * 4);
    }
}

/// A handler's share of the worker.
pub struct Seat {
    pub load: Load,
    pub turns: Turns,
}

pub struct Pace {
    pub cores: usize,
    pub concurrency: usize,
    pub round_trip: Average,
}

impl Pace {
    fn horizon(&self) -> Duration {
        WORK_IN_HAND + 2 * self.round_trip.get()
    }

    /// How long a reserved job may wait here before it goes back for another worker.
    pub fn patience(&self) -> Duration {
        Duration::from_millis(50) + 4 * self.horizon()
    }

    /// How many jobs may be waiting, given what is free now and what frees up within the horizon.
    pub fn window(&self, load: &Load, free_cores: usize, slots: usize) -> usize {
        let horizon = self.horizon().as_secs_f64();
        let turnover =
            |places: usize, each: &Average| (places as f64 * horizon / each.get().as_secs_f64().max(1e-7)) as usize;
        let by_cpu = free_cores + turnover(self.cores.min(slots), &load.cpu);
        let by_slots = slots.saturating_sub(load.running.load(Relaxed)) + turnover(slots, &load.wall);
        by_cpu.min(by_slots).min(MAX_IN_HAND)
    }

    /// With other handlers about, one may not take the last few slots.
    pub fn slots_per_handler(&self, handlers: usize) -> usize {
        self.concurrency - if handlers > 1 { (self.concurrency / 8).min(16) } else { 0 }
    }

    pub fn free_cores(&self, seat: &Seat) -> usize {
        match seat.turns.computing() {
            (computing, Some(latest)) if computing >= self.cores => {
                let doublings = (computing - self.cores).min(16);
                usize::from(latest.elapsed() > PATIENCE_WITH_LOOPS * (1 << doublings))
            }
            (computing, _) => self.cores - computing,
        }
    }

    /// Whether the handler's surplus jobs are better off in a lane than in the way of others.
    pub fn is_slow(&self, seat: &Seat, slots: usize) -> bool {
        let out_of_slots = seat.load.running.load(Relaxed) >= slots && seat.load.wall.get() >= SLOW;
        seat.load.cpu.get() >= SLOW || (out_of_slots && slots < self.concurrency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(cpu: Duration, wall: Duration, running: usize, free_cores: usize) -> usize {
        let load = Load { running: running.into(), cpu: Average::new(cpu), wall: Average::new(wall), ..Load::new() };
        Pace { cores: 2, concurrency: 1000, round_trip: Average::new(Duration::ZERO) }.window(&load, free_cores, 1000)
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
