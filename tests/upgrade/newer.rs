//! What a later jobcell may store, which this one must pass through.

use super::*;

fn record(stage: &Stage, name: &str) -> Value {
    serde_json::from_str(&stage.redis.call::<String>(&format!("HGET {{jobcell}}:handlers {name}"))).unwrap()
}

fn edit_record(stage: &Stage, name: &str, edit: impl FnOnce(&mut Value)) {
    let mut record = record(stage, name);
    edit(&mut record);
    stage.redis.query::<()>(redis::cmd("HSET").arg("{jobcell}:handlers").arg(name).arg(record.to_string()));
}

#[test]
fn unknown_keys_of_a_handler_outlast_every_change_to_it() {
    let stage = Stage::with_probe("");
    edit_record(&stage, "probe", |record| {
        (record["new"], record["versions"][0]["new"]) = (json!(1), json!(2));
        let manifest = &mut record["versions"][0]["manifest"];
        (manifest["new"], manifest["class"]) = (json!([3]), json!({ "probe": { "max_attempts": 7, "new": 4 } }));
    });
    let (before, worker) = (record(&stage, "probe"), stage.worker(""));
    worker.logs("keys that this one ignores");
    assert_eq!(stage.run("push probe --wait").json()["max_attempts"], 7);
    stage.deploy_probe("");
    for command in ["pause --handler probe", "rollback probe", "handlers show probe"] {
        stage.run(command).ok();
    }
    let after = record(&stage, "probe");
    assert_eq!((&after["new"], &after["versions"][0]), (&before["new"], &before["versions"][0]));
}

#[test]
fn a_handler_that_cannot_be_read_holds_up_no_other() {
    let stage = Stage::with_probe("");
    for name in ["odd", "damaged"] {
        stage.deploy("probe", &format!("--name {name} --class {name}"));
        stage.push(name, json!({}));
    }
    edit_record(&stage, "odd", |record| record["versions"][0]["manifest"]["isolation"] = json!("tenant"));
    edit_record(&stage, "damaged", |record| *record = json!("?"));
    let worker = stage.worker("");
    stage.run("push probe --wait").ok();
    worker.logs("upgrade this one");
    stage.reaches(json!({ "held": 2 }));
    stage.run("handlers show damaged").fails(1, &["deploy it again"]);
    stage.deploy("probe", "--name damaged --class damaged");
    stage.reaches(json!({ "held": 1, "done": 2 }));
}

#[test]
fn unknown_marks_of_a_job_outlast_its_retries() {
    let stage = Stage::with_probe("--max-attempts 2 --backoff 0");
    stage.lpush(r#"{"uid":"u","job_class":"probe","params":{"fail":9},"jobcell":{"new":{"a":[1]}}}"#);
    stage.drain("");
    stage.run("failed retry u").ok();
    let entry: Value = serde_json::from_str(&stage.redis.call::<String>("LINDEX quiote_queue:ready 0")).unwrap();
    assert_eq!(entry["jobcell"], json!({ "new": { "a": [1] } }));
}

#[test]
fn unknown_gates_and_kinds_of_failure_hide_no_others() {
    let stage = Stage::with_probe("--max-attempts 1");
    stage.redis.call::<()>("HSET quiote_queue:gates moon:full 1");
    let [odd, _] = [(); 2].map(|()| stage.push("probe", json!({ "fail": 1 })));
    stage.drain("");
    let letter = stage.redis.call::<String>(&format!("HGET quiote_queue:dead {odd}")).replace(r#""error""#, r#""new""#);
    stage.redis.query::<()>(redis::cmd("HSET").arg("quiote_queue:dead").arg(&odd).arg(letter));
    assert_eq!(stage.run("failed list --json").json_lines().len(), 2);
    stage.run("failed retry --all").ok();
    stage.reaches(json!({ "ready": 2, "dead": 0 }));
    assert_eq!(stage.keys("*:dead*"), [""; 0]);
}
