//! The scheduler's state, and the events that change it.

use std::time::{Duration, Instant};

use super::admission::{Admission, Admitter, Candidate, Deployed};
use super::handler::{Availability, Handler};
use super::memory::TaskId;
use super::queue_selector::{QueueSelector, Work};
use super::queue_state::QueueState;
use super::run_queue::{RunQueue, Start, Ticket};
use super::shares::Shares;
use crate::job::{Gate, RateLimit, Usage};
use crate::share::HandlerId;
use crate::store::queue::Reply;

/// Of all the entries that a worker has reserved.
pub const ENTRY_BYTES: u64 = 256 << 20;
const TICK_EVERY: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct Settings {
    pub cores: usize,
    pub concurrency: usize,
    pub memory: u64,
    pub queues: usize,
    /// One for each queue. With none, queues are served in strict order.
    pub weights: Vec<u32>,
    pub max_jobs: Option<u64>,
    pub stop_when_empty: bool,
    pub forwards_unknown: bool,
}

pub struct Scheduler<H, Job> {
    pub(super) run_queue: RunQueue<Job>,
    pub(super) queues: Vec<QueueState<H>>,
    pub(super) selector: QueueSelector,
    pub(super) deployed: Deployed,
    pub(super) only_handler: Option<H>,
    pub(super) stop_when_empty: bool,
    /// Since when every queue has seemed empty.
    pub(super) drained_since: Option<Instant>,
    pub(super) has_news_for_queues: bool,
    ticked_at: Instant,
}

/// What time alone has brought about.
pub struct Tick<Job> {
    /// These have waited too long to start here.
    pub put_back: Vec<Job>,
    pub evict: Vec<TaskId>,
}

/// Events of the worker as a whole.
impl<H: Handler, Job> Scheduler<H, Job> {
    pub fn new(settings: &Settings, now: Instant) -> Self {
        let shares = Shares::new(settings.concurrency as u64, ENTRY_BYTES, settings.memory);
        Self {
            run_queue: RunQueue::new(shares, settings.cores, settings.max_jobs.unwrap_or(u64::MAX)),
            queues: Vec::from_iter((0..settings.queues).map(|_| QueueState::new(now))),
            selector: QueueSelector::new(settings.queues, &settings.weights),
            deployed: Deployed { handlers: 0, forwards_unknown: settings.forwards_unknown },
            only_handler: None,
            stop_when_empty: settings.stop_when_empty,
            drained_since: None,
            has_news_for_queues: false,
            ticked_at: now,
        }
    }

    pub fn set_handlers<'a>(&mut self, handlers: impl Iterator<Item = &'a H> + Clone)
    where
        H: 'a,
    {
        let ids = foldhash::HashSet::from_iter(handlers.clone().map(H::id));
        self.deployed.handlers = ids.len();
        // The jobs of one that is withheld must still be fetched, to be held.
        let is_only = |handler: &&H| !self.deployed.is_shared() && handler.availability() != Availability::Withheld;
        self.only_handler = handlers.into_iter().find(is_only).cloned();
        self.run_queue.shares.slots.keep_reserve(ids.len() > 1);
        self.run_queue.forget_handlers(|handler| !ids.contains(&handler));
    }

    /// Returns the waiting jobs that `keep` refuses, to be put back.
    pub fn retain_waiting(&mut self, keep: impl FnMut(&mut Job) -> bool) -> Vec<Job> {
        self.run_queue.retain(keep)
    }

    pub fn tick(&mut self, is_loaded: impl Fn(&Job) -> bool, now: Instant) -> Tick<Job> {
        let (put_back, mut evict) = (self.run_queue.take_overdue(is_loaded, now), Vec::new());
        if now >= self.ticked_at + TICK_EVERY {
            self.ticked_at = now;
            self.run_queue.shares.tick(now);
            evict = self.run_queue.shares.choose_evictions(now);
        }
        Tick { put_back, evict }
    }

    /// No more jobs will start.
    pub fn close(&mut self) {
        self.run_queue.starts_left = 0;
    }

    pub fn is_closed(&self) -> bool {
        self.run_queue.starts_left == 0
    }

    pub fn running(&self) -> usize {
        self.run_queue.shares.all_running() as usize
    }

    pub fn waiting(&self) -> usize {
        self.run_queue.waiting()
    }

    /// The next job of each handler that has any waiting.
    pub fn next_jobs(&self) -> impl Iterator<Item = &Job> {
        self.run_queue.firsts()
    }

    /// How long a reserved job may wait here.
    pub fn patience(&self) -> Duration {
        self.run_queue.prefetch.patience()
    }

    pub fn free_memory(&self) -> u64 {
        self.run_queue.shares.memory.free()
    }

    /// The handlers whose `max_stored` is full in some queue.
    pub fn waiting_for_storage(&self) -> impl Iterator<Item = HandlerId> {
        self.queues.iter().flat_map(|queue| queue.storage_full.iter().copied())
    }

    pub fn waiting_for_memory(&self) -> impl Iterator<Item = HandlerId> {
        self.run_queue.shares.memory.wants().map(|want| want.handler)
    }
}

/// Events of one queue. Its commands come from [`Scheduler::next_command`].
impl<H: Handler, Job> Scheduler<H, Job> {
    /// Forgets all that was heard of the queue.
    pub fn reset_queue(&mut self, queue: usize, now: Instant) {
        self.queues[queue] = QueueState::new(now);
    }

    /// Other queues need not wait for this one.
    pub fn note_unavailable(&mut self, queue: usize) {
        self.has_news_for_queues |= self.selector.set_work(queue, Work::None);
    }

    pub fn note_ready(&mut self, queue: usize, now: Instant) {
        self.queues[queue].ready_since.get_or_insert(now);
    }

    /// Asks for an exchange no later than `after` the last one.
    pub fn look_within(&mut self, queue: usize, after: Duration) {
        let state = &mut self.queues[queue];
        state.look_at = state.look_at.min(state.heard_at + after);
    }

    pub fn set_storage_full(&mut self, queue: usize, handlers: impl Iterator<Item = HandlerId>) {
        self.queues[queue].storage_full = handlers.collect();
    }

    pub fn note_follow_ups(&mut self, queue: usize, handler: HandlerId, jobs: usize, now: Instant) {
        if self.deployed.is_shared() {
            self.queues[queue].follow_ups.add(handler, jobs, now);
        }
    }

    /// A job has ended, so its handler's limits may allow another.
    pub fn note_permit_freed(&mut self, queue: usize, handler: &H) {
        let state = &mut self.queues[queue];
        for gate in handler.limits().into_iter().flat_map(|limits| limits.gates(handler.name())) {
            state.gates.look_again(&gate, state.heard_at);
        }
    }

    /// For a survey under a new catalog, whose gates replace all that were known.
    pub fn begin_survey_afresh(&mut self, queue: usize) {
        self.queues[queue].gates = Default::default();
        self.queues[queue].begin_survey();
    }

    pub fn end_survey(
        &mut self,
        queue: usize,
        found: Option<Vec<(Gate, Option<H>, u64)>>,
        took: Duration,
        now: Instant,
    ) {
        self.queues[queue].end_survey(found, took, now);
    }

    /// Takes in the reply to an exchange, and says what becomes of each job in it.
    pub fn admit(
        &mut self,
        queue: usize,
        reply: &Reply,
        jobs: &[Candidate<H>],
        took: Duration,
        now: Instant,
    ) -> Vec<Admission> {
        self.run_queue.prefetch.record_round_trip(took);
        let patience = self.patience().min(reply.rate.map_or(Duration::MAX, RateLimit::leeway));
        let (run_queue, deployed, state) = (&mut self.run_queue, self.deployed, &mut self.queues[queue]);
        state.note_reply(reply, now);
        let (gates, is_too_full_to_hold, seen) = (&mut state.gates, state.is_too_full_to_hold, Default::default());
        let mut admitter = Admitter {
            run_queue,
            gates,
            storage_full: &state.storage_full,
            follow_ups: &state.follow_ups,
            deployed,
            is_too_full_to_hold,
            patience,
            now,
            seen,
        };
        let admissions = Vec::from_iter(jobs.iter().map(|job| admitter.admit(job)));

        let from_ready = jobs.iter().zip(&admissions).filter(|(job, _)| job.origin.is_none());
        let (taken, passed_on) = (from_ready.clone().count(), from_ready.filter(|(_, it)| it.passes_on()).count());
        state.note_admitted(taken, passed_on);
        state.follow_ups.note_taken(taken, reply.ready);
        let to_run = admissions.iter().filter(|admission| matches!(admission, Admission::Run(_))).count();
        self.has_news_for_queues |= self.selector.note_admitted(queue, to_run);
        admissions
    }

    pub fn enqueue(&mut self, ticket: Ticket, job: Job, now: Instant) {
        self.run_queue.push(ticket, job, now);
    }

    /// For an admitted job that will not be enqueued after all.
    pub fn withdraw(&mut self, ticket: &Ticket) {
        self.run_queue.withdraw(ticket);
    }

    /// Whether the other queues' fetchers should ask for their next command.
    pub fn take_news_for_queues(&mut self) -> bool {
        std::mem::take(&mut self.has_news_for_queues)
    }
}

/// Events of tasks: running jobs, and handlers that are loading.
impl<H: Handler, Job> Scheduler<H, Job> {
    /// `program` gives what a job runs on, if that is loaded.
    pub fn start_next<P>(&mut self, program: impl Fn(&Job) -> Option<P>, now: Instant) -> Option<Start<Job, P>> {
        self.run_queue.start_next(program, now)
    }

    pub fn start_load(&mut self, handler: HandlerId) -> TaskId {
        self.run_queue.shares.start_load(handler)
    }

    /// A computing job has used up a slice, and not waited for anything since.
    pub fn set_computing(&mut self, task: TaskId, is_computing: bool, now: Instant) {
        self.run_queue.set_computing(task, is_computing, now);
    }

    pub fn try_grow(&mut self, task: TaskId, bytes: u64) -> bool {
        self.run_queue.shares.try_grow(task, bytes)
    }

    /// Gives a task `bytes` in all, or else blocks it until [`Scheduler::take_unblocked`] names it.
    pub fn grow(&mut self, task: TaskId, bytes: u64, now: Instant) -> bool {
        self.run_queue.shares.grow(task, bytes, now)
    }

    pub fn shrink(&mut self, task: TaskId, resident: u64, now: Instant) {
        self.run_queue.shares.shrink(task, resident, now);
    }

    /// `usage` is for a job that ran to its end. Returns whether it is time to fetch more.
    pub fn end(&mut self, task: TaskId, usage: Option<&Usage>, now: Instant) -> bool {
        self.run_queue.end(task, usage, now)
    }

    pub fn take_unblocked(&mut self) -> Vec<TaskId> {
        std::mem::take(&mut self.run_queue.shares.unblocked)
    }
}
