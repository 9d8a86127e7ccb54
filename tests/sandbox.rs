//! Whatever a component does, it costs that job alone.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::support::*;

/// The fields of a core module that is a handler once it has a `$memory`. It returns no result.
const HANDLE: &str = "(func $handle (type $handle) i32.const 0)";

#[track_caller]
fn assert_ends(stage: &Stage, uid: &str, kind: &str, words: &str) -> Value {
    let outcome = stage.result(uid);
    assert_eq!(outcome["kind"], kind, "{outcome}");
    assert!(outcome["message"].as_str().unwrap().contains(words), "{outcome}");
    stage.dead_letter(uid)
}

fn deploy_hostile(stage: &Stage, flags: &str) {
    stage.deploy("hostile", &format!("--class hostile.* --max-attempts 1 --keep-results 1h {flags}"));
}

fn deploy_wat(stage: &Stage, name: &str, core: &str, flags: &str) -> Finished {
    let component = wat_guest(stage.dir(), name, core);
    stage.run(&format!("deploy '{}' --class {name} --max-attempts 1 --keep-results 1h {flags}", component.display()))
}

#[test]
fn hostile_jobs_end_with_their_kinds_beside_ordinary_ones() {
    let stage = Stage::with_probe("--max-attempts 1");
    deploy_hostile(&stage, "--timeout 1s --memory 32MiB");
    let mut worker = stage.worker("--lease 2s --memory-budget 256MiB");
    let rows = [
        ("loop", "timeout", "timeout of 1s"),
        ("starve", "timeout", "timeout of 1s"),
        ("sleep", "timeout", "timeout of 1s"),
        ("wait", "timeout", "timeout of 1s"),
        ("memory", "memory", "32MiB"),
        ("stack", "stack", "stack"),
        ("copy", "quota", "too much data"),
        ("result", "quota", "1MiB"),
        ("checkpoint", "quota", "1MiB"),
        ("resources", "quota", "too many"),
        ("sockets", "quota", "16 sockets"),
        ("method", "error", "refused"),
        ("authority", "error", "refused"),
        ("headers", "quota", "headers"),
        ("random", "quota", "random bytes"),
        ("listen", "error", "access-denied"),
        ("udp", "error", "access-denied"),
        ("environment", "error", "found nothing"),
        ("extremes", "trap", "poll"),
    ];
    let uids = rows.map(|(class, ..)| stage.push(&format!("hostile.{class}"), json!([])));
    stage.push_many("probe", vec![json!({ "sleep_ms": 10 }); 100]);
    let file = stage.push("hostile.files", json!([stage.write("private.txt", "private")]));
    for ((_, kind, words), uid) in rows.into_iter().zip(&uids) {
        assert_ends(&stage, uid, kind, words);
    }
    assert_ends(&stage, &file, "error", "");
    stage.run("push probe --wait").ok();
    stage.ends_with(101, rows.len() + 1);
    worker.stop();
    assert_eq!([worker.count("the lease was lost"), worker.events("start").len()], [0, 101]);
}

#[test]
fn an_ordinary_job_ends_while_endless_ones_hold_every_core() {
    let stage = Stage::with_probe("");
    deploy_hostile(&stage, "--timeout 1h");
    let _worker = stage.worker("");
    let cores = std::thread::available_parallelism().unwrap().get();
    for class in ["hostile.loop", "hostile.starve"] {
        stage.push_many(class, vec![json!([]); cores]);
    }
    stage.run("push probe --wait --timeout 1m").ok();
    stage.reaches(json!({ "done": 1, "dead": 0 }));
}

#[test]
fn output_is_bounded_and_cannot_forge_a_log_line() {
    let stage = Stage::new();
    deploy_hostile(&stage, "");
    let flood = stage.push("hostile.flood", json!([]));
    let worker = stage.drain("");
    assert!(assert_ends(&stage, &flood, "trap", "the last words")["output"].as_str().unwrap().len() <= 16 << 10);
    assert!(worker.count("flood flood") <= 1000);
    assert!(worker.lines().iter().all(|line| line.to_string().len() < 5 << 10));

    let forge = stage.push("hostile.forge", json!([]));
    for line in ["work --stop-when-empty", "failed list", &format!("failed show {forge}")] {
        let Finished { stdout, stderr, .. } = stage.run(line);
        let shown = stdout + &stderr;
        assert!(shown.contains("forged") && !shown.contains(['\x1b', '\u{9b}', '\r']), "{shown:?}");
        assert!(!shown.contains("\n{"), "{shown}");
    }
}

#[test]
fn no_grant_reaches_the_workers_own_redis() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut stage = Stage::on(Server::start(&format!("--bind 127.0.0.1 --port {port}")));
    stage.url = format!("redis://127.0.0.1:{port}");
    let hosts = format!("--allow-host 127.0.0.1:{port} --allow-host localhost:{port}");
    deploy_hostile(&stage, &hosts);
    let worker = stage.worker(&hosts);
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
        let uid = stage.push("hostile.http", json!([format!("http://{host}:{port}")]));
        assert_ends(&stage, &uid, "error", "not granted");
    }
    for host in ["127.0.0.1", "localhost"] {
        assert_ends(&stage, &stage.push("hostile.tcp", json!([host, port])), "error", "not granted");
    }
    worker.logs("the worker's own Redis");
}

#[test]
fn limits_cover_start_functions_and_sum_memories_and_tables() {
    let stage = Stage::with_probe("");
    let _worker = stage.worker("");
    let one_page = format!("(memory $memory 1) {HANDLE}");
    let grow_tables = "(memory $memory 1) (table 0 funcref) (table 0 funcref) (func $handle (type $handle)
        (drop (table.grow 0 (ref.null func) (i32.const 150000)))
        (drop (table.grow 1 (ref.null func) (i32.const 150000))) i32.const 0)";
    for (name, core, kind) in [
        ("start", format!("{one_page} (func $start (loop br 0)) (start $start)"), "timeout"),
        ("memories", format!("{one_page} (memory 20) (memory 20)"), "memory"),
        ("tables", grow_tables.to_owned(), "memory"),
        ("pointer", "(memory $memory 1) (func $handle (type $handle) i32.const -16)".to_owned(), "trap"),
    ] {
        deploy_wat(&stage, name, &core, "--timeout 200ms --memory 2MiB").ok();
        assert_ends(&stage, &stage.push(name, json!([])), kind, "");
    }
    stage.run("push probe --wait").ok();
}

#[test]
fn a_component_that_could_drain_the_worker_is_never_deployed() {
    let stage = Stage::with_probe("");
    let _worker = stage.worker("");
    let handler = format!("(memory $memory 1) {HANDLE}");
    let in_component = |fields: String| {
        let frame = include_str!("guests/frame.wat").replace(";; FIELDS", &handler);
        wat::parse_str(format!("{} {fields})", frame.trim_end().strip_suffix(')').unwrap())).unwrap()
    };
    let instances = |fields: &str, count| {
        in_component(format!("(core module $more {fields}) {}", "(core instance (instantiate $more))".repeat(count)))
    };
    let fibers = "(core func (canon waitable-set.new))";
    let mut native = b"\x7fELF".to_vec();
    native.resize(4096, 0);
    for (wasm, words) in [
        (instances("(memory 1)", 100), "memories"),
        (instances("(table 1 funcref)", 100), "tables"),
        (instances("", 500), "instances"),
        (in_component(fibers.to_owned()), "async"),
        ([in_component(String::new()), vec![0; 64 << 20]].concat(), "64 MiB"),
        (native, "component"),
    ] {
        stage.write("hostile.wasm", wasm);
        stage.run("deploy hostile.wasm --class hostile").fails(1, &[words]);
    }
    stage.run("handlers show hostile").fails(1, &[]);
    stage.run("push probe --wait").ok();
}

#[test]
fn a_component_that_exhausts_the_compiler_fails_only_its_own_deploy() {
    let stage = Stage::new();
    deploy_wat(&stage, "small", &format!("(memory $memory 1) {HANDLE}"), "").ok();
    // The compiler inherits this, which spares the test its five minutes.
    let limit_cpu = || Ok(setrlimit(Resource::Cpu, Rlimit { current: Some(3), maximum: Some(3) })?);
    let mut work = stage.command("work");
    // SAFETY: `setrlimit` is a bare system call.
    let worker = Running::start(unsafe { work.pre_exec(limit_cpu) });
    worker.logs("worker is ready");
    deploy_wat(&stage, "bomb", &slow_to_compile("bomb", 3000), "").fails(1, &["the compiler was stopped"]);
    stage.run("push small --wait").ok();
}

#[test]
fn native_code_is_never_loaded_from_where_others_can_write() {
    let stage = Stage::new();
    std::fs::set_permissions(stage.dir(), PermissionsExt::from_mode(0o777)).unwrap();
    let finished = stage.run_with("work --stop-when-empty", |command| command.env("JOBCELL_CACHE_DIR", stage.dir()));
    finished.fails(1, &["others can write"]);
}

#[test]
fn two_hundred_large_jobs_share_a_small_budget() {
    let stage = Stage::with_probe("--max-attempts 1");
    stage.push_many("probe", vec![json!({ "fill_mib": 100, "sleep_ms": 20 }); 200]);
    let worker = stage.worker("--memory-budget 1GiB");
    stage.ends_with(200, 0);
    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{}/status", worker.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        assert!(peak.trim().parse::<u64>().unwrap() < (1024 + 128) << 10, "the worker's memory reached {peak}kB");
    }
    until("every job's line", || worker.events("start").len() == 200);
}
