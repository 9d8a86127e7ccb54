//! Each capability, with its denied twin. The `capable` guest takes a list of steps, and returns what each gave.

mod context;
mod grants;
mod network;
mod reach;
mod state;

use crate::support::*;

/// Deploys the guest for the class of that name, with one attempt unless `flags` say otherwise.
#[track_caller]
fn deploy(stage: &Stage, name: &str, flags: &str) {
    let attempts = if flags.contains("--max-attempts") { "" } else { "--max-attempts 1" };
    stage.deploy("capable", &format!("--name {name} --class {name} {attempts} {flags}"));
}

fn job(stage: &Stage, class: &str, steps: Value) -> Finished {
    stage.run(&format!("push {class} '{steps}' --wait --timeout 2m"))
}

#[test]
fn run_offers_every_capability_with_no_redis() {
    let (mut stage, web) = (Stage::new(), Web::start(|_| ("200 OK", "page")));
    stage.redis.kill();
    stage.write("data/in.txt", "file");
    stage.write("token", "hunter2-hunter2\n");
    let grants = r#"secrets = { token = { file = "token" } }
                    folders = [{ path = "data", at = "/data" }]"#;
    stage.write("jobcell.toml", format!("[handler.capable]\n{grants}"));
    let steps = json!([
        { "get": web.url("/") },
        { "talk": ["127.0.0.1", web.port, "GET / HTTP/1.1\r\n\r\n"] },
        { "read_file": "/data/in.txt" },
        { "setting": "greeting" },
        { "increment": ["count", 2] },
        { "read": "count" },
        { "save": [7] },
        "load",
        { "leak": "token" },
        { "push": ["next", { "n": 1 }] },
    ]);
    let flags = format!("--class any --push-class next --setting greeting=Hello --allow-host {} --json", web.host());
    let finished = stage.run(&format!("run '{}' '{steps}' {flags}", guest("capable")));
    assert!(finished.stderr.contains("logged [secret]"), "{finished:?}");
    assert!(!finished.stderr.contains("hunter2"));
    let report = finished.json();
    let expected = json!(["page", "HTTP/1.1 200 OK", "file", "Hello", 2, 2, null, [7]]);
    assert_eq!(report["result"].as_array().unwrap()[..8], expected.as_array().unwrap()[..]);
    assert_eq!(report["follow_ups"], json!([{ "job_class": "next", "params": { "n": 1 } }]));
}

#[test]
fn run_replays_a_dead_letter_and_leaves_it_there() {
    let stage = Stage::new();
    deploy(&stage, "a", "");
    let uid = stage.push("a", json!([{ "leak": "missing" }, { "setting": "missing" }]));
    stage.drain("");
    let replay = |flags| stage.run(&format!("run '{}' --failed {uid} {flags}", guest("capable")));
    replay("").fails(1, &["`missing` is not set"]);
    assert_eq!(replay("--setting missing=found").json(), json!([null, "found"]));
    stage.ends_with(0, 1);
}

#[test]
fn a_component_imports_only_what_it_calls() {
    let imports = |name, interface: &str| {
        std::fs::read(guest(name)).unwrap().windows(interface.len()).any(|bytes| bytes == interface.as_bytes())
    };
    for interface in ["jobcell:job/context", "wasi:config", "wasi:keyvalue", "wasi:http", "wasi:sockets"] {
        assert!(imports("capable", interface) && !imports("probe", interface), "{interface}");
    }
}
