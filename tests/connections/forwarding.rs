//! `work --forward-unknown`.

use super::*;

#[test]
fn jobs_with_no_handler_move_on_untouched_and_held_ones_too() {
    for driver in ["list", "stream"] {
        let stage = Stage::with_probe("");
        let held = Vec::from_iter(include_str!("../data/quiote-entries.jsonl").lines());
        held.iter().for_each(|entry| stage.lpush(entry));
        stage.drain(&format!("--driver {driver}"));
        stage.reaches(json!({ "held": 4 }));
        let forwarded = |count| {
            stage.reaches(json!({ "ready": 0, "processing": 0, "delayed": 0, "held": 0, "dead": 0, "done": count }));
            let mut entries: Vec<String> = stage.redis.call("LRANGE php:ready 0 -1");
            stage.redis.call::<()>("DEL php:ready");
            entries.sort();
            entries
        };

        let ready = r#" { "job_class": "\\B", "params": {"n": 9007199254740993, "o": {}}, "extra": 1.0 } "#;
        let delayed = r#"{"uid":"late","job_class":"B","attempts":2}"#;
        stage.lpush(ready);
        stage.zadd(1, delayed);
        stage.push("probe", json!({}));
        let _worker = stage.worker("--forward-unknown php");
        let mut expected = [&held[..], &[ready, delayed]].concat();
        expected.sort_unstable();
        assert_eq!(forwarded(1), expected);

        stage.deploy("probe", "--name moved --class B");
        stage.lpush(delayed);
        assert!(forwarded(2).is_empty());
        stage.run("handlers remove moved").ok();
        stage.lpush(delayed);
        assert_eq!(forwarded(2), [delayed]);
    }
}

#[test]
fn a_queue_that_cannot_take_them_is_refused() {
    let stage = Stage::new();
    stage.push("a", json!({}));
    stage.redis.call::<()>("SET php:ready text");
    for (flags, words) in [
        ("--forward-unknown quiote_queue", "their own queue"),
        ("--forward-unknown second --queue quiote_queue,second", "their own queue"),
        ("--forward-unknown php", "php:ready is a string"),
    ] {
        stage.run(&format!("work {flags}")).fails(1, &[words]);
    }
    stage.reaches(json!({ "ready": 1, "workers": [] }));
    assert_eq!(stage.keys("*:leases"), [""; 0]);
}
