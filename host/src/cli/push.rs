use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::output::{self, bar, note, say};
use super::{Context, job_file, wrong_call};
use crate::config::Period;
use crate::job::{Due, JobResult, NewBatch, NewJob, Trace, from_unix_seconds};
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
    /// Add nothing while a job with this key is waiting or running
    #[arg(long, value_name = "KEY", conflicts_with = "file")]
    unique: Option<String>,
    /// Push the file as a batch, and print its id
    #[arg(long, requires = "file")]
    batch: bool,
    /// Push the file as a batch, with a job of this class to run once all of it has ended
    #[arg(long, value_name = "CLASS", requires = "file")]
    then: Option<String>,
    /// The params of that job, as JSON
    #[arg(long, value_name = "PARAMS", requires = "then")]
    then_params: Option<String>,
    /// A W3C traceparent, which follows the job into its logs, requests and follow-ups
    #[arg(long, conflicts_with = "file")]
    traceparent: Option<Trace>,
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
    if let Ok(seconds) = text.parse() {
        return from_unix_seconds(seconds);
    }
    text.parse()
        .ok()
        .context("give a time with its offset, such as 2030-01-31T09:00:00Z or 2030-01-31T09:00+01:00, or Unix seconds")
}

pub fn new_job(class: &str, params: Option<&str>) -> Result<NewJob> {
    NewJob::from_json(class, params.unwrap_or("null")).map_err(wrong_call)
}

impl Args {
    async fn push_file(&self, context: &Context, file: &Path, due: Due) -> Result<()> {
        let then = self.then.as_ref().map(|class| new_job(class, self.then_params.as_deref())).transpose()?;
        let mut jobs = job_file::read(file, due)?;
        let batch = (self.batch || then.is_some()).then(|| NewBatch::new(&mut jobs, then));
        let (queue, bar) = (self.queue(context).await?, bar("pushing", jobs.len() as u64));
        let all = queue.push_with_progress(&jobs, batch.as_ref(), |pushed| bar.set_position(pushed as u64)).await;
        bar.finish_and_clear();
        let pushed = all?.iter().filter(|job| !job.duplicate).count();
        let (duplicates, batch) = (jobs.len() - pushed, batch.map(|batch| batch.id));
        context.report(&json!({ "pushed": pushed, "duplicates": duplicates, "batch": batch }), || {
            let skipped = if duplicates > 0 {
                format!(", and skipped {}", plural(duplicates, "duplicate"))
            } else {
                String::new()
            };
            let batch = batch.as_ref().map(|id| format!(" as batch {id}")).unwrap_or_default();
            say(format_args!("pushed {}{batch}{skipped}", plural(pushed, "job")))
        })
    }

    async fn queue(&self, context: &Context) -> Result<Queue> {
        let (queue, durability) =
            (context.queue().await?, Durability { replicas: self.wait_replicas, disk: self.wait_disk });
        if durability == Durability::default() { Ok(queue) } else { queue.with_durability(durability).await }
    }

    pub async fn run(self, context: &Context) -> Result<()> {
        let due = self.delay.map(|delay| Due::After(delay.0)).or(self.at.map(Due::At)).unwrap_or_default();
        if let Some(file) = &self.file {
            return self.push_file(context, file, due).await;
        }
        let class = self.class.as_deref().unwrap_or_default();
        let mut job = new_job(class, self.params.as_deref())?.due(due).trace(self.traceparent.clone());
        if let Some(key) = &self.unique {
            job = job.unique(key).map_err(wrong_call)?;
        }
        let queue = self.queue(context).await?;
        let pushed = queue.push(if self.wait { job.keep_result(KEEP_AWAITED_RESULT) } else { job }).await?;
        if pushed.duplicate {
            let news = format!("nothing was pushed, since job {} has that key", pushed.uid);
            ensure!(!self.wait, "{news}; follow it with `jobcell jobs show`");
            note(news);
        }
        if !self.wait {
            return context.report(&pushed, || say(&pushed.uid));
        }
        let uid = pushed.uid;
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
