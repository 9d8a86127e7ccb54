//! No order, size or sameness of entries makes a script long, and nothing stored wedges a worker.

use super::*;

fn calls(stage: &Stage, command: &str) -> u64 {
    let stats = stage.redis.call::<String>("INFO commandstats");
    let line = stats.lines().find_map(|line| line.strip_prefix(&format!("cmdstat_{command}:calls="))).unwrap();
    line.split(',').next().unwrap().parse().unwrap()
}

#[test]
fn identical_entries_that_fail_take_linear_time() {
    let stage = Stage::with_probe("--backoff 1h");
    let entry = json!({ "uid": "twin", "job_class": "probe", "params": { "fail": 1, "quiet": true } }).to_string();
    stage.redis.query::<()>(redis::cmd("LPUSH").arg("quiote_queue:ready").arg(vec![entry; 2000]));
    stage.drain("");
    assert_eq!(stage.status()["delayed"], 2000);
    assert!(calls(&stage, "zadd") < 5000);
}

#[test]
fn a_worker_that_cannot_go_on_gives_up_its_jobs() {
    let stage = Stage::with_probe("");
    let proxy = Proxy::to(&stage.redis);
    let stuck = stage.worker(&format!("--lease 1s --redis {}", proxy.url()));
    stage.push("probe", json!({ "sleep_ms": 1000 }));
    stuck.starts(1);
    proxy.rewrite(r#""paused":false"#, r#""paused":"odd""#);
    stuck.logs("given up for lack of progress");
    drop(stuck);
    let _heir = stage.worker("--lease 1s");
    stage.ends_with(1, 0);
}

#[test]
fn a_due_time_that_was_meant_otherwise_is_named() {
    let stage = Stage::new();
    for time in ["20300131", "1800", "1900000000000"] {
        stage.run(&format!("push a --at {time}")).fails(2, &["Unix seconds", "2030-01-31T09:00:00Z"]);
        stage.write("jobs", format!(r#"{{"job_class":"a","available_at":{time}}}"#));
        stage.run("push --file jobs").fails(1, &["line 1", "Unix seconds"]);
    }
    stage.write("jobs", r#"{"job_class":"a","params":{"x":NaN}}"#);
    stage.run("push --file jobs").fails(1, &["line 1", "no NaN"]);

    stage.zadd(1_900_000_000_000, r#"{"job_class":"a"}"#);
    for command in ["status", "doctor", "jobs list"] {
        assert!(stage.run(command).ok().contains("not milliseconds"), "{command}");
    }
    stage.worker("").logs("not milliseconds");
}

#[test]
fn a_traceparent_that_w3c_calls_invalid_is_refused() {
    let stage = Stage::new();
    let [trace, span] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
    for invalid in
        [format!("ff-{trace}-{span}-01"), format!("00-{:032}-{span}-01", 0), format!("00-{trace}-{:016}-01", 0)]
    {
        stage.run(&format!("push a --traceparent {invalid}")).fails(2, &["W3C"]);
    }
    stage.run(&format!("push a --traceparent 00-{trace}-{span}-00")).ok();
}
