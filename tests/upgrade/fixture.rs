//! A Redis as the first release left it, with every kind of stored thing in it.
//!
//! Each line of the fixture is a command that restores it. An argument that is not text is `{"base64": …}`.

use base64::prelude::*;

use super::*;

const FIXTURE: &str = "tests/data/format-1.jsonl";
const KEYS: &str = "ready processing stream delayed result meta leases owned crashes held lanes turns gates checkpoints progress \
                    cancelled schedules schedule_times flow unique batches batch_thens batch_order dead dead_entries dead_order \
                    dead_causes handlers changes component kv kv_sizes trial costs grants workers";

fn restored() -> Stage {
    let stage = Stage::new();
    let bytes = |argument: Value| match argument {
        Value::String(text) => text.into_bytes(),
        encoded => BASE64_STANDARD.decode(encoded["base64"].as_str().unwrap()).unwrap(),
    };
    for line in std::fs::read_to_string(repository().join(FIXTURE)).unwrap().lines() {
        let arguments: Vec<Value> = serde_json::from_str(line).unwrap();
        stage.redis.query::<()>(redis::Cmd::new().arg(Vec::from_iter(arguments.into_iter().map(bytes))));
    }
    stage
}

#[test]
fn format_1_opens_whole_and_its_jobs_run() {
    let stage = restored();
    for kind in KEYS.split_whitespace() {
        assert!(stage.keys("*").iter().any(|key| key.split(':').nth(1) == Some(kind)), "there is no {kind}");
    }
    let show = |uid: &str| stage.run(&format!("jobs show {uid} --json")).json();
    assert_eq!(show("kept")["result"], json!([5]));
    assert_eq!(show("resumed")["progress"]["note"], "half");
    assert_eq!(["later", "marked", "dead"].map(|uid| show(uid)["state"].take()), ["delayed", "cancelled", "dead"]);
    assert_eq!(stage.run("push a --unique key --json").json()["uid"], "later");
    assert_eq!(stage.run("failed list --json").json_lines().len(), 2);
    assert_eq!(stage.run("schedule list --json").json_lines().len(), 2);
    assert_eq!(stage.run("handlers show a --json").json()["canary"], json!({ "version": 3, "percent": 99 }));
    assert_eq!(stage.status()["rate"], json!({ "starts": 9000, "window": 1000 }));

    for command in [
        "rollback a",
        "resume --handler a",
        "resume --handler keyed",
        "resume --queue streamed",
        "failed retry dead",
        "schedule remove nightly",
    ] {
        stage.run(command).ok();
    }
    let _worker = stage.worker("--lease 1s --queue quiote_queue,streamed");
    stage.deploy("capable", "--name unknown --class unknown --keep-results 1h");
    let results =
        ["resumed", "large", "ready", "held", "keyed-1", "keyed-2"].map(|uid| stage.result(uid)["result"].take());
    assert_eq!(json!(results), json!([[null, "saved"], ["saved"], [5, "v2"], [], [], []]));
    stage.reaches(json!({ "cancelled": 1, "dead": 2, "delayed": 1, "processing": 0, "ready": 0, "held": 2 }));
    let mut held = Vec::from_iter(
        stage.run("jobs list --state held --json").json_lines().into_iter().map(|mut job| job["job_class"].take()),
    );
    held.sort_by_key(Value::to_string);
    assert_eq!(held, ["after", "tick"], "the batch has ended, and the schedule has fired");
    until("the stream's job", || stage.run("status --json --queue streamed").json()["done"] == 2);
    assert_eq!(stage.run("rollback a --json").json()["version"], 1);
}

#[test]
#[ignore = "rewrites the fixture; scripts/test-upgrade --write-fixture runs it"]
fn write() {
    let stage = Stage::new();
    let run = |line: &str| drop(run_released(&stage, line));
    let push = |flags: &str, jobs: Value| {
        stage.write("jobs", jobs.as_array().unwrap().iter().map(|job| format!("{job}\n")).collect::<String>());
        run(&format!("push --file jobs {flags}"));
    };
    let deploy = |flags: &str| {
        run(&format!("deploy '{}' --keep-results 30d --timeout 1h --max-attempts 1 {flags}", guest("capable")))
    };
    ["v1", "v2", "v3 --canary 99%"].iter().for_each(|it| deploy(&format!("--name a --class a --setting version={it}")));
    deploy("--name keyed --class keyed --key /0 --rate-per-key 9/1s --max-concurrent 5");
    run("pause --handler keyed");
    run("limit 9000/1s");
    push("--batch", json!([{ "uid": "kept", "job_class": "a", "params": [{ "increment": ["n", 5] }] }]));
    push("--queue streamed --driver stream", json!([{ "job_class": "a", "params": [] }]));
    let resume = |state: &str| json!({ "resume": state });
    let resumed =
        json!({ "uid": "resumed", "job_class": "a", "params": [{ "progress": [1, 2, "half"] }, resume("saved")] });
    push(
        "--then after",
        json!([
            { "uid": "held", "job_class": "unknown" },
            { "uid": "keyed-1", "job_class": "keyed" },
            { "uid": "keyed-2", "job_class": "keyed" },
            { "uid": "dead", "job_class": "a", "params": [{ "fail": 9 }] },
        ]),
    );
    push("", json!([{ "uid": "later", "job_class": "a", "unique": "key", "at": "2200-01-01T00:00:00Z" }, resumed]));
    stage.lpush("not JSON");

    let work = || Running::start(&mut released(&stage, "work --lease 1s --queue quiote_queue,streamed"));
    let mut worker = work();
    worker.logs("saved a checkpoint");
    stage.reaches(json!({ "done": 1, "dead": 2, "held": 3, "processing": 1 }));
    until("the counts", || {
        ["progress", "trial:*", "costs:*", "flow:*"].iter().all(|key| !stage.keys(&format!("*:{key}")).is_empty())
    });
    worker.kill();

    // The next recovers that job as a suspect, and holds it.
    run("pause --handler a");
    let mut worker = work();
    stage.reaches(json!({ "held": 4 }));
    deploy("--name stuck --class stuck");
    stage.lpush(
        json!({ "uid": "large", "job_class": "stuck", "params": [resume("saved")], "padding": "x".repeat(5000) })
            .to_string(),
    );
    worker.logs("saved a checkpoint");
    worker.kill();

    run("pause --queue streamed");
    push("--queue streamed", json!([{ "job_class": "a", "params": [] }]));
    push(
        "",
        json!([
            { "uid": "ready", "job_class": "a", "params": [{ "read": "n" }, { "setting": "version" }] },
            { "uid": "marked", "job_class": "a" },
        ]),
    );
    run("jobs cancel marked");
    run("schedule add tick tick --every 1s --unique");
    run("schedule add nightly a --cron '30 2 * * *' --zone Europe/Berlin");
    let lines = stage.keys("*").into_iter().flat_map(|key| commands_for(&stage.redis, &key));
    std::fs::write(repository().join(FIXTURE), lines.map(|line| format!("{line}\n")).collect::<String>()).unwrap();
}

fn commands_for(redis: &Server, key: &str) -> Vec<Value> {
    let read = |line: &str| -> Vec<Value> {
        let encode = |bytes: Vec<u8>| match String::from_utf8(bytes) {
            Ok(text) => json!(text),
            Err(error) => json!({ "base64": BASE64_STANDARD.encode(error.as_bytes()) }),
        };
        redis.call::<Vec<Vec<u8>>>(&line.replace("KEY", key)).into_iter().map(encode).collect()
    };
    let mut commands = match &*redis.call::<String>(&format!("TYPE {key}")) {
        "string" => vec![json!(["SET", key, read("MGET KEY")[0]])],
        "list" => Vec::from_iter(read("LRANGE KEY 0 -1").iter().map(|entry| json!(["RPUSH", key, entry]))),
        "hash" => Vec::from_iter(read("HGETALL KEY").chunks(2).map(|pair| json!(["HSET", key, pair[0], pair[1]]))),
        "zset" => Vec::from_iter(
            read("ZRANGE KEY 0 -1 WITHSCORES").chunks(2).map(|pair| json!(["ZADD", key, pair[1], pair[0]])),
        ),
        _ => {
            let groups: Vec<std::collections::HashMap<String, redis::Value>> =
                redis.call(&format!("XINFO GROUPS {key}"));
            let cursor: String = redis::from_redis_value(groups[0]["last-delivered-id"].clone()).unwrap();
            let messages: Vec<(String, (String, String))> = redis.call(&format!("XRANGE {key} - +"));
            let messages = messages.into_iter().map(|(id, (field, entry))| json!(["XADD", key, id, field, entry]));
            messages.chain([json!(["XGROUP", "CREATE", key, "jobcell", cursor])]).collect()
        }
    };
    // Short lives are lengthened, so that none ends in the middle of the test.
    let life: i64 = redis.call(&format!("TTL {key}"));
    commands.extend((life >= 0).then(|| json!(["EXPIRE", key, life.max(3600).to_string()])));
    commands
}
