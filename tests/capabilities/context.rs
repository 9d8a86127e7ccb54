use super::*;

#[test]
fn follow_ups_are_filed_with_the_ack_alone() {
    let stage = Stage::with_probe("--keep-results 1h");
    deploy(&stage, "a", "--push-class probe --max-attempts 3 --backoff 0");
    let mut worker = stage.worker("");
    let push = |tag| json!({ "push": ["probe", { "tag": tag }] });
    job(&stage, "a", json!([push("never"), { "fail": 3 }])).fails(1, &["told to fail"]);
    let uids = job(&stage, "a", json!([push("once"), { "push_in": ["probe", 3600] }, { "fail": 2 }])).json();
    assert_eq!(stage.result(uids[0].as_str().unwrap())["status"], "done");
    stage.reaches(json!({ "done": 2, "dead": 1, "delayed": 1, "ready": 0, "processing": 0 }));

    stage.push("a", json!([push("killed"), { "resume": 0 }]));
    worker.logs("saved a checkpoint");
    worker.kill();
    stage.reaches(json!({ "done": 2, "delayed": 1, "ready": 0, "processing": 1 }));
    assert_eq!(worker.events("start").iter().map(|event| &event.tag).collect::<Vec<_>>(), ["once"]);
}

#[test]
fn follow_ups_are_held_to_their_classes_and_their_number() {
    let stage = Stage::with_probe("");
    stage.write("jobcell.toml", "[handler.a]\nmax_follow_ups = 2");
    deploy(&stage, "a", "");
    let worker = stage.worker("");
    let own = json!({ "push": ["a", []] });
    job(&stage, "a", json!([own, own])).ok();
    job(&stage, "a", json!([own, own, own])).fails(1, &["(quota)", "max_follow_ups"]);
    job(&stage, "a", json!([own, { "push": ["probe", {}] }])).fails(1, &["(error)", "refused to push probe"]);
    job(&stage, "a", json!([{ "push": ["a", "not an object"] }])).fails(1, &["(error)"]);
    worker.logs("push_classes = ['probe']");
    stage.ends_with(3, 3);
}

#[test]
fn log_lines_have_a_level_and_name_their_job() {
    let stage = Stage::new();
    deploy(&stage, "a", "");
    let levels = |flags| {
        let uid = stage.push("a", json!([{ "log": "said" }]));
        let lines = stage.drain(flags).lines().into_iter();
        let said = lines.filter(|line| line["message"].as_str().unwrap().starts_with("said"));
        let level = |line: Value| {
            let level = line["level"].as_str().unwrap().to_lowercase();
            assert_eq!([&line["uid"], &line["class"], &line["message"]], [&uid, "a", &format!("said {level}")]);
            level
        };
        said.map(level).collect::<Vec<_>>()
    };
    assert_eq!(levels(""), ["info", "warn", "error"]);
    assert_eq!(levels("--log-level debug"), ["debug", "info", "warn", "error"]);
}

#[test]
fn progress_is_shown_while_a_job_runs() {
    let stage = Stage::new();
    deploy(&stage, "a", "");
    let worker = stage.worker("");
    let steps =
        json!([{ "log": "begun" }, { "progress": [1, 8, "one"] }, { "progress": [3, 8, "three"] }, { "await": "go" }]);
    let mut waiter = stage.start(&format!("push a '{steps}' --wait"));
    let uid = worker.logs("begun")["uid"].as_str().unwrap().to_owned();
    let show = || stage.run(&format!("jobs show {uid} --json")).json();
    until("progress", || show()["progress"] == json!({ "done": 3, "total": 8, "note": "three" }));
    waiter.logs("three");

    job(&stage, "a", json!([{ "write": ["go", true] }])).ok();
    assert_eq!(waiter.exit_code(), Some(0));
    assert_eq!(stage.keys("*progress*"), [""; 0]);
}

#[test]
fn a_checkpoint_outlives_a_crash_or_a_retry_and_ends_with_its_job() {
    let stage = Stage::new();
    deploy(&stage, "a", "--max-attempts 2 --backoff 0 --keep-results 1h");
    let mut first = stage.worker("--lease 1s");
    let uid = stage.push("a", json!([{ "resume": { "row": 7 } }]));
    first.logs("saved a checkpoint");
    first.kill();
    assert_eq!(stage.keys("*:checkpoints").len(), 1);

    let _second = stage.worker("--lease 1s");
    assert_eq!(job(&stage, "a", json!(["load"])).json(), json!([null]));
    assert_eq!(stage.result(&uid)["result"], json!([{ "row": 7 }]));
    assert_eq!(job(&stage, "a", json!(["load", { "save": 1 }, { "fail": 1 }])).json()[0], 1);
    assert_eq!(stage.keys("*checkpoint*"), [""; 0]);
}
