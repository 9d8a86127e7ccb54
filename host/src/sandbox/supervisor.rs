//! Drives a guest a slice at a time, under its wall and CPU limits.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::allotment::Allotment;
use super::machine::bytes_faulted_in;
use super::meter::Meter;
use crate::config::Period;
use crate::job::{Policy, Usage};
use crate::share::{HandlerId, Turn, Turns};

pub struct Supervisor<'a> {
    pub meter: &'a Meter,
    pub allotment: &'a dyn Allotment,
    /// Each slice but the first takes one of these. The first is run by whoever started the task, in a turn of theirs.
    pub cores: &'a Turns,
    pub handler: HandlerId,
    pub policy: &'a Policy,
    /// Measuring takes system calls, which jobs that end in their first slice are spared.
    pub measures_first_slice: bool,
}

impl<'a> Supervisor<'a> {
    /// Runs `guest` to its end, or says which limit it passed. Time spent waiting for a core or
    /// for memory is the worker's doing, and does not count against the job.
    pub async fn run<T>(
        &self,
        mut guest: Pin<&mut impl Future<Output = T>>,
        usage: &mut Usage,
        is_over_quota: impl Fn() -> bool,
    ) -> Result<T, String> {
        let Self { meter, policy, allotment, .. } = *self;
        let _ticking = meter.ticker.keep_going();
        let mut turn =
            if meter.try_to_cover_mapped() { None } else { Some(Box::pin(self.get_core_and_memory()).await) };
        let (started, mut excused, mut was_computing) = (Instant::now(), Duration::ZERO, false);
        let out_of_time = || format!("ran longer than its timeout of {}", Period(policy.timeout));
        loop {
            let cpu_before = usage.has_paused.then(thread_cpu);
            let faults_before = (usage.has_paused || self.measures_first_slice).then(bytes_faulted_in).flatten();
            meter.slice_began.store(meter.ticker.ticks(), Relaxed);
            let polled = poll_fn(|cx| Poll::Ready(guest.as_mut().poll(cx))).await;
            usage.wall = started.elapsed();
            usage.cpu += cpu_before.map_or(usage.wall, |before| thread_cpu().saturating_sub(before));
            meter.note_touched(faults_before.and_then(|before| bytes_faulted_in()?.checked_sub(before)));
            drop(turn.take());
            if let Poll::Ready(output) = polled {
                return Ok(output);
            }
            usage.has_paused = true;
            if is_over_quota() {
                return Err("passed a quota".to_owned());
            }
            if let Some(limit) = policy.cpu.filter(|limit| usage.cpu >= *limit) {
                return Err(format!("used more than its {} of CPU time", Period(limit)));
            }
            let time_left = policy.timeout.saturating_sub(usage.wall.saturating_sub(excused));
            if time_left.is_zero() {
                return Err(out_of_time());
            }

            meter.granted.fetch_min(meter.resident(), Relaxed);
            allotment.shrink(meter.resident());
            let is_computing = meter.is_preempted.swap(false, Relaxed);
            if std::mem::replace(&mut was_computing, is_computing) != is_computing {
                allotment.set_computing(is_computing);
            }
            if !is_computing && !meter.wants_memory.swap(false, Relaxed) {
                woken(tokio::time::sleep(time_left)).await;
            }
            let ready_at = Instant::now();
            if (ready_at - started).saturating_sub(excused) >= policy.timeout {
                usage.wall = ready_at - started;
                return Err(out_of_time());
            }
            if is_computing {
                // The guest's own yield is rescheduled at once, ahead of I/O and of newly started jobs.
                tokio::task::yield_now().await;
            }
            turn = Some(Box::pin(self.get_core_and_memory()).await);
            excused += ready_at.elapsed();
        }
    }

    /// It never keeps a core while it waits for memory.
    async fn get_core_and_memory(&self) -> Turn<'a> {
        loop {
            let turn = self.cores.take(self.handler).await;
            // A thread that asks always has a core free, so the turn is held while its other tasks get in line.
            behind_other_tasks().await;
            if self.meter.try_to_cover_mapped() {
                return turn;
            }
            drop(turn);
            let mapped = self.meter.mapped.load(Relaxed);
            self.allotment.wait_for(mapped).await;
            self.meter.granted.store(mapped, Relaxed);
        }
    }
}

/// Returns when the task is next woken, by the guest's wait or by `alarm`.
async fn woken(alarm: impl Future<Output = ()>) {
    let (mut alarm, mut first) = (pin!(alarm), true);
    poll_fn(|cx| if std::mem::take(&mut first) { alarm.as_mut().poll(cx) } else { Poll::Ready(()) }).await;
}

/// Unlike `yield_now`, it does not also wait for the next look at timers and sockets.
async fn behind_other_tasks() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

fn thread_cpu() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
