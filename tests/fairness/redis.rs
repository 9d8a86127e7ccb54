//! What jobs leave in Redis.

use super::*;

fn used_mib(stage: &Stage, field: &str) -> u64 {
    stage.redis.info(field).parse::<u64>().unwrap() >> 20
}

fn limit_redis(stage: &Stage, bytes: u64) {
    stage.redis.call::<()>(&format!("CONFIG SET maxmemory {bytes}"));
}

fn with_max_stored(size: &str, flags: &str) -> (Stage, Running) {
    let stage = beside_greedy(Stage::new(), flags);
    stage.write("jobcell.toml", format!("[handler.greedy]\nmax_stored = '{size}'"));
    let worker = stage.worker("");
    (stage, worker)
}

#[test]
fn a_handler_that_pushes_two_of_itself_cannot_take_redis_far_past_its_limit() {
    let stage = beside_greedy(Stage::new(), "");
    let worker = stage.worker("");
    stage.run("push greedy --wait").ok();
    stage.zadd(now_micros() / 1_000_000 + 2, json!({ "job_class": "probe" }).to_string());
    limit_redis(&stage, 6 << 20);
    push_greedy(&stage, 1, json!({ "forks": 2 }));
    worker.logs("Redis had no room");
    until("the neighbour", || worker.events("end").len() == 1);
    until("the bomb to wait", || stage.run("status").ok().contains("waiting for room in Redis"));
    assert!(used_mib(&stage, "used_memory_peak") < 14, "{}", stage.redis.info("used_memory_peak_human"));
    assert_eq!(stage.status()["dead"], 0);
}

#[test]
fn a_handler_that_pushes_two_of_itself_dies_out_at_its_quota() {
    let (stage, worker) = with_max_stored("256KiB", "");
    push_greedy(&stage, 1, json!({ "forks": 2 }));
    at_least(&stage, "dead", 1);
    stage.reaches(json!({ "ready": 0, "processing": 0, "held": 0 }));
    neighbours_run(&stage, &worker);
    stage.run(r#"push greedy '{"hoard_kib":[1]}' --wait"#).fails(1, &["max_stored"]);
    stage.run("failed forget --all").ok();
    stage.run(r#"push greedy '{"hoard_kib":[1]}' --wait"#).ok();
}

#[test]
fn follow_ups_and_checkpoints_count_against_the_quota_until_their_jobs_end() {
    let (stage, worker) = with_max_stored("1MiB", "");
    let run = |params: Value| stage.run(&format!("push greedy '{params}' --wait"));
    for _ in 0..3 {
        run(json!({ "checkpoint_kib": 700 })).ok();
    }
    run(json!({ "hoard_kib": [300, 300] })).ok();
    run(json!({ "hoard_kib": [300, 300] })).fails(1, &["quota", "max_stored"]);
    run(json!({ "checkpoint_kib": 700 })).fails(1, &["quota", "max_stored"]);
    assert_eq!(stage.status()["delayed"], 2);
    neighbours_run(&stage, &worker);

    // A job that stays keeps the queue from being swept, so the room can only come from refunds.
    stage.run("push probe --delay 1h").ok();
    for hoard in stage.redis.call::<Vec<String>>("ZRANGE quiote_queue:delayed 1 -1") {
        stage.zadd(0, hoard);
    }
    stage.reaches(json!({ "delayed": 1, "ready": 0, "processing": 0 }));
    run(json!({ "hoard_kib": [300, 300] })).ok();
}

#[test]
fn the_default_quota_stops_a_hoard() {
    let stage = beside_greedy(Stage::new(), "");
    push_greedy(&stage, 45, json!({ "hoard_kib": [2048, 2048, 2048] }));
    let worker = stage.worker("--concurrency 8");
    neighbours_run(&stage, &worker);
    stage.reaches(json!({ "done": 42 + NEIGHBOURS, "dead": 3, "delayed": 42 * 3 }));
}

#[test]
fn jobs_wait_while_kept_results_fill_the_quota_and_none_is_lost() {
    let (stage, worker) = with_max_stored("1MiB", "--keep-results 2s --max-attempts 1");
    push_greedy(&stage, 24, json!({ "result_kib": 100 }));
    worker.logs("kept results");
    assert!(stage.keys("*:result:*").len() <= 10);
    neighbours_run(&stage, &worker);
    stage.ends_with(24 + NEIGHBOURS, 0);
}

#[test]
fn a_full_redis_drains_past_jobs_whose_writes_do_not_fit_and_then_runs_those() {
    for writes in [json!({ "result_kib": 16 }), json!({ "discard_kib": 16 })] {
        let stage = beside_greedy(Stage::new(), "--keep-results 1h --max-attempts 1");
        stage.run("pause").ok();
        let worker = stage.worker("");
        push_greedy(&stage, 600, writes.clone());
        stage.push_many("probe", vec![json!({ "quiet": true }); 2000]);
        limit_redis(&stage, 1);
        stage.run("resume").ok();
        at_least(&stage, "done", 2000);
        stage.reaches(json!({ "ready": 0, "processing": 0 }));
        assert!(stage.status()["held"].as_u64().unwrap() > 200, "{writes}");
        assert!(stage.run("jobs list --state held --limit 3000").ok().contains("waiting for room in Redis"));
        limit_redis(&stage, 0);
        let dead = if writes.get("discard_kib").is_some() { 600 } else { 0 };
        stage.ends_with(2600 - dead, dead);
        drop(worker);
    }
}

#[test]
fn a_redis_that_is_full_of_jobs_that_write_drains_by_itself() {
    for writes in [json!({ "checkpoint_kib": 1 }), json!({ "checkpoint_kib": 900 }), json!({ "result_kib": 16 })] {
        let stage = beside_greedy(Stage::new(), "--max-attempts 1");
        let writes_results = writes.get("result_kib").is_some();
        writes_results.then(|| stage.deploy("greedy", "--class greedy --max-attempts 1 --keep-results 1s"));
        stage.run("pause").ok();
        let _worker = stage.worker("");
        let jobs = if writes["checkpoint_kib"] == 1 { 3000 } else { 150 };
        push_greedy(&stage, jobs, writes);
        limit_redis(&stage, 1);
        stage.run("resume").ok();
        stage.ends_with(jobs, 0);
    }
}

#[test]
fn a_slow_backlog_in_a_full_redis_hides_no_one() {
    let stage = beside_greedy(Stage::new(), "");
    stage.run("pause").ok();
    let worker = stage.worker("--concurrency 32 --grace 0s");
    push_greedy(&stage, 3000, json!({ "sleep_ms": FOR_EVER }));
    stage.push("probe", json!({}));
    limit_redis(&stage, 1);
    stage.run("resume").ok();
    worker.starts(1);
}

#[test]
fn jobs_whose_large_results_do_not_fit_wait_and_status_says_why() {
    let (stage, worker) = with_max_stored("1MiB", "--keep-results 1h --max-attempts 1");
    push_greedy(&stage, 5, json!({ "result_kib": 400, "says": true }));
    stage.reaches(json!({ "done": 2, "held": 3 }));
    until("the reason", || stage.run("status").ok().contains("the kept results of greedy fill its `max_stored`"));
    assert!(worker.count("started attempt") <= 5);
    assert!(stage.run("handlers show greedy").ok().contains("of 1MiB in quiote_queue"));
}

#[test]
fn the_keys_that_a_rate_remembers_count_against_the_quota_until_it_goes() {
    let stage = Stage::with_probe("--key /tag --rate-per-key 1/31d");
    let _worker = stage.worker("");
    let stored = || stage.run("handlers show probe --json").json()["stored"]["quiote_queue"].as_u64().unwrap();
    stage.push_many("probe", (0..100).map(|n| json!({ "tag": n })));
    stage.ends_with(100, 0);
    assert!((50_000..60_000).contains(&stored()));
    stage.deploy_probe("");
    until("the refund", || stored() == 0);
}
