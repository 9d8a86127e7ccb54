//! A server that goes away, forgets, or stops being the primary.

use rustix::process::Signal;

use super::*;
use crate::deploys::with_jobs_flowing;

const DURABLE: &str = "--appendonly yes --appendfsync no";

#[test]
fn an_outage_longer_than_a_lease_takes_no_ones_jobs() {
    on_both_drivers(DURABLE, |mut stage| {
        stage.deploy_probe("--timeout 10m");
        let workers = [(); 3].map(|()| stage.worker("--lease 3s --concurrency 2"));
        // No worker can have more than two of the first, so at least two have one.
        stage.push_many("probe", [600_000, 600_000, 600_000, 1000, 1000].map(|ms| json!({ "sleep_ms": ms })));
        let seen = |event| workers.iter().map(|worker| worker.events(event).len()).sum::<usize>();
        until("every job to start", || seen("start") == 5);

        stage.redis.kill();
        until("the short jobs to end", || seen("end") == 2);
        std::thread::sleep(std::time::Duration::from_secs(3));
        stage.redis.restart();
        stage.reaches(json!({ "done": 2, "processing": 3 }));
        await_renewals(&stage, 3, 3000);
        assert_eq!(seen("start"), 5);
        for worker in &workers {
            assert_eq!([worker.count("can renew the lease again"), worker.count("the lease was lost")], [1, 0]);
        }
    });
}

#[test]
fn flushing_the_scripts_goes_unnoticed() {
    let stage = Stage::with_probe("--backoff 10ms");
    let worker = stage.worker("--lease 1s");
    let pushed = with_jobs_flowing(&stage, &json!({ "fail": 1 }), || {
        for round in 1..=20 {
            worker.starts(round * 20);
            stage.redis.call::<()>("SCRIPT FLUSH");
        }
    });
    stage.ends_with(pushed, 0);
    assert_eq!(worker.count("NOSCRIPT"), 0);
    assert_eq!(stop_and_count_starts(&mut [worker]), 2 * pushed);
}

#[test]
fn restarts_from_the_append_only_file_lose_and_repeat_no_job() {
    on_both_drivers(DURABLE, |mut stage| {
        stage.deploy_probe("--max-attempts 2 --backoff 20ms");
        let mut workers = [(); 2].map(|()| stage.worker("--concurrency 20"));
        for round in 1..=3 {
            stage.push_many("probe", (0..150).map(|n| json!({ "sleep_ms": 20, "fail": n % 3 })));
            let starts = || workers.iter().map(|worker| worker.events("start").len()).sum::<usize>();
            until("jobs to be under way", || starts() > round * 250 - 150);
            stage.redis.restart();
        }
        stage.ends_with(300, 150);
        assert_eq!(stop_and_count_starts(&mut workers), 750);
    });
}

#[test]
fn after_a_restart_with_no_data_a_worker_says_what_is_missing_and_holds_jobs() {
    on_both_drivers("", |mut stage| {
        stage.deploy_probe("");
        let (worker, driver) = (stage.worker(""), stage.status()["driver"].clone());
        stage.push("probe", json!({ "sleep_ms": 600_000 }));
        worker.starts(1);

        stage.redis.restart();
        worker.logs("Redis has lost the deployed handlers");
        stage.push("probe", json!({}));
        stage.reaches(json!({ "held": 1, "driver": driver }));
        stage.deploy_probe("");
        stage.ends_with(1, 0);
    });
}

#[test]
fn a_worker_that_missed_the_loss_of_the_data_runs_what_was_deployed_since() {
    let mut stage = Stage::with_probe("--max-attempts 1");
    let worker = stage.worker("");
    worker.signal(Signal::STOP);
    stage.redis.restart();
    stage.deploy_probe("--max-attempts 2");
    stage.push("probe", json!({}));
    worker.signal(Signal::CONT);
    worker.starts(1);
    assert_eq!(worker.events("start")[0].max_attempts, 2);
}

#[test]
fn work_resumes_when_a_demoted_primary_is_promoted_again() {
    for driver in ["list", "stream"] {
        let [ours, other] = [(); 2].map(|()| Server::listening("--repl-diskless-sync-delay 0"));
        let [follow_ours, follow_other] = [&ours, &other].map(|it| format!("REPLICAOF 127.0.0.1 {}", it.port));
        let stage = Stage::on(ours);
        stage.deploy_probe("");
        let worker = stage.worker(&format!("--driver {driver}"));
        stage.push("probe", json!({ "sleep_ms": 1500 }));
        worker.starts(1);
        other.call::<()>(&follow_ours);
        until("the replica to catch up", || other.info("master_link_status") == "up");

        other.call::<()>("REPLICAOF NO ONE");
        stage.redis.call::<()>(&follow_other);
        stage.run_with("push probe", |push| push.env("JOBCELL_REDIS_URL", other.url())).ok();
        stage.reaches(json!({ "ready": 1 }));
        stage.run("push probe").fails(1, &["replica"]);
        assert!(worker.logs("cannot reserve and settle jobs").to_string().contains("replica"));

        stage.redis.call::<()>("REPLICAOF NO ONE");
        stage.ends_with(2, 0);
        assert_eq!(stop_and_count_starts(&mut [worker]), 2);
    }
}
