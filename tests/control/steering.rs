//! Unique jobs, cancelling and pausing.

use crate::support::*;

#[test]
fn a_unique_key_is_taken_until_its_job_ends_whatever_becomes_of_its_worker() {
    let stage = Stage::with_probe("--max-attempts 2 --backoff 100ms");
    let push = |params: Value| stage.run(&format!("push probe '{params}' --unique k --json")).json();
    let first = push(json!({ "sleep_ms": 1500, "fail": 2 }));
    let duplicate = json!({ "uid": first["uid"], "duplicate": true });
    assert_eq!(push(json!({})), duplicate);
    let mut fleet = Fleet::start(&stage, "");
    fleet.kill_busy();
    assert_eq!(push(json!({})), duplicate);
    stage.ends_with(0, 1);
    assert_eq!(push(json!({}))["duplicate"], false);
    stage.ends_with(1, 1);

    let delayed = stage.run("push probe --unique k --delay 1h").ok();
    stage.run(&format!("jobs cancel {delayed}")).ok();
    assert_eq!(push(json!({}))["duplicate"], false);
    stage.reaches(json!({ "done": 2 }));
    assert_eq!(stage.keys("*:unique"), [""; 0]);
}

#[test]
fn a_cancelled_job_never_starts_wherever_it_waits() {
    let stage = Stage::with_probe("");
    let waiting = ["probe", "probe --delay 500ms", "later"].map(|job| stage.run(&format!("push {job}")).ok());
    for uid in &waiting[..2] {
        stage.run(&format!("jobs cancel {uid}")).ok();
    }
    assert_eq!(stage.run(&format!("jobs show {} --json", waiting[0])).json()["state"], "cancelled");
    let mut fleet = Fleet::start(&stage, "");
    stage.reaches(json!({ "held": 1 }));
    stage.run(&format!("jobs cancel {}", waiting[2])).ok();
    fleet.kill(|_| true);
    stage.deploy("probe", "--name later --class later");
    stage.reaches(json!({ "cancelled": 3 }));
    stage.ends_with(0, 0);
    assert!(fleet.starts().is_empty());
    assert_eq!(stage.keys("*:cancelled"), [""; 0]);
}

#[test]
fn a_running_job_is_stopped_even_in_a_loop_and_is_not_retried() {
    let stage = Stage::with_probe("--keep-results 1h --timeout 1h");
    let mut fleet = Fleet::start(&stage, "");
    let uids = ["spin_ms", "sleep_ms"].map(|how| stage.push("probe", json!({ how: 3_000_000 })));
    fleet.await_starts(2);
    fleet.kill_busy();
    fleet.await_starts(3);
    for uid in &uids {
        stage.run(&format!("jobs cancel {uid}")).ok();
        assert_eq!(stage.result(uid)["kind"], "cancelled");
    }
    stage.ends_with(0, 0);
    let done = stage.push("probe", json!({}));
    stage.result(&done);
    stage.run(&format!("jobs cancel {done}")).fails(1, &["already ended"]);
}

#[test]
fn a_pause_outlasts_workers_and_a_resume_runs_what_waited() {
    for (target, waiting) in [("", "ready"), ("--handler probe", "held")] {
        let stage = Stage::with_probe("");
        let mut fleet = Fleet::start(&stage, "");
        stage.run(&format!("pause {target}")).ok();
        stage.push_many("probe", vec![json!({}); 9]);
        stage.run("push probe --wait --timeout 1s").fails(1, &["is paused"]);
        fleet.kill(|_| true);
        stage.drain("");
        stage.reaches(json!({ waiting: 10, "done": 0 }));
        stage.run(&format!("resume {target}")).ok();
        stage.ends_with(10, 0);
    }
}
