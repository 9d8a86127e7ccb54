//! Drives a guest a slice at a time, under its wall and CPU limits.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::Semaphore;
use wasmtime::UpdateDeadline;

use super::ticker::Ticker;
use crate::config::Period;
use crate::job::{Policy, Usage};

/// A slice lasts between one tick and two.
pub const SLICE_TICKS: u64 = 2;

/// How one handler's computing jobs share the cores. No more of them queue for the executor than there
/// are cores, so a thousand loops in one handler delay another's job no more than one loop a core would.
pub struct Turns {
    cores: Semaphore,
    /// When each computing job began to compute, oldest first.
    computing: Mutex<Vec<Instant>>,
    on_core_freed: Box<dyn Fn() + Send + Sync>,
}

impl Turns {
    pub fn new(cores: usize, on_core_freed: impl Fn() + Send + Sync + 'static) -> Self {
        Self { cores: Semaphore::new(cores), computing: Mutex::default(), on_core_freed: Box::new(on_core_freed) }
    }

    /// How many jobs have used up a slice and not waited for anything since, and when the last one did.
    pub fn computing(&self) -> (usize, Option<Instant>) {
        let computing = self.computing.lock();
        (computing.len(), computing.last().copied())
    }
}

struct Computing<'a>(&'a Turns, Instant);

impl<'a> Computing<'a> {
    fn new(turns: &'a Turns, since: Instant) -> Self {
        turns.computing.lock().push(since);
        Self(turns, since)
    }
}

impl Drop for Computing<'_> {
    fn drop(&mut self) {
        let mut computing = self.0.computing.lock();
        if let Some(index) = computing.iter().rposition(|&since| since == self.1) {
            computing.remove(index);
        }
        drop(computing);
        (self.0.on_core_freed)();
    }
}

/// Tells the supervisor why a guest has paused.
pub struct Meter {
    ticker: Arc<Ticker>,
    slice_began: AtomicU64,
    preempted: AtomicBool,
    pub waits_for_memory: AtomicBool,
}

impl Meter {
    pub fn new(ticker: Arc<Ticker>) -> Self {
        Self { ticker, slice_began: 0.into(), preempted: false.into(), waits_for_memory: false.into() }
    }

    /// A guest that has just woken from a wait finds its deadline long past, and goes on.
    pub fn on_epoch(&self) -> UpdateDeadline {
        if self.ticker.ticks() < self.slice_began.load(Relaxed) + SLICE_TICKS {
            return UpdateDeadline::Continue(1);
        }
        self.preempted.store(true, Relaxed);
        UpdateDeadline::Yield(SLICE_TICKS)
    }
}

/// Runs `guest` to its end, or says which limit it passed. Time spent waiting for a core or
/// for memory is the worker's doing, and does not count against the job.
pub async fn supervise<T>(
    mut guest: Pin<&mut impl Future<Output = T>>,
    meter: &Meter,
    turns: &Turns,
    policy: &Policy,
    usage: &mut Usage,
    is_over_quota: impl Fn() -> bool,
) -> Result<T, String> {
    let _ticking = meter.ticker.keep_going();
    let started = Instant::now();
    let mut excused = Duration::ZERO;
    let (mut computing, mut turn) = (None, None);
    loop {
        // Reading a thread's CPU clock is a system call, which a job that ends in its first slice is spared.
        let cpu_before = (!usage.cpu.is_zero()).then(thread_cpu);
        meter.slice_began.store(meter.ticker.ticks(), Relaxed);
        let polled = poll_fn(|cx| Poll::Ready(guest.as_mut().poll(cx))).await;
        let paused_at = Instant::now();
        usage.wall = paused_at - started;
        usage.cpu += cpu_before.map_or(usage.wall, |before| thread_cpu().saturating_sub(before));
        drop(turn.take());
        if let Poll::Ready(output) = polled {
            return Ok(output);
        }
        if is_over_quota() {
            return Err("passed a quota".to_owned());
        }
        if let Some(limit) = policy.cpu.filter(|limit| usage.cpu >= *limit) {
            return Err(format!("used more than its {} of CPU time", Period(limit)));
        }
        let time_left = policy.timeout.saturating_sub(usage.wall.saturating_sub(excused));
        if time_left.is_zero() {
            return Err(format!("ran longer than its timeout of {}", Period(policy.timeout)));
        }
        if meter.preempted.swap(false, Relaxed) {
            computing.get_or_insert_with(|| Computing::new(turns, paused_at));
            turn = Some(turns.cores.acquire().await);
            // The guest's own yield is rescheduled at once, ahead of I/O and of newly started jobs.
            tokio::task::yield_now().await;
            excused += paused_at.elapsed();
        } else if meter.waits_for_memory.load(Relaxed) {
            computing = None;
            woken(std::future::pending()).await;
            excused += paused_at.elapsed();
        } else {
            computing = None;
            woken(tokio::time::sleep(time_left)).await;
        }
    }
}

/// Returns when the task is next woken, by the guest's wait or by `alarm`.
async fn woken(alarm: impl Future<Output = ()>) {
    let (mut alarm, mut first) = (pin!(alarm), true);
    poll_fn(|cx| if std::mem::take(&mut first) { alarm.as_mut().poll(cx) } else { Poll::Ready(()) }).await;
}

fn thread_cpu() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
