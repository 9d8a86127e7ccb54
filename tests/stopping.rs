//! Workers that are asked to stop.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn each_signal_lets_running_jobs_finish_and_takes_no_more() {
    let stage = Stage::with_probe("");
    for (round, signal) in [Signal::TERM, Signal::INT, Signal::USR2].into_iter().enumerate() {
        stage.push_many("probe", [json!({ "sleep_ms": 1500 }), json!({})]);
        let mut worker = stage.worker("--concurrency 1");
        worker.starts(1);
        worker.signal(Signal::CONT);
        worker.signal(signal);
        assert_eq!(worker.exit_code(), Some(0));
        stage.reaches(json!({ "done": round + 1, "ready": 1, "processing": 0, "workers": [] }));
        stage.redis.call::<()>("DEL quiote_queue:ready");
    }
    let lasting = |key: &String| stage.redis.call::<i64>(&format!("TTL {key}")) < 0;
    assert_eq!(Vec::from_iter(stage.keys("quiote_queue:*").into_iter().filter(lasting)), ["quiote_queue:meta"]);
}

#[test]
fn past_the_grace_or_a_second_signal_jobs_go_back_untouched() {
    let stage = Stage::with_probe("");
    stage.push_many("probe", [json!({ "sleep_ms": 600_000 }), json!({ "spin_ms": 600_000 })]);
    let ready = || {
        let mut entries: Vec<String> = stage.redis.call("LRANGE quiote_queue:ready 0 -1");
        entries.sort();
        entries
    };
    let before = ready();
    for (grace, signals) in [("100ms", 1), ("1h", 2)] {
        let mut worker = stage.worker(&format!("--grace {grace}"));
        worker.starts(2);
        for _ in 0..signals {
            worker.signal(Signal::TERM);
            worker.logs("stopping");
        }
        assert_eq!(worker.exit_code(), Some(0));
        assert_eq!(ready(), before);
    }
}

#[test]
fn a_job_never_runs_on_a_stopping_worker_and_another_at_once() {
    let stage = Stage::with_probe("");
    let mut stopping = stage.worker("--lease 1s");
    stage.push("probe", json!({ "sleep_ms": 3000 }));
    stopping.starts(1);
    let mut other = stage.worker("--lease 1s");
    stopping.stop();
    stage.ends_with(1, 0);
    other.stop();
    assert!(other.events("start").is_empty());
}

#[test]
fn max_jobs_is_exact() {
    let stage = Stage::with_probe("");
    stage.push_many("probe", vec![json!({}); 1000]);
    stage.run("work --max-jobs 123").ok();
    stage.reaches(json!({ "done": 123, "ready": 877, "processing": 0 }));
}

/// With a job that a killed worker had, and whose lease has run out.
fn after_a_kill() -> Stage {
    let stage = Stage::with_probe("");
    let mut killed = stage.worker("--lease 1s");
    stage.push("probe", json!({ "sleep_ms": 1000 }));
    killed.starts(1);
    killed.kill();
    stage.reaches(json!({ "abandoned": 1 }));
    stage
}

#[test]
fn a_killed_workers_jobs_are_not_stranded_by_short_lived_ones() {
    let stage = after_a_kill();
    assert_eq!(stage.drain("--lease 2s").events("end").len(), 1);

    let stage = after_a_kill();
    stage.push("probe", json!({}));
    assert_eq!(stage.start("work --max-jobs 1 --lease 2s").exit_code(), Some(0));
    stage.reaches(json!({ "done": 1, "ready": 1, "processing": 0 }));
}

#[test]
fn doctor_sees_a_killed_workers_jobs_and_recover_returns_them() {
    let stage = after_a_kill();
    let report = stage.run("doctor").ok();
    assert!(report.contains("gone silent has 1 job") && !report.contains("has an owner"), "{report}");
    assert_eq!(stage.run("recover --json").json()["job_class"], "probe");
    assert_eq!(stage.run("recover --yes --json").json()["recovered"], 1);
    stage.reaches(json!({ "ready": 1, "processing": 0 }));
}

#[test]
fn stop_when_empty_waits_for_all_its_queues_at_once() {
    let stage = Stage::new();
    stage.deploy("capable", "--class a");
    stage.push("a", json!([{ "log": "waiting" }, { "await": "go" }]));
    let mut worker = stage.start("work --stop-when-empty --queue quiote_queue --queue idle");
    worker.logs("waiting info");
    stage.run(r#"push a '[{"write":["go",1]}]' --queue idle"#).ok();
    assert_eq!(worker.exit_code(), Some(0));
    stage.ends_with(1, 0);
}

#[test]
fn stop_when_empty_fails_if_jobs_are_left_that_it_cannot_serve() {
    for has_neighbour in [false, true] {
        let stage = Stage::with_probe("");
        stage.redis.call::<()>(&format!("DEL {}", stage.keys("*:component:*")[0]));
        has_neighbour.then(|| stage.deploy("bare", "--class other"));
        stage.push("probe", json!({}));
        let cache = stage.dir().join("cache");
        stage
            .run_with("work --stop-when-empty", |it| it.env("JOBCELL_CACHE_DIR", &cache))
            .fails(1, &["jobs are left", "deploy it again"]);
        stage.write("jobcell.toml", "handler.probe.secrets = { key = { env = 'NOT_SET' } }");
        stage.run("work --stop-when-empty").fails(1, &["jobs are left", "NOT_SET"]);
        stage.reaches(json!({ "held": 1, "dead": 0 }));
    }
}
