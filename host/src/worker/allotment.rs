//! How the sandbox asks the scheduler for what one task needs.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;

use super::dispatcher::Dispatcher;
use super::scheduler::TaskId;
use crate::sandbox::Allotment;

pub struct TaskAllotment {
    pub dispatcher: Arc<Dispatcher>,
    pub task: TaskId,
    pub first_memory: u64,
    /// A job's task is ended by its executor, which knows what it cost.
    pub ends_on_drop: bool,
}

impl Allotment for TaskAllotment {
    fn first_memory(&self) -> u64 {
        self.first_memory
    }

    fn try_grow(&self, bytes: u64) -> bool {
        self.dispatcher.with(|scheduler| scheduler.try_grow(self.task, bytes))
    }

    fn grow(&self, bytes: u64) -> Option<oneshot::Receiver<()>> {
        // The fetchers keep time for the scheduler, and an idle one sleeps.
        self.dispatcher.grow(self.task, bytes).inspect(|_| self.dispatcher.fetchers.notify_waiters())
    }

    fn shrink(&self, resident: u64) {
        let has_waiting = self.dispatcher.with(|scheduler| {
            scheduler.shrink(self.task, resident, Instant::now());
            scheduler.waiting() > 0
        });
        if has_waiting {
            self.dispatcher.executors.notify_one();
        }
    }

    fn set_computing(&self, is_computing: bool) {
        self.dispatcher.with(|scheduler| scheduler.set_computing(self.task, is_computing, Instant::now()));
        if !is_computing {
            self.dispatcher.wake_all();
        }
    }
}

impl Drop for TaskAllotment {
    fn drop(&mut self) {
        if self.ends_on_drop {
            self.dispatcher.end(self.task, None, Instant::now());
        }
    }
}
