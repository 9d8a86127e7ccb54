//! Takes as much of a worker or of Redis as its params say.

use std::hint::black_box;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jobcell_guest::{Failure, FollowUp, Job, Result, checkpoint, json};
use serde::Deserialize;

jobcell_guest::handlers! {
    "*" => greedy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Orders {
    /// Whether to print a line as it starts.
    says: bool,
    /// Mapped, and never touched.
    reserve_mib: usize,
    /// One at a time, with a sleep of `step_ms` after each.
    fill_mib: usize,
    step_ms: u64,
    sleep_ms: u64,
    spin_ms: u64,
    /// How many times to sleep and spin.
    rounds: Option<u32>,
    /// How many jobs to push that each do the same.
    forks: usize,
    /// The size of each of the follow-ups that are due in 300 days.
    hoard_kib: Vec<usize>,
    checkpoint_kib: usize,
    result_kib: usize,
    /// Fails with a message of this size.
    discard_kib: usize,
}

fn greedy(orders: Orders, job: &Job) -> Result<Option<String>> {
    if orders.says {
        println!("started attempt {}", job.attempt);
    }
    let _reserved = black_box(Vec::<u8>::with_capacity(orders.reserve_mib << 20));
    let mut filled = Vec::new();
    for _ in 0..orders.fill_mib {
        filled.push(black_box(vec![1_u8; 1 << 20]));
        pause(orders.step_ms);
    }
    if orders.checkpoint_kib > 0 {
        checkpoint::save(&text(orders.checkpoint_kib))?;
    }
    for _ in 0..orders.rounds.unwrap_or(1) {
        pause(orders.sleep_ms);
        let began = Instant::now();
        while orders.spin_ms > 0 && began.elapsed() < Duration::from_millis(orders.spin_ms) {}
    }
    for _ in 0..orders.forks {
        FollowUp::new(&job.class, json!({ "forks": orders.forks }))?.push()?;
    }
    for kib in orders.hoard_kib {
        FollowUp::new(&job.class, json!({ "hoard": text(kib) }))?.delay(Duration::from_hours(300 * 24)).push()?;
    }
    if orders.discard_kib > 0 {
        return Err(Failure::discard(text(orders.discard_kib)));
    }
    Ok((orders.result_kib > 0).then(|| text(orders.result_kib)))
}

fn pause(millis: u64) {
    if millis > 0 {
        sleep(Duration::from_millis(millis));
    }
}

fn text(kib: usize) -> String {
    "x".repeat(kib << 10)
}
