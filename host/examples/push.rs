use std::time::Duration;

use jobcell::{JobResult, NewJob, Queue, Redis};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let redis = Redis::connect(&std::env::var("JOBCELL_REDIS_URL")?).await?;
    let queue = Queue::open(&redis, "quiote_queue").await?;

    let job = NewJob::new("greet", &serde_json::json!({ "name": "Ada" }))?;
    let pushed = queue.push(job.keep_result(Duration::from_secs(600))).await?;

    match queue.wait_for_result(&pushed.uid).await? {
        JobResult::Done { result } => println!("{}", result.unwrap_or_default()),
        JobResult::Failed { message, .. } => println!("{message}"),
    }
    Ok(())
}
