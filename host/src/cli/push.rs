use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use jiff::Timestamp;
use serde_json::json;

use super::output::{self, bar, note, say};
use super::{Context, job_file, wrong_call};
use crate::config::Period;
use crate::job::{Due, JobResult, NewJob};
use crate::ops::status::obstacle;
use crate::store::Queue;
use crate::store::queue::Durability;
use crate::text::{OneLine, plural};

/// Long enough for a waiter that loses its connection to come back.
const KEEP_AWAITED_RESULT: Duration = Duration::from_mins(10);

/// Add one job, or a file of them
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobcell push greet '{\"name\":\"Ada\"}' --wait\n  jobcell push --file jobs.jsonl")]
pub struct Args {
    /// The job's class
    #[arg(required_unless_present = "file")]
    class: Option<String>,
    /// The job's params, as JSON
    params: Option<String>,
    /// A JSON Lines file with a `job_class` and `params` on each line; - is stdin
    #[arg(long, conflicts_with_all = ["class", "wait"])]
    file: Option<PathBuf>,
    /// Run it after this long
    #[arg(long, value_name = "TIME", conflicts_with = "at")]
    delay: Option<Period>,
    /// Run it at this time, as in 2030-01-31T09:00:00Z or in Unix seconds
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    at: Option<Timestamp>,
    /// Wait for the job to end, and print its result
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long; the job stays in the queue
    #[arg(long, value_name = "TIME", requires = "wait")]
    timeout: Option<Period>,
    /// Return only once this many replicas have the job
    #[arg(long, env = "JOBCELL_WAIT_REPLICAS", value_name = "N", default_value = "0")]
    wait_replicas: u32,
    /// Return only once the job is in the append-only file (Redis 7.2 and later)
    #[arg(long, env = "JOBCELL_WAIT_DISK")]
    wait_disk: bool,
}

fn parse_time(text: &str) -> Result<Timestamp> {
    let time = text.parse().map_or_else(|_| text.parse(), Timestamp::from_second);
    time.ok()
        .context("give a time with its offset, such as 2030-01-31T09:00:00Z or 2030-01-31T09:00+01:00, or Unix seconds")
}

impl Args {
    async fn queue(&self, context: &Context) -> Result<Queue> {
        let (queue, durability) =
            (context.queue().await?, Durability { replicas: self.wait_replicas, disk: self.wait_disk });
        if durability == Durability::default() { Ok(queue) } else { queue.with_durability(durability).await }
    }

    pub async fn run(self, context: &Context) -> Result<()> {
        let due = self.delay.map(|delay| Due::After(delay.0)).or(self.at.map(Due::At)).unwrap_or_default();
        if let Some(file) = &self.file {
            let jobs = job_file::read(file, due)?;
            return push_many(context, &self.queue(context).await?, &jobs).await;
        }
        let class = self.class.as_deref().unwrap_or_default();
        let job = NewJob::from_json(class, self.params.as_deref().unwrap_or("null")).map_err(wrong_call)?.due(due);
        let queue = self.queue(context).await?;
        if !self.wait {
            let uid = queue.push(job).await?.uid;
            return context.report(&json!({ "uid": uid }), || say(&uid));
        }
        let uid = queue.push(job.keep_result(KEEP_AWAITED_RESULT)).await?.uid;
        let patience = self.timeout.map_or(Duration::MAX, |period| period.0);
        let Ok(result) = tokio::time::timeout(patience, wait(context, &queue, class, &uid)).await else {
            bail!("job {uid} has not ended after {}; it stays in the queue", Period(patience));
        };
        let result = result.with_context(|| format!("job {uid} was pushed, but cannot be waited for"))?;
        context.report(&result, || match &result {
            JobResult::Done { result: Some(result) } => output::json(result),
            _ => Ok(()),
        })?;
        match result {
            JobResult::Done { .. } => Ok(()),
            JobResult::Failed { kind, message } => bail!("job {uid} failed ({kind}): {message}"),
        }
    }
}

async fn wait(context: &Context, queue: &Queue, class: &str, uid: &str) -> Result<JobResult> {
    let explain = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        // A producer's ACL may keep it from the registry, which is no reason to stop waiting.
        if let Ok(registry) = context.registry().await
            && let Ok(Some(obstacle)) = obstacle(&registry, queue, class).await
        {
            note(format_args!("job {uid} is waiting: {}", OneLine(&obstacle)));
        }
        let mut shown = None;
        loop {
            let progress = queue.progress(uid).await.unwrap_or_default();
            if let Some(progress) = progress.as_ref().filter(|_| progress != shown) {
                note(format_args!("progress: {progress}"));
            }
            shown = progress;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        result = queue.wait_for_result(uid) => result,
        never = explain => never,
    }
}

async fn push_many(context: &Context, queue: &Queue, jobs: &[NewJob]) -> Result<()> {
    let bar = bar("pushing", jobs.len() as u64);
    let pushed = queue.push_with_progress(jobs, None, |pushed| bar.set_position(pushed as u64)).await;
    bar.finish_and_clear();
    let pushed = pushed?.len();
    context.report(&json!({ "pushed": pushed }), || say(format_args!("pushed {}", plural(pushed, "job"))))
}
