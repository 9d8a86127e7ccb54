//! Runs jobs, on threads that do nothing else, so that no guest can delay a heartbeat.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::poll;
use tokio::runtime::Runtime;

use super::Worker;
use super::job::Job;
use super::report::{self, Run};
use crate::job::{Outcome, Ran, Usage, Verdict};
use crate::sandbox::{Attempt, Program};

/// How long a runner goes from job to job before it lets those that are waiting or computing have its thread.
const TURN: Duration = Duration::from_millis(1);

pub struct Runners(Option<Runtime>);

impl Drop for Runners {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

pub fn start(worker: &Arc<Worker>, cores: usize) -> Result<Runners> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores)
        .thread_name("guest")
        // A turn here lasts milliseconds, so a look for new work after each costs nothing.
        .global_queue_interval(2)
        .event_interval(7)
        .enable_all()
        .build()?;
    for _ in 0..cores {
        runtime.spawn(run(worker.clone()));
    }
    Ok(Runners(Some(runtime)))
}

async fn run(worker: Arc<Worker>) {
    let board = &worker.board;
    let mut turn_began = None;
    loop {
        let now = Instant::now();
        let Some((job, program)) = board.start_next(now) else {
            board.wakers.runners.notified().await;
            turn_began = None;
            continue;
        };
        if turn_began.is_none() && board.waiting() > 0 {
            board.wakers.runners.notify_one();
        }
        // Most jobs end in their first slice, and never need a task, a timer or a way to be stopped.
        let mut attempt = Box::pin(attempt(job, program));
        match poll!(&mut attempt) {
            std::task::Poll::Ready((job, outcome)) => conclude(&worker, job, outcome),
            std::task::Poll::Pending => {
                let worker = worker.clone();
                tokio::spawn(async move {
                    let (job, outcome) = attempt.await;
                    conclude(&worker, job, outcome);
                    worker.board.wakers.runners.notify_one();
                });
            }
        }
        if now - *turn_began.get_or_insert(now) > TURN {
            tokio::task::yield_now().await;
            turn_began = None;
        }
    }
}

async fn attempt(job: Job, program: Arc<Program>) -> (Job, Outcome) {
    let attempt = Attempt { entry: job.entry.clone(), services: job.tenure.clone() };
    let stopped = |verdict| Outcome { verdict, usage: Usage::default() };
    if job.tenure.is_cancelled(&job.entry.uid) {
        return (job, stopped(Verdict::Cancelled));
    }
    job.tenure
        .announce(|| report::started(Some(&job.entry), Some((&job.handler, &job.release)), job.tenure.queue.now()));
    let outcome = tokio::select! {
        biased;
        outcome = program.run(attempt, &job.handler.seat.turns) => outcome,
        () = job.tenure.ended.cancelled() => stopped(Verdict::Interrupted),
        () = job.tenure.cancellation(&job.entry.uid) => stopped(Verdict::Cancelled),
    };
    (job, outcome)
}

fn conclude(worker: &Worker, job: Job, Outcome { verdict, usage }: Outcome) {
    let (Job { entry, handler, release, .. }, run) = (&job, Run::new(&verdict, usage));
    let is_canary = handler.is_canary(release);
    if let Some(canary) =
        handler.canary.as_ref().filter(|_| !matches!(verdict, Verdict::Interrupted | Verdict::Cancelled))
    {
        canary.note_run(entry, is_canary, run.failure.is_some());
    }
    let (policy, version) = (release.terms.policy(&entry.class), release.version.number);
    let ran = Ran { entry, policy, handler: &handler.name, version, is_canary };
    let settlement = ran.settle(verdict, || job.tenure.queue.now());
    worker.board.finish(job, settlement, run);
}
