//! Entries as Quiote and other producers write them.

use crate::support::*;

fn raw_field(entry: &str, name: &str) -> String {
    let fields: std::collections::HashMap<&str, &serde_json::value::RawValue> = serde_json::from_str(entry).unwrap();
    fields[name].get().to_owned()
}

#[test]
fn entries_from_the_php_encoder_run_on_a_component_with_no_sdk() {
    let stage = Stage::new();
    stage.deploy("bare", r"--class 'App\Jobs\*' --keep-results 1h");
    let _worker = stage.worker("");
    let entries = include_str!("data/quiote-entries.jsonl").lines();
    for (round, delayed) in [(1, false), (2, true)] {
        for entry in entries.clone() {
            if delayed { stage.zadd(1, entry) } else { stage.lpush(entry) }
        }
        stage.ends_with(4 * round, 0);
        for entry in entries.clone() {
            let sent: Value = serde_json::from_str(entry).unwrap();
            let uid = sent["uid"].as_str().unwrap();
            let got = json!({
                "uid": uid, "class": sent["job_class"], "params": raw_field(entry, "params"), "attempt": 1, "max_attempts": 3,
            });
            assert_eq!(stage.result(uid), json!({ "status": "done", "result": got }));
            stage.redis.call::<()>(&format!("DEL quiote_queue:result:{uid}"));
        }
    }
}

#[test]
fn a_pushed_entry_has_the_layout_that_php_reads() {
    let stage = Stage::new();
    let uid = stage.run(r"push 'App\Jobs\X'").ok();
    let entry: String = stage.redis.call("LINDEX quiote_queue:ready 0");
    let due = raw_field(&entry, "available_at");
    let expected = format!(
        r#"{{"uid":"{}","job_class":"App\\Jobs\\X","params":[],"attempts":0,"available_at":{due}}}"#,
        uid.trim()
    );
    assert_eq!(entry, expected);

    stage.run("push x --at 2099-01-01T00:00:00Z").ok();
    let delayed: Vec<(String, u64)> = stage.redis.call("ZRANGE quiote_queue:delayed 0 -1 WITHSCORES");
    assert_eq!(delayed[0].1, 4_070_908_800);
}

#[test]
fn empty_php_params_and_a_leading_backslash_suit_a_handler() {
    let stage = Stage::with_probe("");
    for entry in
        [r#"{"job_class":"\\probe","params":[]}"#, r#"{"job_class":"probe","params":null}"#, r#"{"job_class":"probe"}"#]
    {
        stage.lpush(entry);
    }
    stage.drain("");
    stage.ends_with(3, 0);
}

#[test]
fn malformed_entries_become_dead_letters_and_others_run() {
    use base64::prelude::*;
    let stage = Stage::with_probe("");
    let huge = format!(r#"{{"job_class":"probe","params":["{}"]}}"#, "x".repeat(9 << 20));
    let bad: [&[u8]; 6] =
        [br#"{"job_class":"probe","par"#, b"{\"job_class\":\"\xff\"}", br#"{"params":{}}"#, b"", b"7", huge.as_bytes()];
    for entry in bad {
        stage.lpush(entry);
        stage.zadd(1, entry);
        stage.push("probe", json!({}));
    }
    stage.drain("");
    stage.ends_with(6, 12);
    let letters = stage.run("failed list --json").json_lines();
    for entry in bad {
        let same =
            |letter: &&Value| letter["raw_base64"] == BASE64_STANDARD.encode(entry) && letter["kind"] == "malformed";
        assert_eq!(letters.iter().filter(same).count(), 2);
    }
}

#[test]
fn twins_with_no_uid_are_both_retried() {
    let stage = Stage::with_probe("--backoff 200ms");
    for entry in
        [r#"{"job_class":"probe","params":{"fail":1}}"#, r#"{"uid":"same","job_class":"probe","params":{"fail":1}}"#]
    {
        stage.lpush(entry);
        stage.lpush(entry);
    }
    let worker = stage.worker("");
    stage.ends_with(4, 0);
    worker.starts(8);
    let uids: std::collections::HashSet<_> = worker.events("start").into_iter().map(|event| event.uid).collect();
    assert_eq!(uids.len(), 3, "an entry keeps the uid that it was given");
}

#[test]
fn entries_that_a_php_worker_left_wait_for_a_person() {
    let stage = Stage::with_probe("");
    stage.redis.call::<()>(r#"LPUSH quiote_queue:processing '{"uid":"left","job_class":"probe"}'"#);
    stage.push("probe", json!({ "sleep_ms": 600_000 }));
    let worker = stage.worker("");
    worker.starts(1);
    stage.reaches(json!({ "processing": 2, "unowned": 1 }));
    assert_eq!(stage.run("recover --json").json_lines(), [json!({ "uid": "left", "job_class": "probe" })]);
    assert_eq!(stage.run("recover --yes --json").json(), json!({ "recovered": 1 }));
    stage.reaches(json!({ "processing": 1, "unowned": 0, "done": 1 }));
}
