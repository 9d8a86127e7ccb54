//! Workers that die or stall.

use std::collections::HashSet;

use rustix::process::Signal;

use crate::deploys::with_jobs_flowing;
use crate::support::*;

#[test]
fn twenty_kills_lose_no_job() {
    let stage = Stage::with_probe("--max-attempts 1");
    let mut workers = [stage.worker("--lease 1s"), stage.worker("--lease 1s")];
    let mut ended = HashSet::new();
    let pushed = with_jobs_flowing(&stage, &json!({ "sleep_ms": 50 }), || {
        for round in 0..20 {
            let victim = &mut workers[round % 2];
            victim.starts(30);
            victim.kill();
            ended.extend(victim.events("end").into_iter().map(|event| event.uid));
            *victim = stage.worker("--lease 1s");
        }
    });
    stage.ends_with(pushed, 0);
    workers.iter_mut().for_each(Running::stop);
    assert!(workers.iter().any(|worker| worker.count("recovered the jobs") > 0));
    ended.extend(workers.iter().flat_map(|worker| worker.events("end")).map(|event| event.uid));
    assert!(
        ended.len() <= pushed && ended.len() > pushed / 2,
        "a killed worker's last lines may be lost, but not most"
    );
}

#[test]
fn a_crash_costs_no_attempt_and_keeps_the_uid() {
    let stage = Stage::with_probe("--max-attempts 1 --keep-results 1h");
    let mut first = stage.worker("--lease 1s");
    stage.lpush(r#"{"job_class":"probe","params":{"sleep_ms":600000}}"#);
    first.starts(1);
    first.kill();
    let uid = &first.events("start")[0].uid;
    stage.deploy("bare", "--name probe --class probe --keep-results 1h");
    let _second = stage.worker("--lease 1s");
    let result = &stage.result(uid)["result"];
    assert_eq!((&result["attempt"], &result["params"]), (&json!(1), &json!(r#"{"sleep_ms":600000}"#)));
}

#[test]
fn jobs_that_outlast_the_lease_start_once() {
    let stage = Stage::with_probe("");
    let mut workers = [stage.worker("--lease 1s --concurrency 2"), stage.worker("--lease 1s --concurrency 2")];
    stage.push_many(
        "probe",
        [
            json!({ "sleep_ms": 3000 }),
            json!({ "spin_ms": 3000 }),
            json!({ "spin_ms": 3000 }),
            json!({ "spin_ms": 3000 }),
        ],
    );
    stage.ends_with(4, 0);
    workers.iter_mut().for_each(Running::stop);
    assert_eq!(workers.iter().map(|worker| worker.events("start").len()).sum::<usize>(), 4);
}

#[test]
fn a_worker_that_stalls_past_its_lease_changes_nothing_and_works_on() {
    let stage = Stage::with_probe("--max-attempts 2 --backoff 0");
    let stalled = stage.worker("--lease 1s");
    stage.push_many("probe", [json!({ "sleep_ms": 1000 }), json!({ "sleep_ms": 1000, "fail": 1 })]);
    stalled.starts(2);
    stalled.signal(Signal::STOP);
    let mut other = stage.worker("--lease 1s");
    stage.ends_with(2, 0);
    other.stop();

    stalled.signal(Signal::CONT);
    stalled.logs("the lease was lost");
    stage.run("push probe --wait").ok();
    stage.ends_with(3, 0);
}

#[test]
fn a_job_that_kills_workers_is_given_up_and_its_neighbours_are_not() {
    let stage = Stage::with_probe("--max-attempts 1");
    stage.push_many("probe", vec![json!({ "sleep_ms": 150 }); 4]);
    let killer = stage.push("probe", json!({ "tag": "killer", "sleep_ms": 600_000 }));
    stage.push_many("probe", vec![json!({ "sleep_ms": 150 }); 4]);
    let (mut worker, mut kills) = (stage.worker("--lease 500ms"), 0);
    until("the killer to be given up", || {
        if worker.events("start").iter().any(|event| event.tag == "killer") {
            worker.kill();
            kills += 1;
            worker = stage.worker("--lease 500ms");
        }
        worker.count("dead letter") > 0
    });
    stage.ends_with(8, 1);
    assert_eq!(stage.dead_letter(&killer)["kind"], "crashed");
    assert!(kills <= 6);
    assert_eq!(stage.keys("*:crashes"), [""; 0]);
}
