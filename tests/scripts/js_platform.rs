//! What scripts find in the JavaScript engine: the web's globals, Node's modules, and a loader for npm's packages.

use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

fn cases() -> PathBuf {
    repository().join("tests/guests/js-platform")
}

/// The cases' server, the params that tell them where it is, and the flags that let them reach it.
fn serve() -> (Running, Value, String) {
    let server = Running::start(Command::new("node").arg(cases().join("server.js")));
    let hosts = server.logs("otherHost");
    let flags = ["host", "otherHost"].map(|key| format!("--allow-host {}", hosts[key].as_str().unwrap())).join(" ");
    (server, hosts, flags)
}

fn run_cases(stage: &Stage, group: &str, params: &Value, flags: &str) -> Finished {
    stage.run(&format!("run '{}' --class platform.{group} '{params}' {flags}", guest("js-platform")))
}

#[track_caller]
fn agrees_with_node(group: &str, params: &Value, flags: &str) {
    let node = Command::new("node").arg(cases().join("run.js")).args([group, &params.to_string()]).output().unwrap();
    assert!(node.status.success(), "{}", String::from_utf8_lossy(&node.stderr));
    let expected: Value = serde_json::from_slice(&node.stdout).unwrap();
    let found = run_cases(&Stage::new(), group, params, flags).json();
    for (case, result) in expected.as_object().unwrap() {
        assert_eq!(&found[case], result, "{group}: {case}");
    }
}

/// Runs the class `app` of a project with these files, of which the first is its entry.
fn run_project(files: &[(&str, &str)]) -> Finished {
    let stage = Stage::for_scripts();
    stage.write("app/handler.toml", "classes = ['app']");
    stage.write("app/package.json", json!({ "main": files[0].0 }).to_string());
    for (name, source) in files {
        stage.write(&format!("app/{name}"), source);
    }
    stage.run("run app {}")
}

#[test]
fn the_globals_and_modules_act_as_nodes_do() {
    for group in ["buffer", "crypto", "encoding", "events", "messages", "node", "streams", "timers", "url"] {
        agrees_with_node(group, &json!({}), "");
    }
}

#[test]
fn fetch_acts_as_nodes_does() {
    let (_server, hosts, flags) = serve();
    agrees_with_node("fetch", &hosts, &flags);
}

#[test]
fn fetch_neither_leaks_nor_hangs_and_streams_in_flat_memory() {
    let (_server, hosts, flags) = serve();
    agrees_with_node("load", &hosts, &format!("{flags} --memory 48MiB"));
}

#[test]
fn a_redirect_reaches_only_a_granted_host() {
    let (_server, mut params, _) = serve();
    params["only"] = json!("credentials stay");
    let [granted, other] = ["host", "otherHost"].map(|key| params[key].as_str().unwrap());
    run_cases(&Stage::new(), "fetch", &params, &format!("--allow-host {granted}"))
        .fails(1, &["TypeError: fetch failed", &format!("cannot fetch from {other}"), "`allow_hosts`"]);
}

#[test]
fn requests_that_a_job_leaves_open_do_not_hold_up_the_next() {
    let ((_server, hosts, flags), stage) = (serve(), Stage::new());
    stage.deploy("js-platform", &format!("--isolation handler {flags}"));
    let _worker = stage.worker(&format!("--concurrency 1 {flags}"));
    for job in 1..=20 {
        assert_eq!(stage.run(&format!("push platform.litter '{hosts}' --wait")).json(), job);
    }
}

#[test]
fn the_packages_in_the_docs_work() {
    let expected = json!({
        "date-fns": ["Montag, 4. März 2024", 3],
        "handlebars": "<li>A &amp; B</li>",
        "jose": ["ada", "ERR_JWS_SIGNATURE_VERIFICATION_FAILED"],
        "jsonata": [300, "YQ=="],
        "jsonwebtoken": "ada",
        "lodash-es": [{ "Ada": 300, "Bo": 100 }, "&lt;", "later"],
        "marked": "<h1>Café</h1>\n<p><em>a</em> <a href=\"https://c.test\">b</a></p>\n",
        "papaparse": [[{ "a": 1, "b": "x;y" }], "\"a,b\",1"],
        "pdf-lib": 1,
        "sanitize-html": "<b>a</b>",
        "uuid": [4, 7, "cfbff0d1-9375-5685-968c-48ce8b15ae17"],
        "yaml": [{ "a": [1, "two"], "b": [1, "two"] }, "a:\n  - 1\n"],
        "zod": [5, ["email", "site", "cents"]],
    });
    assert_eq!(Stage::new().run(&format!("run '{}' --class packages {{}}", guest("js-packages"))).json(), expected);
}

#[test]
fn es_modules_and_commonjs_load_in_order_and_in_cycles() {
    let entry = r#"import "./setup.js";
        import * as late from "./late.cjs";
        import { viaCommonJs } from "./cycle.js";
        export default { app: async () => [late.saw, viaCommonJs(), (await import("./cycle.cjs")).read()] };"#;
    let ran = run_project(&[
        ("index.js", entry),
        ("setup.js", "globalThis.order = 'set up'; export {};"),
        ("late.cjs", "exports.saw = globalThis.order;"),
        ("cycle.js", "export { read as viaCommonJs } from './cycle.cjs'; export const value = 1;"),
        ("cycle.cjs", "const all = require('./cycle.js'); exports.read = () => all.value;"),
    ]);
    assert_eq!(ran.json(), json!(["set up", 1, 1]));
}

#[test]
fn the_nearest_package_json_says_what_kind_of_module_a_file_is() {
    let entry = "import { a } from 'dual'; import { b } from 'plain'; export default { app: () => [a, b] };";
    let stage = Stage::new();
    for (path, text) in [
        ("handler.toml", "classes = ['app']"),
        ("package.json", r#"{"main": "src", "dependencies": {"dual": "1", "plain": "1"}}"#),
        ("yarn.lock", ""),
        ("src/index.js", entry),
        ("node_modules/dual/package.json", r#"{"type": "module", "main": "cjs/index.js"}"#),
        ("node_modules/dual/cjs/package.json", r#"{"type": "commonjs"}"#),
        ("node_modules/dual/cjs/index.js", "exports.a = 1;"),
        ("node_modules/plain/package.json", r#"{"main": "esm/index.js"}"#),
        ("node_modules/plain/esm/package.json", r#"{"type": "module"}"#),
        ("node_modules/plain/esm/index.js", "import all from '../all.js'; export const { b } = all;"),
        ("node_modules/plain/all.js", "exports.__esModule = true; exports.b = 2;"),
    ] {
        stage.write(&format!("app/{path}"), text);
    }
    assert_eq!(stage.run("run app").json(), json!([1, 2]));
}

#[test]
fn class_fields_follow_the_target_in_tsconfig() {
    let entry = "class Base { constructor(all: object) { Object.assign(this, all) } }
        class User extends Base { name!: string }
        class Twice { twice = this.once * 2; constructor(private once: number) {} }
        export default { app: () => [new User({ name: 'Ada' }).name, new Twice(2).twice] };";
    let run = |target: &str| {
        run_project(&[
            ("index.ts", entry),
            ("tsconfig.json", &format!(r#"{{"compilerOptions": {{"target": {target}}}}}"#)),
        ])
    };
    assert_eq!(run(r#""ES2020""#).json(), json!(["Ada", 4]));
    assert_eq!(run(r#""esnext""#).json(), json!([null, null]));
    run(r#""a" "b""#).fails(1, &["tsconfig.json cannot be read", "line 1"]);
}

#[test]
fn what_the_engine_cannot_do_is_said_when_a_script_loads() {
    run_project(&[("index.js", "export * from './a.cjs';"), ("a.cjs", "require('./index.js');")])
        .fails(1, &["index.js is required in a cycle", "a.cjs:1"]);
    run_project(&[("index.js", "import { createSign } from 'node:crypto';")])
        .fails(1, &["createSign from node:crypto, which the sandbox lacks"]);
    run_project(&[("index.ts", "\n@sealed class A {}")]).fails(1, &["experimentalDecorators", "index.ts:2"]);
    for call in ["fetch('data:,')", "crypto.randomUUID()"] {
        run_project(&[("index.js", &format!("await {call};"))]).fails(1, &["cannot be used at the top level"]);
    }
}
