//! Shares the scheduler among the worker's threads, and passes its decisions on to the tasks that they concern.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::handlers::{Catalog, Handler, LoadedVersion};
use super::job::Job;
use super::scheduler::{self, Handler as _, Settings, Start, TaskId, Ticket};
use crate::job::Usage;
use crate::sandbox::{Program, Sandbox};
use crate::share::HandlerId;

pub type Scheduler = scheduler::Scheduler<Arc<Handler>, Job>;

pub struct Dispatcher {
    state: Mutex<State>,
    sandbox: Arc<Sandbox>,
    /// A job may be able to start.
    pub executors: Notify,
    /// There is something to settle, or room to reserve.
    pub fetchers: Notify,
}

struct State {
    scheduler: Scheduler,
    catalog: Arc<Catalog>,
    waiting_for_memory: HashMap<TaskId, oneshot::Sender<()>>,
    evictions: HashMap<TaskId, CancellationToken>,
}

impl Dispatcher {
    pub fn new(settings: &Settings, sandbox: &Arc<Sandbox>, catalog: Catalog) -> Arc<Self> {
        let (scheduler, catalog) = (Scheduler::new(settings, Instant::now()), Arc::new(catalog));
        let (waiting_for_memory, evictions, executors, fetchers) = Default::default();
        let state = Mutex::new(State { scheduler, catalog, waiting_for_memory, evictions });
        Arc::new(Self { state, sandbox: sandbox.clone(), executors, fetchers })
    }

    /// Tells the scheduler of an event.
    pub fn with<T>(&self, event: impl FnOnce(&mut Scheduler) -> T) -> T {
        self.with_state(|state| event(&mut state.scheduler))
    }

    fn with_state<T>(&self, event: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let answer = event(&mut state);
        for task in state.scheduler.take_unblocked() {
            state.waiting_for_memory.remove(&task).map(|granted| granted.send(()));
        }
        let (has_news, free_memory) = (state.scheduler.take_news_for_queues(), state.scheduler.free_memory());
        drop(state);
        if has_news {
            self.fetchers.notify_waiters();
        }
        self.sandbox.fit_idle_instances_in(free_memory);
        answer
    }

    pub fn wake_all(&self) {
        self.executors.notify_one();
        self.fetchers.notify_waiters();
    }

    pub fn running(&self) -> usize {
        self.state.lock().scheduler.running()
    }

    /// The names of the handlers with a job that waits for memory.
    pub fn waiting_for_memory(&self) -> BTreeSet<String> {
        self.names_of(&self.with(|it| HashSet::from_iter(it.waiting_for_memory())))
    }

    pub fn waiting_for_storage(&self) -> BTreeSet<String> {
        self.names_of(&self.with(|it| HashSet::from_iter(it.waiting_for_storage())))
    }

    fn names_of(&self, waiting: &HashSet<HandlerId>) -> BTreeSet<String> {
        let catalog = self.catalog();
        let handlers = catalog.handlers().take_while(|_| !waiting.is_empty());
        handlers.filter(|handler| waiting.contains(&handler.id)).map(|handler| handler.name.clone()).collect()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.state.lock().catalog.clone()
    }

    /// Once this returns, no job starts under the old catalog.
    pub fn set_catalog(&self, catalog: Arc<Catalog>) {
        self.with_state(|state| {
            state.catalog = catalog;
            state.follow_catalog();
            state.scheduler.set_handlers(state.catalog.handlers());
        });
        self.wake_all();
    }

    /// Adds jobs that were admitted under `catalog`.
    pub fn enqueue(&self, jobs: Vec<(Ticket, Job)>, catalog: &Arc<Catalog>, now: Instant) {
        if jobs.is_empty() {
            return;
        }
        self.with_state(|state| {
            jobs.into_iter().for_each(|(ticket, job)| state.scheduler.enqueue(ticket, job, now));
            if !Arc::ptr_eq(catalog, &state.catalog) {
                state.follow_catalog();
            }
        });
        self.executors.notify_one();
    }

    /// Carries out what time has brought about, and calls `prepare` for the versions that waiting jobs need.
    pub fn tick(&self, prepare: impl Fn(&Handler, &Arc<LoadedVersion>), now: Instant) {
        let has_waiting = self.with_state(|State { scheduler, evictions, .. }| {
            for Job { handler, .. } in scheduler.next_jobs() {
                let canary = handler.canary.as_ref().map(|canary| &canary.version);
                canary.into_iter().chain(handler.stable()).for_each(|version| prepare(handler, version));
            }
            let tick = scheduler.tick(|job| job.version.program(now).is_some(), now);
            tick.put_back.into_iter().for_each(Job::put_back);
            tick.evict.into_iter().for_each(|task| evictions.entry(task).or_default().cancel());
            scheduler.waiting() > 0
        });
        if has_waiting {
            self.executors.notify_one();
        }
    }

    /// Also returns whether more jobs wait.
    pub fn start_next(&self, now: Instant) -> Option<(Start<Job, Arc<Program>>, bool)> {
        self.with(|it| Some((it.start_next(|job| job.version.program(now), now)?, it.waiting() > 0)))
    }

    /// `eviction` is cancelled if the task must make way for others.
    pub fn start_load(&self, handler: HandlerId, eviction: CancellationToken) -> TaskId {
        self.with_state(|state| {
            let task = state.scheduler.start_load(handler);
            state.evictions.insert(task, eviction);
            task
        })
    }

    /// `None` if the task has `bytes` in all at once, and otherwise what to wait for.
    pub fn grow(&self, task: TaskId, bytes: u64) -> Option<oneshot::Receiver<()>> {
        self.with_state(|state| {
            (!state.scheduler.grow(task, bytes, Instant::now())).then(|| {
                let (grant, granted) = oneshot::channel();
                state.waiting_for_memory.insert(task, grant);
                granted
            })
        })
    }

    /// Is cancelled if the job must make way for others.
    pub fn eviction(&self, task: TaskId) -> CancellationToken {
        self.state.lock().evictions.entry(task).or_default().clone()
    }

    /// Call it once the task's memory is freed. `usage` is for a job that ran to its end.
    pub fn end(&self, task: TaskId, usage: Option<&Usage>, now: Instant) {
        let wants_more = self.with_state(|state| {
            state.waiting_for_memory.remove(&task);
            state.evictions.remove(&task);
            state.scheduler.end(task, usage, now)
        });
        if wants_more {
            self.fetchers.notify_waiters();
        }
    }
}

impl State {
    /// Moves waiting jobs to the current version of their handler, or puts them back if it is not the same.
    fn follow_catalog(&mut self) {
        let (patience, now) = (self.scheduler.patience(), Instant::now());
        let follow = |job: &mut Job| {
            let is_same = |new: &&Arc<Handler>| new.id == job.handler.id && new.limits() == job.handler.limits();
            let handler = self.catalog.route(&job.entry.class).filter(is_same)?;
            (job.version, job.handler) = (handler.choose(&job.entry, patience, now)?.clone(), handler.clone());
            Some(())
        };
        self.scheduler.retain_waiting(|job| follow(job).is_some()).into_iter().for_each(Job::put_back);
    }
}
