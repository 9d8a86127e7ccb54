use std::process::Command;

use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

/// tests/node/dashboard.js does the clicking, and expects what is set up here.
#[test]
fn an_operator_sees_and_fixes_things_in_a_browser() {
    let stage = Stage::with_probe("--max-attempts 1");
    stage.deploy_probe("--max-attempts 1 --timeout 9s");
    stage.deploy("misbehave", "--class misbehave.* --max-attempts 1");
    stage.deploy("capable", "--class long --timeout 1h");
    stage.deploy("capable", "--class long --timeout 1h --canary 1%");
    let _worker = stage.worker("");
    stage.push_many("probe", vec![json!({ "fail": 1 }); 60]);
    stage.lpush(json!({ "uid": MARKUP, "job_class": "misbehave.panic", "params": [MARKUP] }).to_string());
    stage.lpush(MARKUP);
    stage.lpush(json!({ "uid": "long", "job_class": "long", "params": [{ "progress": [3, 10, MARKUP] }, { "await": "never" }] }).to_string());
    stage.push(MARKUP, json!({}));
    stage.zadd(4_000_000_000, r#"{"uid":"later","job_class":"probe"}"#);
    stage.run(&format!("schedule add '{MARKUP}' probe --every 1h")).ok();
    stage.write("batch", r#"{"job_class":"probe"}"#);
    stage.run("push --file batch --batch").ok();
    stage.reaches(json!({ "dead": 62, "processing": 1, "held": 1, "done": 1 }));

    let dashboard = stage.start("dashboard --listen 127.0.0.1:0");
    let mut browser = Command::new("node");
    browser.arg(node_tools().join("dashboard.js")).args([&dashboard.address("dashboard is at"), MARKUP]);
    let output = browser.arg(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    stage.reaches(json!({ "dead": 0, "failed": 123, "cancelled": 1, "done": 2, "paused": true }));
    let versions = stage.run("handlers list --json").json_lines();
    let versions: Vec<_> =
        versions.iter().map(|handler| json!([handler["name"], handler["version"], handler["paused"]])).collect();
    assert_eq!(versions, [json!(["capable", 2, false]), json!(["misbehave", 1, true]), json!(["probe", 1, false])]);
}

#[test]
fn a_button_acts_on_exactly_what_its_page_showed() {
    let stage = Stage::with_probe("");
    stage.deploy("probe", "--name dying --class dying* --max-attempts 1");
    let (dashboard, jobcell) =
        (stage.start("dashboard --listen 127.0.0.1:0 --queue quiote_queue,mail"), stage.command(""));
    let mut browser = Command::new("node");
    browser.arg(node_tools().join("buttons.js")).arg(dashboard.address("dashboard is at"));
    browser.arg(jobcell.get_program()).arg(guest("probe")).current_dir(stage.dir());
    let output = browser.envs(jobcell.get_envs().filter_map(|(name, value)| Some((name, value?)))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn only_its_own_pages_can_change_anything() {
    let stage = Stage::new();
    let dashboard = stage.start("dashboard --listen 127.0.0.1:0");
    let address = dashboard.address("dashboard is at");
    let pause = |headers: &str| {
        let request = format!("POST /act\nContent-Type: application/x-www-form-urlencoded\n{headers}");
        http(&address, &request, "what=%7B%22PauseQueue%22%3Atrue%7D&back=//elsewhere.example")
    };
    let rebound = "Host: rebound.example\nOrigin: http://rebound.example\nSec-Fetch-Site: same-origin";
    let refused = ["", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: same-site", rebound];
    assert_eq!(refused.map(|headers| pause(headers).0), [403, 403, 403, 403, 421]);
    assert_eq!(
        ["GET /act", "GET /\nHost: rebound.example", "GET /nothing"].map(|request| http(&address, request, "").0),
        [405, 421, 404]
    );
    assert_eq!(stage.status()["paused"], false);

    let (status, response) = pause(&format!("Origin: http://{address}"));
    assert!(
        status == 303 && response.contains("location: /dead?") && response.contains("default-src 'none'"),
        "{response}"
    );
    assert_eq!(stage.status()["paused"], true);
}

#[test]
fn beyond_loopback_it_needs_a_password() {
    let stage = Stage::new();
    for flags in ["--listen 0.0.0.0:0", "--listen 127.0.0.1:0 --host jobs.example"] {
        stage.run(&format!("dashboard {flags}")).fails(2, &["JOBCELL_DASHBOARD_PASSWORD"]);
    }
    let mut command = stage.command("dashboard --listen 127.0.0.1:0 --host jobs.example");
    let dashboard = Running::start(command.env("JOBCELL_DASHBOARD_PASSWORD", "open:sesame"));
    let address = dashboard.address("dashboard is at");
    let visit = |login: &str| {
        let login = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, login);
        http(&address, &format!("GET /\nHost: jobs.example\nAuthorization: Basic {login}"), "").0
    };
    assert_eq!(["", "me:", "me:open", "me:open:sesame"].map(visit), [401, 401, 401, 200]);
}
