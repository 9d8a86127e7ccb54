//! `push_many COUNT` pushes that many small jobs, and prints the seconds that took.

use jobcell::{NewJob, Queue, Redis};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let count: u64 = std::env::args().nth(1).unwrap_or_default().parse()?;
    let redis = Redis::connect(&std::env::var("JOBCELL_REDIS_URL")?).await?;
    let queue = Queue::open(&redis, "quiote_queue").await?;

    let began = std::time::Instant::now();
    let jobs = (0..count).map(|n| NewJob::new("tiny", &serde_json::json!({ "n": n })));
    queue.push_all(&jobs.collect::<jobcell::Result<Vec<_>>>()?).await?;
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}
