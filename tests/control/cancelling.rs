//! A uid means one live job, which a cancel ends wherever it is.

use rustix::process::Signal;

use crate::support::*;

fn push_as(stage: &Stage, uid: &str, mut job: Value) {
    job["uid"] = uid.into();
    stage.write("job", job.to_string());
    stage.run("push --file job").ok();
}

fn sleeper() -> Value {
    json!({ "job_class": "probe", "params": { "sleep_ms": 3_000_000 } })
}

#[test]
fn a_waiting_job_is_gone_at_once_and_its_batch_and_key_know() {
    for driver in ["list", "stream"] {
        let stage = Stage::with_probe(&format!("--keep-results 1h --driver {driver}"));
        let lines = [
            json!({ "uid": "held", "job_class": "none", "unique": "a" }),
            json!({ "uid": "delayed/é", "job_class": "probe", "unique": "b", "delay": "7d" }),
        ];
        stage.write("batch", format!("{}\n{}", lines[0], lines[1]));
        stage.run(&format!("push --file batch --then after --driver {driver}")).ok();
        stage.drain("");
        stage.push_many("probe", vec![json!({}); 5000]);
        let ready = stage.push("probe", json!({}));
        // As PHP spells it.
        stage.lpush(r#"{"job_class":"probe","uid":"raw\/\u00e9"}"#);
        stage.push_many("probe", vec![json!({}); 5000]);
        for uid in ["held", "delayed/é", &ready, "raw/é"] {
            stage.run(&format!("jobs cancel {uid}")).ok();
            stage.run(&format!("jobs cancel {uid}")).fails(1, &["already ended"]);
        }
        stage.reaches(json!({ "cancelled": 4, "ready": 10_001, "delayed": 0, "held": 0 }));
        assert_eq!(stage.result(&ready)["kind"], "cancelled");
        let batch = stage.run("batches list --json").json();
        assert!(batch["failed"] == 2 && batch["finished_at"].is_number(), "{batch}");
        for key in ["cancelled", "cancel_leases", "unique", "held", "lanes", "turns", "gates"] {
            assert_eq!(stage.keys(&format!("quiote_queue:{key}")), [""; 0]);
        }
    }
}

#[test]
fn a_running_job_is_stopped_even_in_a_loop_and_is_not_retried() {
    let stage = Stage::with_probe("--keep-results 1h --timeout 1h");
    let mut fleet = Fleet::start(&stage, "");
    let uids = ["spin_ms", "sleep_ms"].map(|how| stage.push("probe", json!({ how: 3_000_000 })));
    fleet.await_starts(2);
    fleet.kill_busy();
    fleet.await_starts(3);
    for uid in &uids {
        stage.run(&format!("jobs cancel {uid}")).ok();
        assert_eq!(stage.result(uid)["kind"], "cancelled");
    }
    stage.ends_with(0, 0);
    let done = stage.push("probe", json!({}));
    stage.result(&done);
    stage.run(&format!("jobs cancel {done}")).fails(1, &["already ended"]);
}

#[test]
fn a_cancel_of_an_ended_or_unknown_job_touches_no_later_one() {
    let stage = Stage::with_probe("");
    let _worker = stage.worker("");
    // It keeps the queue from being swept.
    stage.run("push probe --delay 1h").ok();
    for done in 1..=2 {
        stage.run("jobs cancel order-1").fails(1, &["no job order-1", "already ended"]);
        push_as(&stage, "order-1", json!({ "job_class": "probe" }));
        stage.reaches(json!({ "done": done, "cancelled": 0 }));
    }
}

#[test]
fn the_mark_of_a_cancel_that_was_cut_short_lapses() {
    let stage = Stage::with_probe("");
    let proxy = Proxy::to(&stage.redis);
    push_as(&stage, "order-1", json!({ "job_class": "probe", "unique": "k", "delay": "1h" }));
    proxy.hold_at(|command| String::from_utf8_lossy(command).contains(r#""search""#));
    let cancel = stage.start(&format!("jobs cancel order-1 --redis {}", proxy.url()));
    until("the mark", || stage.keys("*:cancelled").len() == 1);
    drop(cancel);
    assert_eq!(stage.run("jobs show order-1 --json").json()["state"], "delayed");
    assert_eq!(stage.run("push probe --unique k").ok().trim(), "order-1");
    let _worker = stage.worker("");
    until("it to lapse", || stage.keys("*:cancel*").is_empty());
}

#[test]
fn an_earlier_job_with_the_same_uid_does_not_stand_for_the_live_one() {
    let stage = Stage::with_probe("--max-attempts 1 --timeout 1h --keep-results 1h");
    let worker = stage.worker("");
    push_as(&stage, "u", json!({ "job_class": "probe", "params": { "fail": 1 } }));
    stage.dead_letter("u");
    push_as(&stage, "u", sleeper());
    assert_eq!(stage.keys("*:result:u"), [""; 0]);
    worker.starts(2);
    assert_eq!(stage.run("jobs show u --json").json()["state"], "processing");
    stage.run("jobs cancel u").ok();
    push_as(&stage, "u", json!({ "job_class": "probe" }));
    stage.reaches(json!({ "done": 1, "dead": 1, "cancelled": 1, "processing": 0 }));
    drop(worker);
    push_as(&stage, "u", sleeper());
    stage.push_many("probe", vec![json!({}); 5000]);
    assert_eq!(stage.run("jobs show u --json").json()["state"], "ready");
}

#[test]
fn a_job_is_taken_from_a_worker_that_does_not_answer() {
    let stage = Stage::with_probe("--timeout 1h --max-concurrent 1");
    let mut worker = stage.worker("--lease 1h");
    push_as(&stage, "u", sleeper());
    worker.starts(1);
    worker.signal(Signal::STOP);
    stage.run("jobs cancel u").ok();
    stage.reaches(json!({ "cancelled": 1, "processing": 0 }));
    push_as(&stage, "u", json!({ "job_class": "probe" }));
    stage.drain("");
    worker.signal(Signal::CONT);
    worker.logs("job was cancelled");
    worker.stop();
    stage.reaches(json!({ "done": 1, "cancelled": 1, "processing": 0, "ready": 0 }));
}

#[test]
fn a_job_that_was_taken_stops_and_leaves_the_next_with_its_uid_alone() {
    let stage = Stage::new();
    stage.deploy("capable", "--class a --timeout 1h");
    let worker = stage.worker("--lease 1h");
    let job = |steps: Value| json!({ "job_class": "a", "params": steps });
    let checkpoint = || stage.redis.call::<Option<String>>("HGET quiote_queue:checkpoints u");
    push_as(&stage, "u", job(json!([{ "save": "first" }, { "await": "go" }, { "save": "old" }, { "await": "never" }])));
    eventually("its checkpoint", checkpoint);
    worker.signal(Signal::STOP);
    stage.run("jobs cancel u").ok();
    push_as(&stage, "u", job(json!([{ "write": ["go", 1] }, { "resume": "new" }])));
    worker.signal(Signal::CONT);
    worker.logs("saved a checkpoint");
    let owned = &stage.keys("*:owned:*")[0];
    until("the old job to be settled", || !stage.redis.call::<bool>(&format!("HEXISTS {owned} withdrawn")));
    assert_eq!(checkpoint().as_deref(), Some(r#""new""#));
    stage.reaches(json!({ "cancelled": 1, "processing": 1, "done": 0 }));
}

#[test]
fn cancels_at_the_same_time_each_give_the_right_answer() {
    let stage = Stage::new();
    let uids = Vec::from_iter((0..60).map(|number| format!("job-{}", number * 37 % 60)));
    for number in 0..60 {
        let params = json!(["x".repeat(600_000)]);
        stage.lpush(json!({ "uid": format!("job-{number}"), "job_class": "a", "params": params }).to_string());
    }
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| stage.run("jobs cancel ghost").fails(1, &["no job ghost"]));
        }
    });
    std::thread::scope(|scope| {
        for some in uids.chunks(6) {
            scope.spawn(|| some.iter().for_each(|uid| _ = stage.run(&format!("jobs cancel {uid}")).ok()));
        }
    });
    stage.reaches(json!({ "cancelled": 60, "ready": 0 }));
}

#[test]
fn an_entry_that_cannot_be_read_can_be_cancelled_and_an_empty_uid_is_no_job() {
    let stage = Stage::new();
    stage.zadd(4_000_000_000, r#"{"uid":"bad","job_class":"a","params":3}"#);
    stage.zadd(4_000_000_000, "not JSON");
    stage.run("jobs cancel ''").fails(1, &["no job"]);
    for job in stage.run("jobs list --json").json_lines() {
        stage.run(&format!("jobs cancel {}", job["uid"].as_str().unwrap())).ok();
    }
    stage.reaches(json!({ "cancelled": 2, "delayed": 0 }));
}

#[test]
fn a_job_that_a_php_worker_has_is_left_to_it() {
    let stage = Stage::new();
    stage.redis.call::<()>(r#"LPUSH quiote_queue:processing '{"uid":"u","job_class":"a"}'"#);
    stage.run("jobs cancel u").fails(1, &["jobcell recover"]);
    assert_eq!(stage.keys("*:cancel*"), [""; 0]);
}

#[test]
fn a_job_with_no_uid_can_be_watched_and_cancelled() {
    let stage = Stage::new();
    stage.deploy("capable", "--class a --timeout 1h");
    let _worker = stage.worker("");
    stage.lpush(
        json!({ "job_class": "a", "params": [{ "progress": [1, 2, "half"] }, { "await": "never" }] }).to_string(),
    );
    stage.zadd(4_000_000_000, r#"{"job_class":"a"}"#);
    let list = || Some(stage.run("jobs list --json").json_lines());
    let jobs = eventually("progress", || list().filter(|jobs| jobs[0]["progress"]["note"] == "half"));
    for job in &jobs {
        let uid = job["uid"].as_str().unwrap();
        assert_eq!(stage.run(&format!("jobs show {uid} --json")).json()["state"], job["state"]);
        stage.run(&format!("jobs cancel {uid}")).ok();
    }
    stage.reaches(json!({ "cancelled": 2, "processing": 0, "delayed": 0 }));
}

#[test]
fn cancels_that_race_deploys_all_stop_their_jobs() {
    let stage = Stage::with_probe("--timeout 1h");
    let mut worker = stage.worker("--grace 1h");
    let uids = Vec::from_iter((0..30).map(|_| stage.push("probe", sleeper()["params"].take())));
    worker.starts(uids.len());
    // With jobs ending all the time, each change of handlers has settlements to flush.
    stage.deploy("probe", "--name busy --class busy");
    stage.push_many("busy", vec![json!({ "quiet": true }); 20_000]);
    for (uid, change) in uids.iter().zip(["pause", "resume"].iter().cycle()) {
        let mut change = stage.start(&format!("{change} --handler probe"));
        stage.run(&format!("jobs cancel {uid}")).ok();
        change.exit_code();
    }
    worker.stop();
    assert_eq!(stage.status()["cancelled"], uids.len());
}
