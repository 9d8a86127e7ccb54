//! Each row of the outcome table, and the limits that lead to them.

use crate::support::*;

#[test]
fn each_way_to_fail_has_its_kind_and_its_attempts() {
    let stage = Stage::new();
    stage.deploy("misbehave", "--class misbehave.* --timeout 1s --memory 32MiB --backoff 10ms");
    let _worker = stage.worker("");
    let rows = [
        ("error", "error", 3, "invalid digit"),
        ("panic", "trap", 3, "panicked at src/lib.rs:"),
        ("exit", "trap", 3, "exited with status 1"),
        ("spin", "timeout", 3, "timeout of 1s"),
        ("sleep", "timeout", 3, "timeout of 1s"),
        ("discard", "discarded", 1, "can never succeed"),
        ("snooze", "discarded", 1, "until_ms"),
        ("memory", "memory", 1, "32MiB"),
        ("stack", "stack", 1, "stack"),
        ("quota", "quota", 1, "1MiB"),
    ];
    let uids = rows.map(|(class, ..)| stage.push(&format!("misbehave.{class}"), json!({ "n": 1 })));
    stage.ends_with(0, rows.len());
    for ((class, kind, attempts, words), uid) in rows.into_iter().zip(&uids) {
        let letter = stage.dead_letter(uid);
        assert_eq!((&letter["kind"], &letter["attempts"]), (&json!(kind), &json!(attempts)), "{class}");
        assert!(letter["message"].as_str().unwrap().contains(words), "{letter}");
        assert_eq!((&letter["params"], &letter["version"]), (&json!({ "n": 1 }), &json!(1)));
    }
    let panic = stage.dead_letter(&uids[1]);
    assert!(panic["message"].as_str().unwrap().ends_with(": this job always panics"), "{panic}");
    assert!(panic["backtrace"].as_str().unwrap().contains("misbehave::panic"), "{panic}");
    assert!(panic["output"].as_str().unwrap().contains("this job always panics"));
}

#[test]
fn a_retry_waits_out_its_backoff_and_a_snooze_spends_no_attempt() {
    let stage = Stage::with_probe("--backoff 300ms --keep-results 1m");
    stage.deploy("misbehave", "--class misbehave.* --max-attempts 1");
    let worker = stage.worker("");
    let uid = stage.push("probe", json!({ "fail": 1 }));
    assert_eq!(stage.result(&uid)["result"]["attempt"], 2);
    worker.starts(2);
    let starts = worker.events("start");
    assert!(starts[1].micros - starts[0].micros >= 299_000);

    let until = jiff::Timestamp::now().as_millisecond() + 1500;
    assert_eq!(stage.run(&format!(r#"push misbehave.snooze '{{"until_ms":{until}}}' --wait"#)).json(), 1);
    assert!(jiff::Timestamp::now().as_millisecond() >= until);
}

#[test]
fn cpu_time_is_limited_apart_from_wall_time() {
    let stage = Stage::new();
    let run = |params| stage.run(&format!("run '{}' --class probe --cpu 200ms '{params}'", guest("probe")));
    run(json!({ "sleep_ms": 400 })).ok();
    run(json!({ "spin_ms": 50_000 })).fails(1, &["timeout", "200ms of CPU time"]);
}

#[test]
fn a_failure_job_gets_the_dead_letter_and_never_triggers_another() {
    let stage = Stage::new();
    stage.deploy("misbehave", "--class misbehave.* --on-failure misbehave.discard");
    let uid = stage.push("misbehave.stack", json!([1]));
    stage.drain("");
    stage.ends_with(0, 2);
    let report = &stage.run("failed list --json --class misbehave.discard").json()["params"];
    assert_eq!((&report["uid"], &report["kind"], &report["params"]), (&json!(uid), &json!("stack"), &json!([1])));
}

#[test]
fn a_class_may_have_its_own_policy_and_change_a_kinds_action() {
    let stage = Stage::new();
    let project = repository().join("examples/misbehave");
    for part in ["Cargo.toml", "Cargo.lock", "src", "jobcell-guest"] {
        std::os::unix::fs::symlink(project.join(part), stage.dir().join(part)).unwrap();
    }
    let manifest = "name = 'm'\nclasses = ['misbehave.*']\nbackoff = '0'\non = { trap = 'discard' }\n\
                    [class.'misbehave.error']\nmax_attempts = 5";
    stage.write("handler.toml", manifest);
    stage.run_with("deploy", |command| command.env("CARGO_TARGET_DIR", repository().join("target/guests/copies"))).ok();
    let uids = ["misbehave.panic", "misbehave.error"].map(|class| stage.push(class, json!({})));
    stage.drain("");
    assert_eq!(uids.map(|uid| stage.dead_letter(&uid)["attempts"].clone()), [1, 5]);
}

#[test]
fn results_are_kept_only_when_asked_for() {
    let stage = Stage::with_probe("--max-attempts 1");
    let _worker = stage.worker("");
    stage.push("probe", json!({}));
    stage.ends_with(1, 0);
    assert!(stage.keys("*:result:*").is_empty());

    assert_eq!(stage.run("push probe --wait --json").json()["status"], "done");
    stage.run(r#"push probe '{"fail":1}' --wait"#).fails(1, &["(error)", "told to fail"]);
    for key in stage.keys("*:result:*") {
        assert!(stage.redis.call::<i64>(&format!("TTL {key}")) > 0);
    }
}

#[test]
fn an_instance_is_fresh_unless_the_handler_reuses_them() {
    let stage = Stage::with_probe("");
    stage.deploy("probe", "--name reuser --class reuser --isolation handler");
    stage.deploy("probe", "--name neighbour --class neighbour --isolation handler");
    let _worker = stage.worker("");
    let runs = |class| stage.run(&format!("push {class} --wait")).json()["runs"].clone();
    assert_eq!(["probe", "probe", "reuser", "reuser", "neighbour"].map(runs), [1, 1, 1, 2, 1]);
}

#[test]
fn a_delayed_job_waits_for_its_time() {
    let stage = Stage::with_probe("");
    let worker = stage.worker("");
    stage.run("push probe --delay 1h").ok();
    let pushed_at = jiff::Timestamp::now().as_microsecond().cast_unsigned();
    stage.run("push probe --delay 700ms --wait").ok();
    worker.starts(1);
    assert!(worker.events("start")[0].micros >= pushed_at + 699_000);
    stage.reaches(json!({ "delayed": 1, "done": 1 }));
}
