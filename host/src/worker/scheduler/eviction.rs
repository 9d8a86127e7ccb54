//! The last resort, when waiting would never end: some tasks are stopped, and start again later.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::memory::TaskId;
use super::shares::{Resource, Shares, Task};
use crate::share::{HandlerId, Pool, Want};

/// For a want that the reserve was meant to cover, and for tasks that wait for each other.
const PATIENCE: Duration = Duration::from_secs(1);
const PATIENCE_WITH_LARGE_WANTS: Duration = Duration::from_secs(30);

impl Shares {
    pub fn choose_evictions(&mut self, now: Instant) -> Vec<TaskId> {
        let is_waiting = |resource| self.pool(resource).wants().any(|want| now >= want.since + PATIENCE);
        let resources = Vec::from_iter(
            [Resource::Memory, Resource::EntryBytes, Resource::Slots].into_iter().filter(|&it| is_waiting(it)),
        );
        if resources.is_empty() || self.tasks.values().any(|task| task.is_evicted) {
            return Vec::new();
        }
        let for_the_poor = resources.into_iter().find_map(|resource| self.make_room(resource, now));
        let victims = for_the_poor.or_else(|| self.break_deadlock(now)).unwrap_or_default();
        for id in &victims {
            self.tasks.entry(*id).and_modify(|task| task.is_evicted = true);
        }
        victims
    }

    /// For a handler that cannot start a first job, or go on with one that has started.
    fn make_room(&self, resource: Resource, now: Instant) -> Option<Vec<TaskId>> {
        let pool = self.pool(resource);
        let is_overdue = |want: &&Want| {
            let is_blocked = resource == Resource::Memory && self.blocked_handlers.contains(&want.handler);
            (want.held == 0 || is_blocked) && now >= want.since + patience(pool, want, 0)
        };
        let smallest = pool.wants().filter(is_overdue).min_by_key(|want| want.held + want.amount)?;
        self.take_from_the_richest(resource, smallest, now)
    }

    /// Only from those that hold twice what the claimant will, so that no two evict each other in turn.
    fn take_from_the_richest(&self, resource: Resource, want: &Want, now: Instant) -> Option<Vec<TaskId>> {
        let pool = self.pool(resource);
        let mut held: HashMap<HandlerId, u64> = pool.holdings().map(|(handler, held)| (handler, held.amount)).collect();
        let mut candidates =
            Vec::from_iter(self.tasks.iter().filter(|(_, task)| task.job.is_some() || resource == Resource::Memory));
        candidates.retain(|(_, task)| now >= want.since + patience(pool, want, task.interruptions()));
        candidates.sort_by_key(|(id, task)| eviction_order(**id, task));
        let (mut shortfall, mut victims) = (pool.shortfall(want.handler, want.amount), Vec::new());
        while shortfall > 0 {
            let (&richest, amount) = held.iter_mut().max_by_key(|(handler, amount)| (**amount, **handler))?;
            let index = candidates.iter().position(|(_, task)| task.handler == richest)?;
            if *amount < 2 * (want.held + want.amount) {
                return None;
            }
            let (id, task) = candidates.remove(index);
            let freed = match resource {
                Resource::Memory => task.memory.max(pool.holding(richest).amount / pool.holding(richest).jobs),
                Resource::EntryBytes => task.job.map_or(0, |job| job.entry_bytes),
                Resource::Slots => 1,
            };
            (*amount, shortfall) = (amount.saturating_sub(freed), shortfall.saturating_sub(freed));
            victims.push(*id);
        }
        Some(victims).filter(|victims| !victims.is_empty())
    }

    /// Tasks that hold memory and wait for more: half of the richest handler's make way for older ones.
    fn break_deadlock(&self, now: Instant) -> Option<Vec<TaskId>> {
        let stuck = self.memory.wants().filter(|want| now >= want.since + PATIENCE);
        let mut tasks = Vec::from_iter(stuck.flat_map(|want| self.blocked_tasks(want.handler)));
        tasks.retain(|id| self.tasks[id].memory > 0);
        let oldest = *tasks.iter().min()?;
        tasks.retain(|id| *id != oldest);
        let handlers = tasks.iter().map(|id| self.tasks[id].handler);
        let richest = handlers.max_by_key(|handler| self.memory.holding(*handler).amount)?;
        tasks.retain(|id| self.tasks[id].handler == richest);
        tasks.sort_by_key(|id| eviction_order(*id, &self.tasks[id]));
        tasks.truncate(tasks.len().div_ceil(2));
        Some(tasks)
    }
}

/// A large want waits twice as long for each time that a job was stopped before, so that a long job ends after all.
fn patience(pool: &Pool, want: &Want, interruptions: u32) -> Duration {
    let is_small = want.amount <= Pool::reserve_of(pool.capacity());
    if is_small { PATIENCE } else { PATIENCE_WITH_LARGE_WANTS * (1 << interruptions.min(20)) }
}

/// The newest lose the least work, but no job should be the one each time.
fn eviction_order(id: TaskId, task: &Task) -> impl Ord + use<> {
    (task.interruptions(), Reverse(id))
}
