use anyhow::Result;

use super::Context;
use super::output::{say, table};
use crate::config::Rate;
use crate::ops::status::{Status, status};
use crate::text::{OneLine, ago, roughly_in_seconds};

/// Show a queue's counts and its workers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell status --queue mail --json")]
pub struct Args {}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let registry = context.registry().await?;
        for queue in context.queues().await? {
            let status = status(&registry, &queue).await?;
            context.report(&status, || print(&status, queue.now()))?;
        }
        Ok(())
    }
}

fn print(status: &Status, now: jiff::Timestamp) -> Result<()> {
    let counts = &status.counts;
    let [ready, processing, delayed, held, dead, done] =
        [counts.ready, counts.processing, counts.delayed, counts.held, counts.dead, counts.done]
            .map(|count| count.to_string());
    table(
        ["QUEUE", "READY", "PROCESSING", "DELAYED", "HELD", "DEAD", "DONE"],
        [[status.queue.clone(), ready, processing, delayed, held, dead, done]],
    )?;
    if let Some(seconds) = status.oldest_seconds.filter(|seconds| *seconds > 1) {
        say(format_args!("the next ready job has waited {}", roughly_in_seconds(seconds)))?;
    }
    if counts.paused {
        say("the queue is paused; see `jobcell resume`")?;
    }
    if let Some(rate) = counts.rate {
        say(format_args!("the queue is limited to {}; see `jobcell limit`", Rate(rate)))?;
    }
    for held in &status.held_for {
        say(format_args!("{} held: {}", held.jobs, OneLine(&held.reason)))?;
    }
    status.troubles().try_for_each(|(_, trouble)| say(OneLine(&trouble)))?;
    if status.workers.is_empty() {
        return say("\nno worker is running; start one with `jobcell work`");
    }
    say("")?;
    let rows = status.workers.iter().map(|worker| {
        let running = format!("{}/{}", worker.running, worker.concurrency);
        [worker.to_string(), running, ago(worker.started_at, now), worker.jobcell_version.clone()]
    });
    table(["WORKER", "RUNNING", "STARTED", "JOBCELL"], rows)?;
    for worker in status.workers.iter().filter(|worker| !worker.waiting_for_memory.is_empty()) {
        say(format_args!(
            "on {worker}, jobs are waiting for memory: {}",
            OneLine(&worker.waiting_for_memory.join(", "))
        ))?;
    }
    Ok(())
}
