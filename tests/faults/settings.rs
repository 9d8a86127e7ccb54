//! A server that is full or set up wrongly, and a machine with the wrong time.

use std::process::Command;

use super::*;

#[test]
fn a_full_redis_refuses_pushes_and_still_drains() {
    on_both_drivers("--maxmemory-policy noeviction", |stage| {
        stage.deploy_probe("--max-attempts 2 --backoff 10ms --keep-results 1h");
        let mut crashed = stage.worker("--lease 500ms");
        stage.push("probe", json!({ "sleep_ms": 1000 }));
        crashed.starts(1);
        crashed.kill();
        stage.push_many("probe", (0..300).map(|n| json!({ "fail": n % 3, "quiet": true })));
        stage.push("unknown", json!({}));
        stage.zadd(1, r#"{"job_class":"probe"}"#);
        // No amount of draining gets under this.
        stage.redis.call::<()>("CONFIG SET maxmemory 1");
        stage.run("push probe").fails(1, &["is full"]);

        let mut worker = stage.worker("--lease 1s");
        stage.reaches(json!({ "done": 202, "dead": 100, "held": 1, "ready": 0, "processing": 0, "delayed": 0 }));
        assert_eq!(stage.run("failed forget --all").ok(), "forgot 100 jobs\n");
        assert_eq!(worker.count("is full"), 0);

        stage.redis.call::<()>("CONFIG SET maxmemory 0");
        stage.run("push probe --wait").ok();
        worker.stop();
    });
}

#[test]
fn a_worker_refuses_a_redis_that_would_evict_jobs() {
    for config in ["", "--rename-command CONFIG ''"] {
        let stage = Stage::on(Server::start(&format!("--maxmemory 100mb --maxmemory-policy allkeys-lru {config}")));
        stage.run("work --stop-when-empty").fails(1, &["allkeys-lru", "maxmemory-policy noeviction"]);
    }
    for harmless in ["--maxmemory-policy allkeys-lru", "--maxmemory 100mb --maxmemory-policy volatile-lru"] {
        Stage::on(Server::start(harmless)).drain("");
    }
}

#[test]
fn a_key_of_the_wrong_type_is_named_and_costs_no_job() {
    on_both_drivers("", |stage| {
        stage.deploy_probe("--max-attempts 2 --backoff 10ms");
        stage.redis.call::<()>("SET quiote_queue:ready mine");
        for line in ["work", "push probe", "status"] {
            stage.run(line).fails(1, &["quiote_queue:ready is a string and must be a list"]);
        }
        stage.redis.call::<()>("DEL quiote_queue:ready");

        // The key goes wrong between a job's start and its release, or its discard, which would write there.
        let (proxy, socket) = (Proxy::to(&stage.redis), stage.redis.url());
        let worker = stage.worker(&format!("--redis {}", proxy.url()));
        for (round, (action, key)) in [("release", "delayed"), ("discard", "dead_causes")].into_iter().enumerate() {
            let (mut other, key) = (redis::Client::open(&*socket).unwrap(), format!("quiote_queue:{key}"));
            let spoil = redis::Cmd::set(&key, "mine");
            proxy.cut_at(Moment::Before, move |command| {
                String::from_utf8_lossy(command).contains(&format!(r#""action":"{action}""#))
                    && spoil.exec(&mut other).is_ok()
            });
            stage.push("probe", json!({ "fail": round + 1 }));
            worker.logs(&format!("{key} is a string"));
            stage.redis.call::<()>(&format!("DEL {key}"));
            stage.ends_with(1, round);
        }
        assert_eq!(stop_and_count_starts(&mut [worker]), 4);
    });
}

/// A worker whose wall clock is off by `offset`. Under `faketime` itself it would be a grandchild, and outlive the test.
fn skewed_worker(stage: &Stage, offset: &str, flags: &str) -> Running {
    let asked = Command::new("faketime").args(["-m", "-f", offset, "printenv", "LD_PRELOAD"]).output();
    let library = String::from_utf8(asked.expect("run scripts/setup faketime").stdout).unwrap();
    let mut command = stage.command(&format!("work {flags}"));
    command.env("LD_PRELOAD", library.trim()).env("FAKETIME", offset).env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let worker = Running::start(&mut command);
    worker.logs("worker is ready");
    worker
}

#[test]
fn a_clock_that_is_five_minutes_off_starts_no_job_early_and_takes_no_lease() {
    let stage = Stage::with_probe("--backoff 280s --timeout 10m");
    let began = now(&stage);
    stage.zadd(began + 280, r#"{"uid":"later","job_class":"probe"}"#);
    // Each takes one job that fails, and then one that fills it.
    let workers = [("-5m", -300), ("+0", 0), ("+5m", 300)].map(|(offset, seconds)| {
        let (worker, before) = (skewed_worker(&stage, offset, "--lease 2s --concurrency 1"), now(&stage));
        stage.push_many("probe", [json!({ "fail": 1 }), json!({ "sleep_ms": 600_000 })]);
        worker.starts(2);
        let its_time = worker.events("start")[0].micros / 1_000_000;
        assert!((before..=now(&stage)).contains(&its_time.saturating_add_signed(-seconds)), "its clock is not off");
        worker
    });
    await_renewals(&stage, 3, 3000);

    stage.reaches(json!({ "delayed": 4, "processing": 3, "ready": 0 }));
    let (earliest, latest) = (began + 280, now(&stage) + 281);
    assert_eq!(stage.redis.call::<u32>(&format!("ZCOUNT quiote_queue:delayed {earliest} {latest}")), 4);
    until("status to show them all", || stage.status()["workers"].as_array().unwrap().len() == 3);
    assert_eq!(workers.map(|worker| worker.events("start").len()), [2; 3]);
}
