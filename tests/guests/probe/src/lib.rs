//! Does what its params say, and prints when it starts and ends, so that tests can count runs.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use jobcell_guest::{Failure, Job, Result, Value, json};
use serde::Deserialize;

jobcell_guest::handlers! {
    "*" => probe,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Orders {
    /// Repeated in the lines that it prints.
    tag: Value,
    quiet: bool,
    sleep_ms: u64,
    spin_ms: u64,
    fill_mib: usize,
    /// How many attempts fail.
    fail: u32,
    /// Fails under this `max_attempts`, which tests use to tell versions apart.
    fail_under: u32,
}

static RUNS_IN_THIS_INSTANCE: AtomicU32 = AtomicU32::new(0);

fn probe(orders: Orders, job: &Job) -> Result<Value> {
    let say = |event: &str| -> Result {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros();
        if !orders.quiet {
            println!("{event} {now} {} {}", job.max_attempts, orders.tag);
        }
        Ok(())
    };
    say("start")?;
    let filled: Vec<_> = (0..orders.fill_mib).map(|_| black_box(vec![1_u8; 1 << 20])).collect();
    if orders.sleep_ms > 0 {
        std::thread::sleep(Duration::from_millis(orders.sleep_ms));
    }
    if orders.spin_ms > 0 {
        let began = Instant::now();
        while began.elapsed() < Duration::from_millis(orders.spin_ms) {}
    }
    drop(filled);
    say("end")?;
    if job.attempt <= orders.fail || job.max_attempts == orders.fail_under {
        return Err(Failure::retry(format!("attempt {} was told to fail", job.attempt)));
    }
    let runs = RUNS_IN_THIS_INSTANCE.fetch_add(1, Relaxed) + 1;
    Ok(json!({ "attempt": job.attempt, "max_attempts": job.max_attempts, "runs": runs }))
}
