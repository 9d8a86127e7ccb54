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
