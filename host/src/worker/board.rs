//! Admitted jobs wait here, in one line a handler, until a runner starts them. The lines take turns.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::Options;
use super::admit::QUARANTINE_PLACES;
use super::catalog::{Catalog, Handler};
use super::job::Job;
use super::pace::{Average, Load, Pace, SLOW, Seat};
use super::release::Release;
use super::report::Run;
use crate::job::Settlement;
use crate::sandbox::{Program, Turns};

/// Of all the entries that a worker has reserved.
const MAX_ENTRY_BYTES_IN_HAND: usize = 256 << 20;

#[derive(Default)]
pub struct Wakers {
    /// A job may be able to start.
    pub runners: Notify,
    /// There is something to settle, or room to reserve.
    pub feeds: Notify,
}

impl Wakers {
    pub fn wake_all(&self) {
        self.runners.notify_one();
        self.feeds.notify_waiters();
    }
}

pub struct Board {
    pub pace: Pace,
    pub wakers: Arc<Wakers>,
    pub quarantine: Arc<Semaphore>,
    load: Load,
    entry_bytes: AtomicUsize,
    /// Feeds are woken once no more than this many jobs wait.
    low_water: AtomicUsize,
    lines: Mutex<Lines>,
}

struct Lines {
    /// None is empty.
    lines: VecDeque<VecDeque<Job>>,
    catalog: Arc<Catalog>,
    starts_left: u64,
}

impl Board {
    pub fn new(cores: usize, options: &Options) -> Self {
        let starts_left = options.max_jobs.unwrap_or(u64::MAX);
        Self {
            pace: Pace { cores, concurrency: options.concurrency, round_trip: Average::new(Duration::ZERO) },
            wakers: Arc::default(),
            quarantine: Arc::new(Semaphore::new(QUARANTINE_PLACES as usize)),
            load: Load::new(),
            entry_bytes: 0.into(),
            low_water: 0.into(),
            lines: Mutex::new(Lines { lines: VecDeque::new(), catalog: Arc::default(), starts_left }),
        }
    }

    pub fn new_seat(&self) -> Arc<Seat> {
        let wakers = self.wakers.clone();
        Arc::new(Seat { load: Load::new(), turns: Turns::new(self.pace.cores, move || wakers.wake_all()) })
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.lines.lock().catalog.clone()
    }

    pub fn running(&self) -> usize {
        self.load.running.load(Relaxed)
    }

    pub fn waiting(&self) -> usize {
        self.load.waiting.load(Relaxed)
    }

    /// Whether it will start no more jobs.
    pub fn is_closed(&self) -> bool {
        self.lines.lock().starts_left == 0
    }

    pub fn close(&self) {
        self.lines.lock().starts_left = 0;
        self.wakers.wake_all();
    }

    /// Once this returns, no job starts under the old catalog.
    pub fn set_catalog(&self, catalog: Arc<Catalog>) {
        let mut lines = self.lines.lock();
        lines.catalog = catalog;
        self.follow_catalog(&mut lines);
        drop(lines);
        self.wakers.wake_all();
    }

    /// Moves waiting jobs to the current version of their handler, or puts them back if it is not the same.
    fn follow_catalog(&self, Lines { lines, catalog, .. }: &mut Lines) {
        lines.retain_mut(|line| {
            for job in std::mem::take(line) {
                let is_same = |new: &&Arc<Handler>| {
                    Arc::ptr_eq(&new.seat, &job.handler.seat) && new.limits() == job.handler.limits()
                };
                let handler = catalog.route(&job.entry.class).filter(is_same);
                match handler.zip(handler.and_then(|handler| handler.choose(&job.entry, self.pace.patience()))) {
                    Some((handler, release)) => {
                        line.push_back(Job { handler: handler.clone(), release: release.clone(), ..job })
                    }
                    None => self.put_back(job),
                }
            }
            !line.is_empty()
        });
    }

    /// Adds jobs that were admitted under `catalog`.
    pub fn add(&self, jobs: Vec<Job>, catalog: &Arc<Catalog>) {
        if jobs.is_empty() {
            return;
        }
        let mut lines = self.lines.lock();
        self.load.waiting.fetch_add(jobs.len(), Relaxed);
        self.entry_bytes.fetch_add(jobs.iter().map(|job| job.entry.text().len()).sum(), Relaxed);
        for job in jobs {
            job.handler.seat.load.waiting.fetch_add(1, Relaxed);
            match lines.lines.iter_mut().rfind(|line| Arc::ptr_eq(&line[0].handler.seat, &job.handler.seat)) {
                Some(line) => line.push_back(job),
                None => lines.lines.push_back(VecDeque::from([job])),
            }
        }
        if !Arc::ptr_eq(catalog, &lines.catalog) {
            self.follow_catalog(&mut lines);
        }
        drop(lines);
        self.wakers.runners.notify_one();
    }

    fn put_back(&self, job: Job) {
        self.load.waiting.fetch_sub(1, Relaxed);
        job.handler.seat.load.waiting.fetch_sub(1, Relaxed);
        self.entry_bytes.fetch_sub(job.entry.text().len(), Relaxed);
        job.put_back();
    }

    /// Puts back each line whose first job is overdue, so that its order is kept, and calls `prepare` for the others.
    pub fn tidy(&self, prepare: impl Fn(&Arc<Release>)) {
        let (mut lines, now) = (self.lines.lock(), Instant::now());
        let closed = lines.starts_left == 0;
        lines.lines.retain_mut(|line| {
            let first = &line[0];
            if !closed && first.start_by >= now && !first.tenure.ended.is_cancelled() {
                first.handler.canary.iter().for_each(|canary| prepare(&canary.release));
                first.handler.stable().into_iter().for_each(&prepare);
                return true;
            }
            if first.release.program(now).is_some() {
                first.handler.seat.load.fell_behind();
            }
            line.drain(..).for_each(|job| self.put_back(job));
            false
        });
        if !lines.lines.is_empty() {
            self.wakers.runners.notify_one();
        }
    }

    pub fn start_next(&self, now: Instant) -> Option<(Job, Arc<Program>)> {
        let mut guard = self.lines.lock();
        let Lines { lines, catalog, starts_left } = &mut *guard;
        if *starts_left == 0 || self.running() >= self.pace.concurrency {
            return None;
        }
        let slots = self.pace.slots_per_handler(catalog.len());
        for _ in 0..lines.len() {
            let mut line = lines.pop_front()?;
            let (first, seat) = (&line[0], &line[0].handler.seat);
            let may_start =
                first.start_by >= now && seat.load.running.load(Relaxed) < slots && self.pace.free_cores(seat) > 0;
            let program = may_start.then(|| first.release.program(now)).flatten();
            let started = program.and_then(|program| Some((line.pop_front()?, program)));
            if !line.is_empty() {
                lines.push_back(line);
            }
            let Some((job, _)) = &started else { continue };
            *starts_left -= 1;
            for load in [&self.load, &job.handler.seat.load] {
                load.waiting.fetch_sub(1, Relaxed);
                load.running.fetch_add(1, Relaxed);
            }
            return started;
        }
        None
    }

    pub fn finish(&self, job: Job, settlement: Settlement, run: Run) {
        let usage = &run.usage;
        // Slow jobs are reserved through their handler's own load. Here they count only as jobs to look at.
        self.load.record(usage.cpu.min(SLOW), usage.wall);
        job.handler.seat.load.record(usage.cpu, usage.wall);
        job.handler.seat.load.running.fetch_sub(1, Relaxed);
        self.load.running.fetch_sub(1, Relaxed);
        self.entry_bytes.fetch_sub(job.entry.text().len(), Relaxed);
        job.settle(settlement, Some(run));
        if self.is_low() {
            self.wakers.feeds.notify_waiters();
        }
    }

    pub fn is_low(&self) -> bool {
        self.waiting() <= self.low_water.load(Relaxed)
    }

    /// How many more jobs to reserve. It is none until half of those in hand have started.
    pub fn room(&self, catalog: &Catalog) -> usize {
        let mut window = self.pace.window(&self.load, self.pace.cores, self.pace.concurrency);
        if let Some(handler) = catalog.only() {
            window = window.min(self.window_of(handler, 1));
        }
        self.low_water.store(window / 2, Relaxed);
        if !self.is_low() || self.entry_bytes.load(Relaxed) > MAX_ENTRY_BYTES_IN_HAND {
            return 0;
        }
        let starts_left = self.lines.lock().starts_left.try_into().unwrap_or(usize::MAX);
        window.min(starts_left).saturating_sub(self.waiting())
    }

    /// How many more of one handler's jobs could start soon.
    pub fn room_for(&self, handler: &Handler, catalog: &Catalog) -> usize {
        self.window_of(handler, catalog.len()).saturating_sub(handler.seat.load.waiting.load(Relaxed))
    }

    fn window_of(&self, handler: &Handler, handlers: usize) -> usize {
        if self.is_stalled(handler) {
            return 0;
        }
        self.pace.window(&handler.seat.load, self.pace.free_cores(&handler.seat), self.pace.slots_per_handler(handlers))
    }

    fn is_stalled(&self, handler: &Handler) -> bool {
        handler.release.as_ref().is_ok_and(|release| release.is_stalled(self.pace.patience()))
    }

    pub fn is_slow(&self, handler: &Handler, catalog: &Catalog) -> bool {
        self.pace.is_slow(&handler.seat, self.pace.slots_per_handler(catalog.len())) || self.is_stalled(handler)
    }
}
