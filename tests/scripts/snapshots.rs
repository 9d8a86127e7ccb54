//! A top level runs once, under its handler's limits, and jobs share nothing through the snapshot that it leaves.

use super::*;

/// Deploys one file, and gives the results of two jobs that each have a fresh instance.
fn two_jobs(name: &str, source: &str) -> ([Value; 2], Running) {
    let stage = Stage::for_scripts();
    stage.write(name, if name.ends_with(".py") { format!("import jobcell\n{source}") } else { source.to_owned() });
    stage.run(&format!("deploy {name} --class app --keep-results 1h")).ok();
    let uids = [(); 2].map(|()| stage.push("app", json!({})));
    let worker = stage.drain("--concurrency 1");
    (
        uids.map(|uid| stage.result(&uid)).map(|kept| kept.get("result").unwrap_or_else(|| panic!("{kept}")).clone()),
        worker,
    )
}

#[test]
fn random_numbers_differ_from_job_to_job() {
    let python = "import os, random, secrets, uuid
from random import random as draw
own, seeded = random.Random(), random.Random(7)
draw(), own.random(), uuid.uuid4()
ids = [os.urandom(8).hex()]
os.register_at_fork(after_in_child=lambda: ids.append(os.urandom(8).hex()))";
    let drawn = "[seeded.random(), draw(), random.randrange(2**50), own.random(), os.urandom(8).hex(), secrets.token_hex(), str(uuid.uuid4()), os.getpid(), ids[-1]]";
    let js = "import { randomBytes } from 'node:crypto';
        const { random } = Math;
        random();
        export default { app: () => [0, random(), Math.random(), crypto.randomUUID(), randomBytes(8).toString('hex')] };";
    for (name, source) in [("a.py", format!("{python}{}", returning(drawn))), ("a.js", js.to_owned())] {
        let [first, second] = two_jobs(name, &source).0.map(|drawn| drawn.as_array().unwrap().clone());
        assert_eq!(first[0], second[0]);
        assert!(first.iter().zip(&second).skip(1).all(|(a, b)| a != b), "{first:?} {second:?}");
    }
}

#[test]
fn clocks_go_on_from_the_top_level_and_never_back() {
    let python = "import time\ntime.sleep(0.2)\nloaded = [time.time(), time.monotonic(), time.perf_counter()]";
    let read = returning(
        "[time.time(), time.time() > loaded[0], time.monotonic() >= loaded[1], time.perf_counter() >= loaded[2]]",
    );
    let js = "await new Promise((resolve) => setTimeout(resolve, 200));
        const loaded = [Date.now(), performance.now()];
        const later = new Promise((resolve) => setTimeout(resolve, 20, true));
        export default { app: async () => [await later && Date.now(), Date.now() > loaded[0], performance.now() >= loaded[1] + 19, true] };";
    for (name, source) in [("a.py", format!("{python}{read}")), ("a.js", js.to_owned())] {
        let [first, second] = two_jobs(name, &source).0;
        assert!(first[0].as_f64() < second[0].as_f64(), "{first} {second}");
        assert!([first, second].iter().all(|seen| seen.as_array().unwrap()[1..] == [true; 3]), "{name}");
    }
}

#[test]
fn what_the_top_level_printed_reaches_no_job() {
    let python =
        "import os, sys\nprint('top level', end='')\nprint('top level', file=sys.stderr)\nos.write(1, b'top level')";
    let printing = returning("[print('in a job'), os.write(2, b'in a job\\n')]");
    let js =
        "console.log('top level'); export default { app: () => [console.log('in a job'), console.error('in a job')] };";
    for (name, source) in [("a.py", format!("{python}{printing}")), ("a.js", js.to_owned())] {
        let (_, worker) = two_jobs(name, &source);
        assert_eq!((worker.count("top level"), worker.count("in a job")), (0, 4), "{name}");
    }
}

#[test]
fn a_job_reads_the_source_but_cannot_change_it_or_use_a_file_of_the_top_level() {
    let python = "left_open = open(__file__)
def attempt(action):
    try:
        return action()
    except (OSError, ValueError) as error:
        return str(error)";
    let using = "[open(__file__).read(6), attempt(left_open.read), attempt(lambda: open('new', 'w')), attempt(lambda: open(__file__, 'a'))]";
    for seen in two_jobs("a.py", &format!("{python}{}", returning(using))).0 {
        assert_eq!([&seen[0], &seen[1]], ["import", "I/O operation on closed file."]);
        assert!([&seen[2], &seen[3]].iter().all(|error| error.as_str().unwrap().contains("Read-only")), "{seen}");
    }
    let js = "export default { app: async () => typeof (await import('./a.js')).default.app };";
    assert_eq!(two_jobs("a.js", js).0, ["function"; 2]);
}

#[test]
fn what_a_job_leaves_in_memory_is_gone_for_the_next() {
    let python = format!(
        "import json\nseen = []{}",
        returning("[seen.append(bytearray(9 << 20)), len(seen), hasattr(json, 'x'), setattr(json, 'x', 1)][1:3]")
    );
    let js =
        "const seen = []; export default { app: () => [seen.push(new Uint8Array(9 << 20)), JSON.x ?? !(JSON.x = 1)] };";
    for (name, source) in [("a.py", python.as_str()), ("a.js", js)] {
        assert_eq!(two_jobs(name, source).0, [json!([1, false]), json!([1, false])]);
    }
}

#[test]
fn two_handlers_with_the_same_source_and_packages_share_no_snapshot() {
    let stage = Stage::for_scripts();
    let package = format!("import os\nKEY = os.urandom(8).hex()\n# Unlike an earlier run's: {:?}", stage.dir());
    wheel(&stage.dir().join("wheels"), "keyed", "", &[("keyed.py", &package)]);
    stage.write("app/requirements.txt", "keyed");
    let key_of = |name: &str, edit: &str| {
        python_project(&stage, &format!("import keyed\n{edit}{}", returning("keyed.KEY")));
        stage.run_with(&format!("run app --name {name}"), |command| with_wheels(&stage, command)).json()
    };
    let first = key_of("one", "");
    assert_ne!(first, key_of("two", ""));
    // The same key shows that an edit began from the snapshot of the packages.
    assert_eq!(first, key_of("one", "import csv"));
}

#[test]
fn an_edit_to_typescript_starts_from_the_snapshot_of_its_packages() {
    let stage = Stage::new();
    let package = json!({ "name": "timed", "version": "1.0.0", "description": stage.dir() });
    let registry = npm_registry(vec![(package, "exports.loadedAt = Date.now();")]);
    stage.write("app/tsconfig.json", "{}");
    let loaded_at = |edit: &str| {
        let source = format!("import {{ loadedAt }} from 'timed'; export default {{ app: () => loadedAt }}; {edit}");
        js_project(&stage, &source, json!({ "timed": "1" }));
        stage.run_with("run app", |command| command.env("npm_config_registry", registry.url("/"))).json()
    };
    assert_eq!(loaded_at(""), loaded_at("const edited = true;"));
}

#[test]
fn a_package_is_imported_after_whatever_the_script_does_first() {
    let stage = Stage::for_scripts();
    wheel(&stage.dir().join("wheels"), "moody", "", &[("moody.py", "import os\nMODE = os.environ.get('MODE')")]);
    stage.write("app/requirements.txt", "moody");
    stage.write("app/settings.py", "import os\ndef load():\n    os.environ['MODE'] = 'set'");
    for first in [
        "import os\nos.environ['MODE'] = 'set'",
        "import settings\nloaded = settings.load()",
        "import os\nif __name__ != '__main__': os.environ['MODE'] = 'set'",
    ] {
        python_project(&stage, &format!("{first}\nimport moody{}", returning("moody.MODE")));
        assert_eq!(stage.run_with("run app", |command| with_wheels(&stage, command)).json(), "set");
    }

    let stage = Stage::new();
    let registry =
        npm_registry(vec![(json!({ "name": "moody", "version": "1.0.0" }), "exports.mode = globalThis.mode;")]);
    js_project(
        &stage,
        "import './setup.js'; import { mode } from 'moody'; export default { app: () => mode };",
        json!({ "moody": "1" }),
    );
    stage.write("app/setup.js", "export {}; globalThis.mode = 'set';");
    assert_eq!(
        stage.run_with("run app", |command| command.env("npm_config_registry", registry.url("/"))).json(),
        "set"
    );
}

#[test]
fn a_package_that_reads_the_scripts_files_as_it_loads_sees_each_edit() {
    let stage = Stage::for_scripts();
    let package = "try:\n    from settings import MODE\nexcept ImportError:\n    MODE = 'unset'";
    wheel(&stage.dir().join("wheels"), "curious", "", &[("curious.py", package)]);
    stage.write("app/requirements.txt", "curious");
    python_project(&stage, &format!("import curious{}", returning("curious.MODE")));
    for mode in ["unset", "first", "second"] {
        if mode != "unset" {
            stage.write("app/settings.py", format!("MODE = '{mode}'"));
        }
        assert_eq!(stage.run_with("run app", |command| with_wheels(&stage, command)).json(), mode);
    }
}

#[test]
fn a_top_level_that_throws_loops_or_grows_fails_the_deploy_on_a_worker_or_with_none() {
    let stage = Stage::for_scripts();
    let cases: [(&str, &str, &str, &[&str]); 7] = [
        ("a.py", "import os\nkept = os.open(__file__, os.O_RDONLY)", "", &["leaves a file open"]),
        (
            "a.py",
            "print('so far')\n1 / 0",
            "",
            &["File \"handler.py\", line 2", "    1 / 0\n", "ZeroDivisionError", "so far"],
        ),
        (
            "a.py",
            "while True: pass",
            "--timeout 300ms",
            &["the top level of handler.py ran longer than its timeout of 300ms"],
        ),
        (
            "a.py",
            "big = bytearray(40 << 20)",
            "--memory 32MiB",
            &["needs more than its 32MiB of memory", "raise `memory`"],
        ),
        ("a.js", "\nnull.x;", "", &["TypeError", "a.js:2"]),
        ("a.js", "for (;;);", "--cpu 200ms", &["the top level of a.js used more than its 200ms of CPU time"]),
        ("a.js", "const all = []; for (;;) all.push(new Uint8Array(1e6));", "", &["needs more than its 128MiB"]),
    ];
    for has_worker in [false, true] {
        let _worker = has_worker.then(|| stage.worker(""));
        for (name, source, flags, words) in cases {
            stage.write(name, source);
            let failed = stage.run(&format!("deploy {name} --class app {flags}")).fails(1, words);
            assert!(!failed.stderr.contains("panicked"), "{}", failed.stderr);
        }
    }
    assert_eq!(stage.run("handlers list --json").ok(), "");

    let files = [("heavy/__init__.py", "TABLE = bytearray(200 << 20)"), ("heavy/data", &"x".repeat(9000))];
    wheel(&stage.dir().join("wheels"), "heavy", "", &files);
    stage.write("app/requirements.txt", "heavy");
    python_project(&stage, "import heavy");
    stage
        .run_with("deploy app", |command| with_wheels(&stage, command))
        .fails(1, &["asked for more", "largest packages are heavy (8.8 KiB)"]);
}

#[test]
fn a_top_level_has_no_network_secret_store_or_folder() {
    let (stage, web) = (Stage::for_scripts(), Web::start(|_| ("200 OK", "")));
    stage.write("in/key", "hidden");
    let grants = format!(
        "allow_hosts = ['{}']\nsecrets.key.file = 'in/key'\nfolders = [{{ path = 'in', at = '/in' }}]",
        web.host()
    );
    stage.write("jobcell.toml", format!("[handler.a]\n{grants}"));
    let _worker = stage.worker("");
    // These go round the SDK, which would refuse first.
    let raw = "from wit_world.imports import wasi_config_store as config, wasi_keyvalue_store as store
from jobcell_engine import transport
from jobcell.http import Request\n";
    let request = format!("transport.send(Request('GET', '{}', {{}}, b'', None))", web.url("/"));
    for (name, source, words) in [
        ("a.py", format!("{raw}raise Exception(config.get_all())"), "Exception: []"),
        ("a.py", format!("{raw}store.open('default').set('k', b'v')"), "no job is running"),
        ("a.py", format!("{raw}{request}"), "denied"),
        (
            "a.py",
            format!("import socket\nsocket.create_connection(('127.0.0.1', {}))", web.port),
            "no network at the top level",
        ),
        ("a.py", "open('/in/key')".to_owned(), "FileNotFoundError"),
        ("a.js", format!("await fetch('{}');", web.url("/")), "move it into a handler"),
    ] {
        stage.write(name, source);
        stage
            .run(&format!("deploy {name} --class app --allow-host {} --config jobcell.toml", web.host()))
            .fails(1, &[words]);
    }
    assert_eq!((web.connections(), stage.keys("{jobcell}:kv*").len()), (0, 0));
}

#[test]
fn a_top_level_that_loops_holds_up_no_other_deploy_or_job() {
    let stage = Stage::for_scripts();
    let _worker = stage.worker("");
    stage.write("loops.js", "for (;;);");
    let mut stuck =
        [1, 2, 3].map(|n| stage.start(&format!("deploy loops.js --name loops{n} --class loops{n} --timeout 5m")));
    until("the workers to be asked", || stage.redis.call::<u32>("HLEN {jobcell}:proposals") == 3);
    stage.write("fine.js", "export default { fine: () => 1 };");
    stage.run("deploy fine.js --class fine").ok();
    assert_eq!(stage.run("push fine --wait").json(), 1);
    for deploy in &mut stuck {
        deploy.signal(rustix::process::Signal::INT);
        assert_eq!((deploy.exit_code(), deploy.count("stopped by a signal")), (Some(1), 1));
    }
    assert_eq!(stage.keys("{jobcell}:proposals"), [""; 0]);
}
