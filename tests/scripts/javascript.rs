//! Handlers in JavaScript and TypeScript.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use crate::support::*;

#[track_caller]
fn node_tests_pass(project: &Path) {
    let output = Command::new("node").args(["--test", "--test-reporter=tap"]).current_dir(project).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("\nok 1"), "{report}");
}

fn run_probe(stage: &Stage, rest: &str) -> Finished {
    stage.run(&format!("run '{}' --class {rest}", guest("js-probe")))
}

fn deploy_probe(stage: &Stage, flags: &str) {
    stage.deploy("js-probe", flags);
}

#[test]
fn a_new_project_is_tested_and_served_by_dev_with_no_tool_installed() {
    let stage = Stage::for_scripts();
    stage.run("new greet --lang js").ok();
    let project = stage.dir().join("greet");
    node_tests_pass(&project);
    let greeting = json!({ "greeting": "Hello, Ada!" });
    assert_eq!(stage.run_with(r#"run greet '{"name":"Ada"}'"#, |command| command.env("PATH", "")).json(), greeting);

    let mut dev = stage.start("dev greet --listen 127.0.0.1:0");
    dev.logs("deployed greet version 1");
    let url = fs::read_to_string(project.join(".jobcell/dev/url")).unwrap();
    assert_eq!(stage.run(&format!(r#"push greet '{{"name":"Ada"}}' --wait --redis {url}"#)).json(), greeting);
    stage.write("greet/src/index.js", "export { default } from 'left-out';");
    assert!(dev.logs("not deployed").to_string().contains("imports left-out, which is not installed"));
    stage.write("greet/src/index.js", "export default { greet: () => 'saved' };");
    dev.logs("deployed greet version 2");
    assert_eq!(stage.run(&format!("push greet --wait --redis {url}")).json(), "saved");
    dev.stop();
}

#[test]
fn a_new_typescript_project_checks_its_types_passes_its_test_and_runs() {
    let stage = Stage::for_scripts();
    stage.run("new greet --lang ts").ok();
    for npm in ["install", "test"] {
        let output = Command::new("npm").arg(npm).current_dir(stage.dir().join("greet")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let ran = stage.run(r#"run greet '{"name":"Ada"}'"#);
    assert!(!ran.stderr.contains("installing"), "{}", ran.stderr);
    assert_eq!(ran.json(), json!({ "greeting": "Hello, Ada!" }));
}

#[test]
fn a_build_says_what_the_sandbox_lacks_and_where_top_level_code_failed() {
    let stage = Stage::for_scripts();
    let build = |name: &str, source: &str| {
        stage.write(name, source);
        stage.run(&format!("build {name}"))
    };
    build("a.js", "import { execSync } from 'node:child_process';\nexport default { a: execSync };")
        .fails(1, &["a.js needs Node's child_process, which the sandbox lacks"]);
    build("b.js", "export default {};\n\nJSON.parse('{');").fails(1, &["the top level of b.js", "b.js:3"]);
    build("c.ts", "type A = {\n};\nenum B { C }\n\nthrow new Error(`at ${B.C}`);").fails(1, &["Error: at 0", "c.ts:5"]);
    build("d.ts", "const a = 1;\nconst b: = 2;").fails(1, &["SyntaxError", "d.ts:2"]);
    build("e.js", "export const greet = () => 1;").fails(1, &["the default export must give each class a function"]);
    build("g.js", "import 'zod';").fails(1, &["a single file is deployed alone", "jobcell new"]);
    build("f.js", "crypto.randomUUID();").fails(1, &["top level", "move it into a handler"]);
}

#[test]
fn calls_go_thousands_deep_and_then_throw() {
    let stage = Stage::for_scripts();
    let source = "const depth = (left) => (left ? depth(left - 1) + 1 : 0);
        export default { deep: () => depth(3000), endless() { try { depth(-1) } catch (e) { return e.name } } };";
    stage.write("deep.js", source);
    assert_eq!(stage.run("run deep.js --class deep").json(), 3000);
    assert_eq!(stage.run("run deep.js --class endless").json(), "RangeError");
}

#[test]
fn a_job_that_cannot_end_or_throws_in_a_timer_is_a_trap() {
    let stage = Stage::for_scripts();
    let source = "export default { never: () => new Promise(() => {}),
        timer: () => new Promise(() => setTimeout(() => { throw new Error('late') })) };";
    stage.write("traps.js", source);
    stage.run("run traps.js --class never").fails(1, &["(trap)", "nothing is left to settle"]);
    stage.run("run traps.js --class timer").fails(1, &["(trap)", "Error: late", "traps.js:2"]);
}

#[test]
fn params_output_and_parts_of_node_work() {
    let stage = Stage::new();
    for none in ["[]", "{}"] {
        assert_eq!(run_probe(&stage, &format!(r"\App\Jobs\Echo {none}")).json()["params"], json!({}));
    }
    assert_eq!(run_probe(&stage, r#"App\Jobs\Echo ["é😀"]"#).json(), json!({ "params": ["é😀"], "raw": r#"["é😀"]"# }));
    run_probe(&stage, "js.log").fails(0, &["printed { n: 1 } Error: caught", "at js.log (src/index.ts:", "logged"]);
    assert!(run_probe(&stage, "js.node").ok().contains("ba7816bf8f01cfea"));
}

#[test]
fn what_a_handler_throws_decides_how_its_job_ends() {
    let stage = Stage::new();
    deploy_probe(&stage, "");
    let [thrown, discarded, bigint, unknown, ..] = ["throw", "discard", "bigint", "unknown", "retry", "snooze"]
        .map(|how| stage.push(&format!("js.{how}"), json!({})));
    let refused = stage.push("js.push", json!({ "class": "theirs" }));
    let _worker = stage.worker("");
    stage.reaches(json!({ "dead": 5, "delayed": 2, "ready": 0, "processing": 0 }));

    for (uid, kind, attempts, text) in [
        (&thrown, "error", 2, "RangeError: declined for É\n    at charge (src/billing.ts:8)\n"),
        (&thrown, "error", 2, "\nCaused by: Error: no funds\n"),
        (&refused, "error", 2, "theirs"),
        (&discarded, "discarded", 1, "hopeless"),
        (&bigint, "discarded", 1, "the result is not JSON"),
        (&unknown, "discarded", 1, "unknown class `js.unknown`"),
    ] {
        let letter = stage.dead_letter(uid);
        assert!(letter["message"].as_str().unwrap().contains(text), "{letter}");
        assert_eq!((&letter["kind"], &letter["attempts"]), (&json!(kind), &json!(attempts)));
    }
    let delayed: Vec<String> = stage.redis.call("ZRANGE quiote_queue:delayed 0 -1");
    for entry in delayed.iter().map(|entry| serde_json::from_str::<Value>(entry).unwrap()) {
        assert_eq!(entry["attempts"], u32::from(entry["job_class"] == "js.retry"));
    }
}

#[test]
fn a_job_keeps_state_resumes_and_pushes_in_a_reused_instance() {
    let stage = Stage::new();
    deploy_probe(&stage, "--isolation handler");
    let _worker = stage.worker("--concurrency 1");
    let uid = stage.push("js.resume", json!({}));
    let expected =
        json!({ "runs": 2, "saved": { "step": 1 }, "scratch": 255, "left": false, "keys": ["runs"], "hi": "Hello" });
    assert_eq!(stage.result(&uid)["result"], expected);
    stage.ends_with(2, 0);
    assert_eq!(stage.run(r#"push js.read '{"key":"from"}' --wait"#).json(), "attempt 2");
    assert!(stage.run("push js.batch --wait").json().is_string());
}

#[test]
fn fetch_reaches_a_granted_host_and_no_other() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = thread::spawn(move || {
        let mut client = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> = client.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let mut body = Vec::new();
        client.read_until(b'g', &mut body).unwrap();
        client.get_mut().write_all(b"HTTP/1.1 201 Created\r\nContent-Length: 6\r\n\r\n\"pong\"").unwrap();
        // Closing with some of the request unread would reset the connection.
        let _ = client.read_to_end(&mut body);
        format!("{}\n{}", head.join("\n"), String::from_utf8_lossy(&body))
    });

    let stage = Stage::new();
    let job = format!(r#"js.fetch {{"url":"http://{address}/hook"}}"#);
    run_probe(&stage, &job).fails(1, &["allow_hosts", &address.to_string()]);
    let fetched = run_probe(&stage, &format!("{job} --allow-host {address}"));
    assert_eq!(fetched.json(), json!({ "status": 201, "body": "pong" }));
    let request = server.join().unwrap();
    assert!(["POST /hook ", "x-token: t", "ping"].iter().all(|part| request.contains(part)), "{request}");
}

#[test]
fn the_transform_example_bundles_a_package_from_npm() {
    let (stage, project) = (Stage::new(), repository().join("examples/transform"));
    stage.run(&format!("deploy '{}'", project.display())).ok();
    assert!(Command::new("npm").args(["ci", "--silent"]).current_dir(&project).status().unwrap().success());
    node_tests_pass(&project);
    let csv = "Order;Email;Quantity;Price\nA1;Ada@Example.com;2;\"1.299,90\"\nA2;bo@example.com;1;free";
    let uid = stage.push("transform.acme", json!({ "csv": csv }));
    assert_eq!(stage.drain("").count("1 orders, 1 rejected"), 1);
    let expected = json!({
        "orders": [{ "id": "A1", "email": "ada@example.com", "items": 2, "cents": 259_980 }],
        "rejected": [{ "row": 2, "problem": "the price is \"free\"" }],
    });
    assert_eq!(stage.result(&uid)["result"], expected);
}
