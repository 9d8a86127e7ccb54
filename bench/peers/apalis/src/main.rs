//! `apalis-peer URL push COUNT`, or `apalis-peer URL work WORKERS BATCH`, at the fastest settings that still ack.

use std::hint::black_box;

use apalis::prelude::*;
use apalis_redis::{Config, RedisStorage};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Tiny {
    n: u64,
}

async fn run(job: Tiny) -> Result<(), BoxDynError> {
    black_box(job.n);
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxDynError> {
    let args: Vec<String> = std::env::args().collect();
    let storage = async |batch| {
        let config = Config::default().queue("bench").batch_size(batch).emit_events(false).lock_tasks(false);
        apalis_redis::connect(args[1].as_str())
            .await
            .map(|redis| RedisStorage::<Tiny, _>::new(redis).with_config(config))
    };
    let count: u64 = args[3].parse()?;
    if args[2] == "push" {
        let mut storage = storage(1000).await?;
        for first in (0..count).step_by(1000) {
            storage.push_bulk((first..count.min(first + 1000)).map(|n| Tiny { n }).collect()).await?;
        }
        return Ok(());
    }
    let (batch, mut workers) = (args[4].parse()?, Vec::new());
    for index in 0..count {
        let worker =
            WorkerBuilder::new(format!("worker-{index}")).backend(storage(batch).await?).concurrency(batch).build(run);
        workers.push(worker.run());
    }
    println!("ready");
    futures::future::try_join_all(workers.into_iter().map(tokio::spawn)).await?;
    Ok(())
}
