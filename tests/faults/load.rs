//! Entries that are many, or awkward. bench/scenarios/faults.js times the same moves.

use super::*;

#[test]
fn a_hundred_thousand_jobs_that_fall_due_at_once_all_move() {
    const JOBS: u32 = 100_000;
    on_both_drivers("", |stage| {
        stage.deploy_probe("--timeout 10m");
        // Its one slot is taken, so that the jobs stay where they are put.
        let worker = stage.worker("--concurrency 1");
        stage.push("probe", json!({ "sleep_ms": 600_000 }));
        worker.starts(1);
        let (mut zadd, due) = (redis::cmd("ZADD"), now(&stage));
        zadd.arg("quiote_queue:delayed");
        for uid in 0..JOBS {
            zadd.arg(due).arg(format!(r#"{{"uid":"{uid}","job_class":"probe"}}"#));
        }
        stage.redis.query::<()>(&zadd);
        stage.reaches(json!({ "delayed": 0, "ready": JOBS, "processing": 1 }));
    });
}

#[test]
fn awkward_params_keep_their_bytes_through_recovery() {
    let params = r#"{"sleep_ms": 600000,"n":9007199254740993,"f":1.10,"e":[],"o":{},"s":"\u0000\/é"}"#;
    on_both_drivers("", |stage| {
        stage.deploy_probe("");
        let mut crashed = stage.worker("--lease 500ms");
        // Recovery has to give the second one its uid.
        stage.zadd(1, format!(r#"{{"uid":"u1","job_class":"probe","params":{params}}}"#));
        stage.zadd(1, format!(r#" {{"params":{params},"job_class":"probe"}}"#));
        crashed.starts(2);
        crashed.kill();

        stage.deploy("bare", "--name probe --class probe --keep-results 1h");
        let _heir = stage.worker("--lease 500ms");
        for start in crashed.events("start") {
            assert_eq!(stage.result(&start.uid)["result"]["params"], params);
        }
        stage.ends_with(2, 0);
    });
}
