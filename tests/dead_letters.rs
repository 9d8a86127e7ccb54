//! `jobcell failed`.

use crate::support::*;

#[test]
fn a_retry_keeps_the_uid_and_the_bytes_and_starts_the_attempts_anew() {
    let stage = Stage::with_probe("--backoff 50ms --max-attempts 2 --keep-results 1h");
    let params = r#"{"fail": 9,"n":9007199254740993,"e":[],"o":{},"s":"\u0000"}"#;
    stage.zadd(1, format!(r#"{{"uid":"u1","job_class":"probe","params":{params}}}"#));
    let _worker = stage.worker("");
    assert_eq!(stage.result("u1")["status"], "failed");
    assert!(stage.run("failed show u1").ok().contains(params));

    stage.deploy("bare", "--name probe --class probe --keep-results 1h");
    assert_eq!(stage.run("failed retry u1 --json").json()["retried"], 1);
    let result = &stage.result("u1")["result"];
    assert_eq!((&result["params"], &result["attempt"]), (&json!(params), &json!(1)));
    stage.ends_with(1, 0);
    assert_eq!(stage.keys("*:dead*"), [""; 0]);
}

#[test]
fn filters_choose_what_is_listed_retried_and_forgotten() {
    let stage = Stage::new();
    stage.deploy("misbehave", "--class misbehave.* --max-attempts 1");
    stage.push_many("misbehave.error", vec![json!({}); 600]);
    stage.push_many("misbehave.discard", vec![json!({}); 7]);
    stage.lpush("not JSON");
    stage.drain("");
    let listed = |flags| stage.run(&format!("failed list --json {flags}")).json_lines().len();
    let filters = [
        "",
        "--limit 3",
        "--kind discarded",
        "--class misbehave.e*",
        "--version 1",
        "--version 2",
        "--older-than 1h",
        "--newer-than 1h",
        "--search NEVER",
    ];
    assert_eq!(filters.map(listed), [608, 3, 7, 600, 607, 0, 0, 608, 7]);

    stage.run("failed forget").fails(2, &["--all"]);
    stage.run("failed retry nobody").fails(1, &["no dead letter nobody"]);
    assert_eq!(stage.run("failed forget --all --dry-run").ok(), "would forget 608 jobs\n");
    assert_eq!(stage.run("failed forget --kind discarded").ok(), "forgot 7 jobs\n");
    assert_eq!(stage.run("failed retry --all").ok(), "retried 600 jobs\n");
    stage.reaches(json!({ "ready": 600, "dead": 1 }));
}

#[test]
fn retrying_all_ends_though_the_jobs_fail_again_at_once() {
    let stage = Stage::with_probe("--max-attempts 1");
    stage.push_many("probe", vec![json!({ "fail": 1, "quiet": true }); 2000]);
    let _worker = stage.worker("");
    stage.ends_with(0, 2000);
    assert_eq!(stage.run("failed retry --all --json").json()["retried"], 2000);
    stage.reaches(json!({ "dead": 2000, "failed": 4000 }));
}

#[test]
fn text_from_a_job_cannot_steer_the_terminal() {
    let stage = Stage::with_probe("");
    stage.lpush(
        "{\"uid\":\"u\",\"job_class\":\"probe\",\"params\":{\"tag\":\"\u{9b}2J\",\"sleep_ms\":\"\\u001b[2J\u{9b}\"}}",
    );
    stage.lpush("\x1b]0;title\x07");
    let worker = stage.run("work --stop-when-empty");
    let id = stage.run("failed list --kind malformed --json").json()["id"].clone();
    let shown = ["failed list", "failed show u", &format!("failed show {}", id.as_str().unwrap())]
        .map(|line| stage.run(line).ok());
    for text in shown.iter().chain([&worker.stderr]) {
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}']), "{text:?}");
    }
}
