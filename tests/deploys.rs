//! Changing handlers under a running fleet.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::support::*;

/// The probe with a custom section added, which makes it a new component.
pub fn probe_variant(stage: &Stage, variant: u8) -> String {
    let mut wasm = std::fs::read(guest("probe")).unwrap();
    wasm.extend([0, 3, 1, b'v', variant]);
    stage.write("variant/probe.wasm", wasm).display().to_string()
}

/// Pushes jobs for as long as `during` runs, and returns how many.
pub fn with_jobs_flowing(stage: &Stage, params: &Value, during: impl FnOnce()) -> usize {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let stopped = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let producer = scope.spawn(|| {
            let mut pushed = 0;
            while !stopped.load(Relaxed) {
                stage.lpush(json!({ "uid": pushed.to_string(), "job_class": "probe", "params": params }).to_string());
                pushed += 1;
                std::thread::sleep(std::time::Duration::from_millis(3));
            }
            pushed
        });
        let stop = Stop(&stopped);
        during();
        drop(stop);
        producer.join().unwrap()
    })
}

#[test]
fn twenty_deploys_and_rollbacks_lose_fail_and_repeat_no_job() {
    let stage = Stage::with_probe("--max-attempts 100");
    let mut workers = [stage.worker(""), stage.worker("")];
    let pushed = with_jobs_flowing(&stage, &json!({ "sleep_ms": 20 }), || {
        for round in 1..=20 {
            let component = probe_variant(&stage, round % 4);
            let deployed =
                stage.run(&format!("deploy '{component}' --class probe --max-attempts {round} --json")).json();
            assert_eq!(deployed["workers"], 2);
            let version_of_next_job = || stage.run("push probe --wait").json()["max_attempts"].clone();
            assert_eq!(version_of_next_job(), round);
            stage.run("rollback probe").ok();
            assert_eq!(version_of_next_job(), 100);
        }
    }) + 40;
    stage.ends_with(pushed, 0);
    workers.iter_mut().for_each(Running::stop);
    let starts: Vec<_> = workers.iter().flat_map(|worker| worker.events("start")).map(|event| event.uid).collect();
    assert_eq!((starts.len(), starts.iter().collect::<HashSet<_>>().len()), (pushed, pushed));
    assert!(workers.iter().all(|worker| worker.count("job failed") == 0 && !worker.events("start").is_empty()));
}

#[test]
fn a_running_job_finishes_on_the_version_that_it_started_with() {
    let stage = Stage::with_probe("--keep-results 1h");
    let worker = stage.worker("");
    let uid = stage.push("probe", json!({ "sleep_ms": 1500 }));
    worker.starts(1);
    stage.deploy("bare", "--name probe --class probe");
    assert_eq!(stage.result(&uid)["result"]["runs"], 1);
}

#[test]
fn jobs_that_come_before_their_handler_run_in_order_once_it_is_there() {
    let stage = Stage::new();
    let worker = stage.worker("--concurrency 1");
    stage.push_many("probe", (0..500).map(|tag| json!({ "tag": tag })));
    stage.reaches(json!({ "held": 500, "ready": 0, "processing": 0 }));
    assert!(stage.run("status").ok().contains("500 held: no handler serves probe"));
    stage.run("push probe '{\"tag\":500}' --wait --timeout 1s").fails(1, &["no handler serves probe"]);

    stage.deploy_probe("--max-attempts 1");
    stage.push_many("probe", (501..600).map(|tag| json!({ "tag": tag })));
    stage.ends_with(600, 0);
    worker.starts(600);
    assert_eq!(worker.events("start").into_iter().map(|event| event.tag).collect::<Vec<_>>(), Vec::from_iter(0..600));
}

#[test]
fn a_worker_that_cannot_prepare_a_version_stops_its_deploy() {
    let stage = Stage::with_probe("");
    stage.write("jobcell.toml", "[handler.'*']\nmax_memory = '128MiB'");
    let _worker = stage.worker("");
    let deploy = format!("deploy '{}' --class probe --memory 1GiB", guest("probe"));
    stage.run(&deploy).fails(1, &["nothing was deployed", r#"`max_memory = "1GiB"` under [handler."probe"]"#]);
    assert_eq!(stage.run("handlers list --json").json()["version"], 1);
}

#[test]
fn a_worker_leaves_what_it_may_not_serve_to_those_that_may() {
    let stage = Stage::with_probe("--memory 1GiB");
    stage.write("strict.toml", "[handler.'*']\nmax_memory = '128MiB'");
    let strict = stage.worker("--config strict.toml");
    strict.logs("cannot serve a handler");
    stage.push_many("probe", vec![json!({}); 5]);
    stage.reaches(json!({ "held": 5 }));
    assert!(stage.run("status").ok().contains("no worker can serve probe"));
    stage.drain("");
    stage.ends_with(5, 0);
    assert!(strict.events("start").is_empty());
}

#[test]
fn taking_a_class_needs_saying_so_and_removal_gives_it_back() {
    let stage = Stage::new();
    stage.deploy("probe", "--class a.* --class b");
    let _worker = stage.worker("");
    for class in ["a.x", "a.*", "b"] {
        stage
            .run(&format!("deploy '{}' --class {class}", guest("bare")))
            .fails(1, &["`probe` already serves", "--take-over"]);
    }
    stage.deploy("bare", "--class a.x --class b --take-over");
    stage.deploy("probe", "--class a.* --class b");
    let is_bare = |class| stage.run(&format!("push {class} --wait")).json().get("class").is_some();
    assert_eq!(["a.x", "a.y", "b"].map(is_bare), [true, false, true]);
    stage.run("handlers remove bare").ok();
    assert_eq!(["a.x", "b"].map(is_bare), [false, false]);
}

#[test]
fn ten_versions_are_kept_and_older_components_leave_redis_and_the_cache() {
    let stage = Stage::new();
    let cache = stage.dir().join("cache");
    let worker = Running::start(stage.command("work").env("JOBCELL_CACHE_DIR", &cache));
    worker.logs("worker is ready");
    for variant in 1..=12 {
        let core = format!("(memory $memory 1) (func $handle (type $handle) i32.const {})", variant * 8);
        let component = wat_guest(stage.dir(), "small", &core);
        stage.run(&format!("deploy '{}' --class small", component.display())).ok();
    }
    assert_eq!(stage.run("handlers show small --json").json()["versions"].as_array().unwrap().len(), 10);
    assert_eq!((stage.keys("*:component:*").len(), cache.read_dir().unwrap().count()), (10, 10));
    stage.run("rollback small --to 2").fails(1, &["no version 2", "3, 4"]);
    assert_eq!(stage.run("rollback small --to 3 --json").json()["version"], 3);
    stage.run("rollback small").fails(1, &["no version before 3"]);
    stage.run("rollback smal").fails(1, &["did you mean `small`"]);
}

#[test]
fn namespaces_keep_handlers_apart() {
    let stage = Stage::new();
    assert!(
        stage
            .run(&format!("deploy '{}' --class probe --namespace staging", guest("probe")))
            .ok()
            .contains("no worker is running")
    );
    stage.push("probe", json!({}));
    stage.drain("");
    stage.reaches(json!({ "held": 1 }));
    stage.drain("--namespace staging");
    stage.ends_with(1, 0);
}
