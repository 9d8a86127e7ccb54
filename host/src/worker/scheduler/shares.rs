//! Who holds the worker's slots, entry bytes and memory. Each is a [`Pool`], so one rule shares all three.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::memory::{MemoryAccount, TaskId};
use crate::share::{HandlerId, Pool};

/// So that freeing memory stays cheap, only a handler's oldest blocked tasks are offered it.
const OFFERS_PER_HANDLER: usize = 16;
const DOUBT_AFTER: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Memory,
    EntryBytes,
    Slots,
}

pub struct Task {
    pub handler: HandlerId,
    /// `None` for a load.
    pub job: Option<JobCost>,
    pub memory: u64,
    /// What it waits to have in all.
    pub wanted_memory: Option<u64>,
    peak_resident: u64,
    pub is_evicted: bool,
}

impl Task {
    pub fn interruptions(&self) -> u32 {
        self.job.map_or(0, |job| job.interruptions)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct JobCost {
    pub entry_bytes: u64,
    /// How often it has been stopped before.
    pub interruptions: u32,
}

pub struct Shares {
    pub slots: Pool,
    /// Those of waiting jobs too.
    pub entry_bytes: Pool,
    pub memory: Pool,
    pub tasks: HashMap<TaskId, Task>,
    accounts: HashMap<HandlerId, MemoryAccount>,
    /// Those with a task that waits for memory.
    pub blocked_handlers: BTreeSet<HandlerId>,
    /// Tasks that have been given the memory that they waited for, and have yet to be told.
    pub unblocked: Vec<TaskId>,
    next_task: u64,
}

impl Shares {
    pub fn new(slots: u64, entry_bytes: u64, memory: u64) -> Self {
        let [slots, entry_bytes, memory] = [slots, entry_bytes, memory].map(Pool::new);
        let (tasks, accounts, blocked_handlers, unblocked, next_task) = Default::default();
        Self { slots, entry_bytes, memory, tasks, accounts, blocked_handlers, unblocked, next_task }
    }

    pub fn pool(&self, resource: Resource) -> &Pool {
        match resource {
            Resource::Memory => &self.memory,
            Resource::EntryBytes => &self.entry_bytes,
            Resource::Slots => &self.slots,
        }
    }

    pub fn running(&self, handler: HandlerId) -> u64 {
        self.slots.holding(handler).jobs
    }

    pub fn all_running(&self) -> u64 {
        self.slots.capacity() - self.slots.free()
    }

    /// Jobs that are admitted and have not started.
    pub fn waiting(&self, handler: HandlerId) -> u64 {
        self.entry_bytes.holding(handler).jobs - self.running(handler)
    }

    pub fn blocked_tasks(&self, handler: HandlerId) -> impl DoubleEndedIterator<Item = TaskId> {
        self.accounts.get(&handler).into_iter().flat_map(|account| account.blocked.iter().copied())
    }

    pub fn take_entry(&mut self, handler: HandlerId, bytes: u64) {
        take(&mut self.entry_bytes, handler, bytes);
    }

    pub fn release_entry(&mut self, handler: HandlerId, bytes: u64) {
        self.entry_bytes.change(handler, |holding| holding.without_job(bytes));
    }

    /// How many more of a handler's jobs could start now.
    pub fn starts_allowed(&self, handler: HandlerId, now: Instant) -> u64 {
        if !self.may_start(handler, now) {
            return 0;
        }
        let each = self.accounts.get(&handler).unwrap_or(&MemoryAccount::default()).promise(now);
        self.slots.jobs_allowed(handler, 1).min(self.memory.jobs_allowed(handler, each).max(1))
    }

    pub fn may_start(&self, handler: HandlerId, now: Instant) -> bool {
        !self.blocked_handlers.contains(&handler)
            && self.slots.allows(handler, 1)
            && self.memory.allows(handler, self.room_to_finish(handler, now))
    }

    fn room_to_finish(&self, handler: HandlerId, now: Instant) -> u64 {
        let needed = self.accounts.get(&handler).unwrap_or(&MemoryAccount::default()).room_to_finish(now);
        needed.min(self.memory.largest_share())
    }

    /// For a handler with a job that cannot start. It waits for one thing at a time, so that no other is kept idle for it.
    pub fn get_in_line(&mut self, handler: HandlerId, entry_bytes: Option<u64>, now: Instant) {
        if self.blocked_handlers.contains(&handler) {
            return;
        }
        let memory = Some(self.room_to_finish(handler, now));
        let needs = [(&mut self.memory, memory), (&mut self.entry_bytes, entry_bytes), (&mut self.slots, Some(1))];
        let mut refused = needs.into_iter().filter_map(|(pool, amount)| Some((amount?, pool)));
        if let Some((amount, pool)) = refused.find(|(amount, pool)| !pool.allows(handler, *amount)) {
            pool.note_want(handler, amount, now);
        }
    }

    /// Also returns the memory that the job may map without asking.
    pub fn start_job(&mut self, handler: HandlerId, job: JobCost, now: Instant) -> (TaskId, u64) {
        take(&mut self.slots, handler, 1);
        self.memory.forget_want(handler);
        let most = self.memory.largest_share();
        let memory = self.with_account(handler, |account| account.start_job(most, now));
        (self.add_task(handler, Some(job), memory), memory)
    }

    pub fn start_load(&mut self, handler: HandlerId) -> TaskId {
        self.with_account(handler, MemoryAccount::start_load);
        self.add_task(handler, None, 0)
    }

    fn add_task(&mut self, handler: HandlerId, job: Option<JobCost>, memory: u64) -> TaskId {
        self.next_task += 1;
        let task = Task { handler, job, memory, wanted_memory: None, peak_resident: 0, is_evicted: false };
        self.tasks.insert(TaskId(self.next_task), task);
        TaskId(self.next_task)
    }

    /// `peak_mapped` is for a job that ran to its end.
    pub fn end_task(&mut self, id: TaskId, peak_mapped: Option<u64>, now: Instant) {
        let Some(task) = self.tasks.remove(&id) else { return };
        if let Some(job) = task.job {
            self.slots.change(task.handler, |holding| holding.without_job(1));
            self.release_entry(task.handler, job.entry_bytes);
        }
        self.with_account(task.handler, |account| {
            account.in_use -= task.memory;
            if task.job.is_none() {
                return account.end_load();
            }
            account.end_job();
            match (peak_mapped, task.wanted_memory) {
                (Some(mapped), _) => account.learn_from_finished(mapped, task.peak_resident),
                (None, Some(wanted)) if task.is_evicted => account.learn_from_evicted(wanted),
                (None, _) => {}
            }
            account.lower_promises(now);
        });
        if task.wanted_memory.is_some() {
            self.unblock(task.handler, id);
        }
        self.offer_memory();
    }

    /// Gives a task `bytes` in all, or else blocks it until it is among `unblocked`.
    pub fn grow(&mut self, id: TaskId, bytes: u64, now: Instant) -> bool {
        if self.try_grow(id, bytes) {
            return true;
        }
        let Some(task) = self.tasks.get_mut(&id) else { return false };
        let handler = task.handler;
        task.wanted_memory = Some(bytes);
        self.with_account(handler, |account| account.blocked.insert(id));
        if self.blocked_handlers.insert(handler) {
            // Its wait for a start is not this wait.
            self.memory.forget_want(handler);
        }
        self.note_blocked(handler, now);
        false
    }

    /// Running tasks pass those that wait to start, who would otherwise wait for each other.
    pub fn try_grow(&mut self, id: TaskId, bytes: u64) -> bool {
        let Some(task) = self.tasks.get_mut(&id) else { return false };
        let (handler, more) = (task.handler, bytes.saturating_sub(task.memory));
        let cost = self.accounts[&handler].cost_of_using(more);
        if cost > 0 && self.memory.shortfall(handler, cost) > 0 {
            return false;
        }
        task.memory += more;
        self.with_account(handler, |account| account.in_use += more);
        true
    }

    /// For a task that has left its core, and until it is back can touch no more than `resident`.
    pub fn shrink(&mut self, id: TaskId, resident: u64, now: Instant) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        let (handler, is_job, less) = (task.handler, task.job.is_some(), task.memory.saturating_sub(resident));
        task.memory -= less;
        task.peak_resident = task.peak_resident.max(resident);
        self.with_account(handler, |account| {
            account.in_use -= less;
            account.learn_from_running(if is_job { resident } else { 0 }, now);
        });
        self.offer_memory();
    }

    fn offer_memory(&mut self) {
        if self.blocked_handlers.is_empty() {
            return;
        }
        let mut handlers = Vec::from_iter(self.blocked_handlers.iter().copied());
        handlers.sort_by_key(|handler| self.memory.holding(*handler).amount);
        for handler in handlers {
            while let Some(id) = self.grow_one_blocked(handler) {
                self.unblock(handler, id);
                self.unblocked.push(id);
            }
        }
    }

    fn grow_one_blocked(&mut self, handler: HandlerId) -> Option<TaskId> {
        let offered = Vec::from_iter(self.blocked_tasks(handler).take(OFFERS_PER_HANDLER));
        let id = offered.into_iter().find(|id| self.try_grow(*id, self.tasks[id].wanted_memory.unwrap_or(0)))?;
        self.tasks.get_mut(&id)?.wanted_memory = None;
        Some(id)
    }

    fn unblock(&mut self, handler: HandlerId, id: TaskId) {
        if self.with_account(handler, |account| account.blocked.remove(&id) && account.blocked.is_empty()) {
            self.blocked_handlers.remove(&handler);
        }
        self.memory.forget_want(handler);
    }

    /// Keeps a handler in line for what its oldest blocked task lacks.
    fn note_blocked(&mut self, handler: HandlerId, now: Instant) {
        let oldest = self.blocked_tasks(handler).next().map(|id| &self.tasks[&id]);
        let lacking = oldest.and_then(|task| task.wanted_memory?.checked_sub(task.memory)).unwrap_or(0);
        self.memory.note_want(handler, self.accounts[&handler].cost_of_using(lacking), now);
    }

    fn with_account<T>(&mut self, handler: HandlerId, change: impl FnOnce(&mut MemoryAccount) -> T) -> T {
        let account = self.accounts.entry(handler).or_default();
        let changed = change(account);
        self.memory.change(handler, |_| account.holding());
        changed
    }

    /// Brings up to date whatever changes with time alone.
    pub fn tick(&mut self, now: Instant) {
        for handler in Vec::from_iter(self.memory.holdings().map(|(handler, _)| handler)) {
            self.with_account(handler, |account| account.lower_promises(now));
        }
        let idle = self.memory.wants().filter(|want| want.held == 0 && now >= want.since + DOUBT_AFTER);
        for handler in Vec::from_iter(idle.map(|want| want.handler)) {
            self.with_account(handler, MemoryAccount::doubt_mapped);
        }
        self.offer_memory();
        for handler in self.blocked_handlers.clone() {
            self.note_blocked(handler, now);
        }
        for pool in [&mut self.slots, &mut self.entry_bytes, &mut self.memory] {
            pool.tick(now);
        }
    }

    pub fn forget_handlers(&mut self, is_gone: impl Fn(HandlerId) -> bool) {
        self.accounts.retain(|handler, account| !is_gone(*handler) || account.holding().jobs > 0);
    }
}

fn take(pool: &mut Pool, handler: HandlerId, amount: u64) {
    pool.forget_want(handler);
    pool.change(handler, |holding| holding.with_job(amount));
}
