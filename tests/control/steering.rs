//! Unique jobs and pausing.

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
fn a_raw_entrys_unique_key_is_honoured() {
    let stage = Stage::with_probe("");
    let raw = |uid: &str, key: Value| {
        stage.lpush(
            json!({ "uid": uid, "job_class": "probe", "unique": key, "jobcell": { "keep_result": 60 } }).to_string(),
        );
    };
    stage.run("push probe --unique taken --delay 1h").ok();
    raw("first", json!("k"));
    stage.push_many("probe", vec![json!({ "quiet": true }); 500]);
    [("second", json!("k")), ("first", json!("k")), ("late", json!("taken")), ("number", json!(7))]
        .into_iter()
        .for_each(|(uid, key)| raw(uid, key));
    let worker = stage.drain("");
    let mut started = Vec::from_iter(worker.events("start").into_iter().map(|start| start.uid));
    started.sort();
    assert_eq!(started, ["first", "number"]);
    assert_eq!(
        (&stage.result("first")["status"], &stage.result("second")["kind"]),
        (&json!("done"), &json!("cancelled"))
    );
    raw("again", json!("k"));
    assert_eq!(stage.drain("").events("start").len(), 1, "the key is free once its job is done");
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
