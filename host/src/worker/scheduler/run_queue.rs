//! Admitted jobs wait here, in one line for each handler, until they start. The lines take turns.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::handler::Handler;
use super::memory::TaskId;
use super::prefetch::{Capacity, Cost, Prefetch};
use super::shares::{JobCost, Shares};
use crate::job::Usage;
use crate::share::HandlerId;

pub const QUARANTINE_PLACES: u32 = 32;
/// A line goes on starting jobs until they are expected to have used this much of a core.
const TURN: Duration = Duration::from_millis(1);
/// How long a handler's computing jobs may keep its other jobs from starting. It doubles with each
/// job beyond the cores, so endless loops do not block quick jobs, and long jobs do not pile up.
const PATIENCE_WITH_LOOPS: Duration = Duration::from_millis(500);

/// What an admitted job holds until it starts.
#[derive(Debug)]
pub struct Ticket {
    pub(super) handler: HandlerId,
    pub(super) cost: JobCost,
    /// If it has not started by then, it goes back.
    pub(super) start_by: Instant,
    pub(super) quarantine_places: u32,
}

impl Ticket {
    pub fn is_for_a_suspect(&self) -> bool {
        self.quarantine_places > 0
    }
}

pub struct Start<Job, Program> {
    pub job: Job,
    pub program: Program,
    pub task: TaskId,
    /// What it may map without asking.
    pub memory: u64,
}

/// What a handler could use of the worker just now.
#[derive(Clone, Copy)]
pub struct Room {
    /// How many more of its jobs could start soon.
    pub jobs: usize,
    /// Whether half of those in hand have started, so that fetching more is worth a call.
    pub is_low: bool,
    pub is_slow: bool,
    /// Whether it lacks more than a core.
    pub is_blocked: bool,
}

struct Line<Job> {
    jobs: VecDeque<(Ticket, Job)>,
    cost: Cost,
    last_entry_bytes: u64,
    turn_spent: Duration,
    /// The time that its turns have taken, on the clock of [`RunQueue::floor`].
    time_taken: Duration,
    /// When it last started a job, or got its first.
    moved_at: Option<Instant>,
    /// Its jobs that have used up a slice and not waited for anything since, oldest first.
    computing: Vec<(TaskId, Instant)>,
    /// A slow line is refilled apart from the others, once it is this short.
    own_low_water: Option<usize>,
}

impl<Job> Default for Line<Job> {
    fn default() -> Self {
        let (jobs, cost, last_entry_bytes, turn_spent, time_taken, moved_at, computing, own_low_water) =
            Default::default();
        Self { jobs, cost, last_entry_bytes, turn_spent, time_taken, moved_at, computing, own_low_water }
    }
}

impl<Job> Line<Job> {
    fn free_cores(&self, cores: usize, now: Instant) -> usize {
        match (self.computing.len().checked_sub(cores), self.computing.last()) {
            (Some(beyond), Some((_, latest))) => {
                usize::from(now > *latest + PATIENCE_WITH_LOOPS * (1 << beyond.min(16)))
            }
            _ => cores - self.computing.len(),
        }
    }
}

pub struct RunQueue<Job> {
    pub shares: Shares,
    pub prefetch: Prefetch,
    pub starts_left: u64,
    pub free_quarantine_places: u32,
    quarantined: HashMap<TaskId, u32>,
    lines: HashMap<HandlerId, Line<Job>>,
    /// The lines that have jobs, those whose turns have taken the least time first.
    order: VecDeque<HandlerId>,
    /// The time of the line that last started a job, below which none can save up credit.
    floor: Duration,
    waiting: usize,
    /// More jobs are fetched for the quick lines once no more than this many wait in all.
    low_water: usize,
}

impl<Job> RunQueue<Job> {
    pub fn new(shares: Shares, cores: usize, starts_left: u64) -> Self {
        let (quarantined, lines, order, floor, waiting, low_water) = Default::default();
        let (prefetch, free_quarantine_places) = (Prefetch::new(cores), QUARANTINE_PLACES);
        Self {
            shares,
            prefetch,
            starts_left,
            free_quarantine_places,
            quarantined,
            lines,
            order,
            floor,
            waiting,
            low_water,
        }
    }

    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn is_low(&self) -> bool {
        self.waiting <= self.low_water
    }

    pub fn room_for(&mut self, handler: &impl Handler, now: Instant) -> Room {
        let (id, Self { shares, prefetch, .. }) = (handler.id(), &self);
        if handler.availability().is_stalled(prefetch.patience(), now) {
            return Room { jobs: 0, is_low: false, is_slow: true, is_blocked: true };
        }
        let (waiting, running) = (shares.waiting(id) as usize, shares.running(id) as usize);
        let free_slots = shares.starts_allowed(id, now) as usize;
        let (line, prefetch) = (self.lines.entry(id).or_default(), &self.prefetch);
        let free_cores = line.free_cores(prefetch.cores, now);
        let sharers = self.order.len() + usize::from(line.jobs.is_empty());
        let capacity = Capacity { free_cores, running, free_slots, sharers };
        let entries = self.shares.entry_bytes.jobs_allowed(id, line.last_entry_bytes) as usize;
        let window = prefetch.window(line.cost, capacity).min(waiting + entries);
        let is_stuck = !line.jobs.is_empty() && line.moved_at.is_some_and(|time| now > time + 2 * prefetch.horizon());
        let is_slow = is_stuck || entries == 0 || prefetch.is_slow(line.cost, capacity);
        line.own_low_water = is_slow.then_some(window / 2);
        let is_blocked = (free_slots == 0 || entries == 0) && (window == 0 || is_stuck);
        Room { jobs: window.saturating_sub(waiting), is_low: waiting <= window / 2, is_slow, is_blocked }
    }

    /// How many jobs to fetch before it is known whose they are, or `None` while enough are in hand.
    /// While their surplus can be held, slow lines do not count, so that they hold up no one else.
    pub fn room(&mut self, can_hold: bool, now: Instant) -> Option<usize> {
        let (running, cores) = (self.shares.all_running() as usize, self.prefetch.cores);
        let capacity =
            Capacity { free_cores: cores, running, free_slots: self.shares.slots.free() as usize, sharers: 1 };
        let window = self.prefetch.window(self.prefetch.cost, capacity);
        let stuck_since = |time: Instant| now > time + 2 * self.prefetch.horizon();
        let lines = self.order.iter().map(|id| &self.lines[id]);
        let slow = lines.filter(|line| line.own_low_water.is_some() || line.moved_at.is_some_and(stuck_since));
        let in_slow_lines: usize = slow.filter(|_| can_hold).map(|line| line.jobs.len()).sum();
        self.low_water = window / 2 + in_slow_lines;
        self.is_low().then(|| window + in_slow_lines - self.waiting)
    }

    pub fn lines_with_jobs(&self) -> usize {
        self.order.len()
    }

    pub fn get_in_line(&mut self, handler: HandlerId, now: Instant) {
        self.shares.get_in_line(handler, self.lines.get(&handler).map(|line| line.last_entry_bytes), now);
    }

    /// Fails if the handler has its share of entry bytes.
    pub fn issue(&mut self, ticket: Ticket) -> Option<Ticket> {
        let (handler, bytes) = (ticket.handler, ticket.cost.entry_bytes);
        self.lines.entry(handler).or_default().last_entry_bytes = bytes;
        self.shares.entry_bytes.allows(handler, bytes).then(|| {
            self.shares.take_entry(handler, bytes);
            self.free_quarantine_places -= ticket.quarantine_places;
            ticket
        })
    }

    pub fn withdraw(&mut self, ticket: &Ticket) {
        self.shares.release_entry(ticket.handler, ticket.cost.entry_bytes);
        self.free_quarantine_places += ticket.quarantine_places;
    }

    pub fn push(&mut self, ticket: Ticket, job: Job, now: Instant) {
        let (handler, line) = (ticket.handler, self.lines.entry(ticket.handler).or_default());
        line.jobs.push_back((ticket, job));
        self.waiting += 1;
        if line.jobs.len() == 1 {
            line.moved_at = Some(now);
            self.join_order(handler);
        }
    }

    fn join_order(&mut self, handler: HandlerId) {
        let Some(line) = self.lines.get_mut(&handler) else { return };
        let time_taken = line.time_taken.max(self.floor);
        line.time_taken = time_taken;
        self.order.insert(self.order.partition_point(|other| self.lines[other].time_taken <= time_taken), handler);
    }

    /// `program` gives what a job runs on, if that is loaded.
    pub fn start_next<P>(&mut self, program: impl Fn(&Job) -> Option<P>, now: Instant) -> Option<Start<Job, P>> {
        for place in 0..if self.starts_left == 0 { 0 } else { self.order.len() } {
            let handler = self.order[place];
            let line = self.lines.get_mut(&handler)?;
            let (ticket, job) = line.jobs.front()?;
            let is_due = now <= ticket.start_by && line.free_cores(self.prefetch.cores, now) > 0;
            match is_due.then(|| program(job)).flatten() {
                Some(program) if self.shares.may_start(handler, now) => return self.start_from(place, program, now),
                Some(_) => self.shares.get_in_line(handler, None, now),
                None => {}
            }
        }
        None
    }

    fn start_from<P>(&mut self, place: usize, program: P, now: Instant) -> Option<Start<Job, P>> {
        let line = self.lines.get_mut(&self.order[place])?;
        let (ticket, job) = line.jobs.pop_front()?;
        // Later slices take their turns with the cores.
        (line.moved_at, line.turn_spent) = (Some(now), line.turn_spent + line.cost.cpu.min(TURN));
        self.floor = self.floor.max(line.time_taken);
        if line.jobs.is_empty() || line.turn_spent >= TURN {
            line.time_taken = self.floor + std::mem::take(&mut line.turn_spent);
            self.order.remove(place);
            if !line.jobs.is_empty() {
                self.join_order(ticket.handler);
            }
        }
        (self.waiting, self.starts_left) = (self.waiting - 1, self.starts_left - 1);
        let (task, memory) = self.shares.start_job(ticket.handler, ticket.cost, now);
        if ticket.is_for_a_suspect() {
            self.quarantined.insert(task, ticket.quarantine_places);
        }
        Some(Start { job, program, task, memory })
    }

    pub fn set_computing(&mut self, task: TaskId, is_computing: bool, now: Instant) {
        let job = self.shares.tasks.get(&task).filter(|task| task.job.is_some());
        let Some(line) = job.and_then(|task| self.lines.get_mut(&task.handler)) else { return };
        line.computing.retain(|(other, _)| *other != task);
        line.computing.extend(is_computing.then_some((task, now)));
    }

    /// `usage` is for a job that ran to its end. Returns whether it is time to fetch more.
    pub fn end(&mut self, task: TaskId, usage: Option<&Usage>, now: Instant) -> bool {
        let line = self.shares.tasks.get(&task).and_then(|task| self.lines.get_mut(&task.handler));
        self.shares.end_task(task, usage.map(|usage| usage.peak_memory), now);
        self.free_quarantine_places += self.quarantined.remove(&task).unwrap_or(0);
        let Some(line) = line else { return true };
        line.computing.retain(|(other, _)| *other != task);
        if let Some(usage) = usage {
            line.cost.record(usage.cpu, usage.wall);
            self.prefetch.record_job(usage.cpu, usage.wall);
        }
        line.own_low_water.map_or(self.waiting <= self.low_water, |low_water| line.jobs.len() <= low_water)
    }

    /// Takes out each line whose first job is overdue, whole, so that its order is kept.
    pub fn take_overdue(&mut self, is_loaded: impl Fn(&Job) -> bool, now: Instant) -> Vec<Job> {
        let mut overdue = Vec::new();
        self.order.retain(|handler| {
            let Some(line) = self.lines.get_mut(handler) else { return false };
            let Some((ticket, first)) = line.jobs.front() else { return false };
            if self.starts_left > 0 && now <= ticket.start_by {
                return true;
            }
            if is_loaded(first) {
                line.cost.fell_behind();
            }
            overdue.extend(line.jobs.drain(..));
            false
        });
        self.give_up(overdue)
    }

    /// Takes out the jobs that `keep` refuses. It may change the others.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Job) -> bool) -> Vec<Job> {
        let mut refused = Vec::new();
        self.order.retain(|handler| {
            let Some(line) = self.lines.get_mut(handler) else { return false };
            for (ticket, mut job) in std::mem::take(&mut line.jobs) {
                if keep(&mut job) { line.jobs.push_back((ticket, job)) } else { refused.push((ticket, job)) }
            }
            !line.jobs.is_empty()
        });
        self.give_up(refused)
    }

    fn give_up(&mut self, jobs: Vec<(Ticket, Job)>) -> Vec<Job> {
        self.waiting -= jobs.len();
        jobs.iter().for_each(|(ticket, _)| self.withdraw(ticket));
        jobs.into_iter().map(|(_, job)| job).collect()
    }

    /// The first job of each line.
    pub fn firsts(&self) -> impl Iterator<Item = &Job> {
        self.order.iter().filter_map(|handler| Some(&self.lines[handler].jobs.front()?.1))
    }

    pub fn forget_handlers(&mut self, is_gone: impl Fn(HandlerId) -> bool) {
        self.lines.retain(|handler, _| !is_gone(*handler) || self.shares.entry_bytes.holding(*handler).jobs > 0);
        self.shares.forget_handlers(is_gone);
    }
}
