//! Real workers on the Redis that people run: behind TLS and ACLs, under Sentinels, and as a Cluster.

mod acls;
mod cluster;
mod doctor;
mod failover;
mod forwarding;
mod tls;

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

/// A stage whose commands go to `url`, and not to its own server.
fn stage_at(url: String) -> Stage {
    let mut stage = Stage::new();
    stage.url = url;
    stage
}

/// Makes `prefix` the queue of every command.
fn use_queue(stage: &Stage, prefix: &str) {
    stage.write("jobcell.toml", format!("queues = ['{prefix}']"));
}

#[track_caller]
fn runs_a_job(stage: &Stage, flags: &str) {
    assert_eq!(stage.run(&format!("push probe --wait --timeout 2m {flags}")).json()["attempt"], 1);
}

/// Keeps jobs in flight before and during `event`. Returns the uids of the pushes that succeeded.
fn with_jobs_flowing(stage: &Stage, push_flags: &str, event: impl FnOnce()) -> Vec<String> {
    /// Ends the pushing even if the test fails.
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let (pushed, stopped) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let _stop = Stop(&stopped);
        scope.spawn(|| {
            while !stopped.load(SeqCst) {
                let push = stage.run(&format!(r#"push probe '{{"sleep_ms":300}}' {push_flags}"#));
                pushed.lock().unwrap().extend((push.code == Some(0)).then(|| push.stdout.trim().to_owned()));
            }
        });
        until("jobs to flow", || stage.status()["done"].as_u64() > Some(0) && pushed.lock().unwrap().len() > 5);
        event();
    });
    pushed.into_inner().unwrap()
}

/// Waits for each of `uids` to run to its end and for the queue to empty. Returns the most starts that any job had.
#[track_caller]
fn all_end(stage: &Stage, worker: &Running, uids: &[String]) -> usize {
    until("every job to end", || {
        let ends = worker.events("end");
        uids.iter().all(|uid| ends.iter().any(|end| end.uid == *uid))
    });
    stage.reaches(json!({ "ready": 0, "processing": 0, "delayed": 0, "held": 0, "dead": 0 }));
    let mut starts = HashMap::<_, usize>::new();
    worker.events("start").into_iter().for_each(|start| *starts.entry(start.uid).or_default() += 1);
    starts.into_values().max().unwrap()
}

#[test]
fn databases_are_apart() {
    let mut stage = Stage::on(Server::listening(""));
    let [first, second] = [1, 2].map(|db| format!("redis://127.0.0.1:{}/{db}", stage.redis.port));
    stage.url = first;
    stage.deploy_probe("");
    let _worker = stage.worker("");
    stage.run(&format!("push probe --redis {second}")).ok();
    runs_a_job(&stage, &format!("--redis {}?db=1", stage.redis.url()));
    stage.ends_with(1, 0);
    assert!(stage.keys("*").is_empty());
    stage.run(&format!("status --redis redis://127.0.0.1:{}/99", stage.redis.port)).fails(1, &["out of range"]);
    stage.url = second;
    stage.reaches(json!({ "ready": 1, "workers": [] }));
}

#[test]
fn other_clients_urls_reach_the_database_that_they_name() {
    let stage = Stage::on(Server::listening(""));
    let (host, socket) = (format!("127.0.0.1:{}", stage.redis.port), stage.redis.url());
    let urls =
        [format!("tcp://{host}?database=2"), format!("{host}/2"), format!("{socket}?database=2&socket_timeout=5")];
    for url in &urls {
        stage.run(&format!("push a --redis {url}")).ok();
    }
    assert_eq!(stage.run(&format!("status --json --redis redis://{host}?db=2")).json()["ready"], urls.len());
    stage.run(&format!("status --redis rediss://{host}?ssl_cert_reqs=none")).fails(2, &["verification", "ca=FILE"]);
}

#[test]
fn data_in_a_newer_format_is_refused_and_left_alone() {
    let deploy = format!("deploy '{}' --class other", guest("probe"));
    for (key, commands) in [
        ("quiote_queue:meta", ["push probe", "failed forget --all", "recover --yes"]),
        ("{jobcell}:meta", [deploy.as_str(), "handlers list", "handlers remove probe"]),
    ] {
        let stage = Stage::with_probe("");
        stage.push("probe", json!({}));
        stage.drain("");
        stage.push("probe", json!({}));
        assert_eq!(stage.redis.call::<u32>(&format!("HINCRBY {key} format 1")), 2);
        let keys = stage.keys("*");
        for command in commands.into_iter().chain(["work --stop-when-empty", "status"]) {
            stage.run(command).fails(1, &[key, "format 2", "upgrade"]);
        }
        assert_eq!((stage.keys("*"), stage.redis.call("LLEN quiote_queue:ready")), (keys, 1));
    }
}
