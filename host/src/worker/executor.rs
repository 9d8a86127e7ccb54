//! Runs jobs, on threads that do nothing else, so that no guest can delay a heartbeat.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::poll;
use tokio::runtime::Runtime;

use super::allotment::TaskAllotment;
use super::dispatcher::Dispatcher;
use super::job::Job;
use super::scheduler::{Start, TaskId};
use super::telemetry::{self, Run};
use crate::job::{Failure, Kind, Outcome, Usage, Verdict};
use crate::sandbox::{Attempt, Program};

/// How long an executor goes from job to job before it lets those that are waiting or computing have its thread.
const TURN: Duration = Duration::from_millis(1);

pub struct Executors(Option<Runtime>);

impl Drop for Executors {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

pub fn start(dispatcher: &Arc<Dispatcher>, cores: usize) -> Result<Executors> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores)
        .thread_name("guest")
        // A turn here lasts milliseconds, so a look for new work after each costs nothing.
        .global_queue_interval(2)
        .event_interval(2)
        .enable_all()
        .build()?;
    for _ in 0..cores {
        runtime.spawn(run(dispatcher.clone()));
    }
    Ok(Executors(Some(runtime)))
}

async fn run(dispatcher: Arc<Dispatcher>) {
    let mut turn_began = None;
    loop {
        let now = Instant::now();
        let Some((start, more_wait)) = dispatcher.start_next(now) else {
            dispatcher.executors.notified().await;
            turn_began = None;
            continue;
        };
        if turn_began.is_none() && more_wait {
            dispatcher.executors.notify_one();
        }
        // Most jobs end in their first slice, and never need a task, a timer or a way to be stopped.
        let task = start.task;
        let mut attempt = Box::pin(attempt(dispatcher.clone(), start));
        match poll!(&mut attempt) {
            std::task::Poll::Ready((job, outcome)) => conclude(&dispatcher, task, job, outcome, now),
            std::task::Poll::Pending => {
                let dispatcher = dispatcher.clone();
                tokio::spawn(async move {
                    let (job, outcome) = attempt.await;
                    conclude(&dispatcher, task, job, outcome, Instant::now());
                    dispatcher.executors.notify_one();
                });
            }
        }
        if now - *turn_began.get_or_insert(now) > TURN {
            tokio::task::yield_now().await;
            turn_began = None;
        }
    }
}

async fn attempt(
    dispatcher: Arc<Dispatcher>,
    Start { job, program, task, memory }: Start<Job, Arc<Program>>,
) -> (Job, Outcome) {
    let Job { token, entry, handler, version, session } = &job;
    let stopped = |verdict| Outcome { verdict, usage: Usage::default() };
    if session.is_cancelled(&entry.uid, *token) {
        return (job, stopped(Verdict::Cancelled));
    }
    session.events.announce(|| telemetry::started(Some(entry), Some((handler, version)), session.queue.now()));
    let allotment = Arc::new(TaskAllotment { dispatcher, task, first_memory: memory, ends_on_drop: false });
    let attempt = Attempt { entry: entry.clone(), services: session.services.for_job(*token) };
    let outcome = tokio::select! {
        biased;
        outcome = program.run(attempt, allotment.clone()) => outcome,
        () = session.ended.cancelled() => stopped(Verdict::Interrupted),
        () = session.cancellation(&entry.uid, *token) => stopped(Verdict::Cancelled),
        () = async { allotment.dispatcher.eviction(task).cancelled().await } => {
            stopped(Verdict::Displaced(Box::new(Failure::new(Kind::Error, "the worker needed its room for other jobs"))))
        }
    };
    (job, outcome)
}

fn conclude(dispatcher: &Dispatcher, task: TaskId, job: Job, Outcome { verdict, usage }: Outcome, now: Instant) {
    let (Job { entry, handler, version, session, .. }, run) = (&job, Run::new(&verdict, usage));
    let ran_to_its_end = !matches!(verdict, Verdict::Interrupted | Verdict::Displaced(_) | Verdict::Cancelled);
    if let Some(canary) = handler.canary.as_ref().filter(|_| ran_to_its_end) {
        canary.note_run(entry, handler.is_canary(version), run.failure.is_some());
    }
    let settlement = handler.ran(version, entry).settle(verdict, || session.queue.now());
    job.settle(settlement, Some(run));
    dispatcher.end(task, Some(&usage).filter(|_| ran_to_its_end), now);
}
