//! One handler takes all that it can of something, and its neighbour's jobs must still run.

mod ceilings;
mod redis;
mod worker;

use crate::support::*;

const NEIGHBOURS: usize = 20;
const FOR_EVER: u64 = 3_600_000;

/// With the handlers `greedy` and `probe`, which is its neighbour.
fn beside_greedy(stage: Stage, flags: &str) -> Stage {
    stage.deploy_probe("");
    stage.deploy("greedy", &format!("--class 'greedy*' --timeout 2h {flags}"));
    stage
}

fn push_greedy(stage: &Stage, jobs: usize, params: Value) {
    stage.push_many("greedy", vec![params; jobs]);
}

#[track_caller]
fn neighbours_run(stage: &Stage, worker: &Running) {
    let before = worker.events("end").len();
    stage.push_many("probe", vec![json!({}); NEIGHBOURS]);
    until("the neighbour's jobs", || worker.events("end").len() >= before + NEIGHBOURS);
}

#[track_caller]
fn at_least(stage: &Stage, count: &str, least: u64) {
    until(&format!("{least} {count}"), || stage.status()[count].as_u64().unwrap() >= least);
}
