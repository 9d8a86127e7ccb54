//! Handlers in Python.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread;

use crate::support::*;

#[test]
fn a_new_project_passes_its_test_and_runs_with_no_tool_installed() {
    let stage = Stage::for_scripts();
    stage.run("new greet --lang python").ok();
    let tests = Command::new("python3").args(["-m", "unittest"]).current_dir(stage.dir().join("greet")).output();
    assert!(String::from_utf8(tests.unwrap().stderr).unwrap().ends_with("\nOK\n"));
    let ran = stage.run_with(r#"run greet '{"name":"Ada"}'"#, |command| command.env("PATH", ""));
    assert_eq!(ran.json(), json!({"greeting": "Hello, Ada!"}));
    stage.run("run greet []").fails(1, &["discarded", "missing a required argument: 'name'"]);

    stage.write("greet/requirements.txt", "psycopg2-binary==2.9.13");
    stage.write("greet/handler.py", "import psycopg2");
    stage.run("build greet").fails(1, &["File \"handler.py\", line 1", "`psycopg2` needs native code"]);
}

#[test]
fn the_packages_that_the_docs_list_work() {
    let stage = Stage::new();
    let expected = json!({
        "jinja2": "a&lt;b", "yaml": { "a": [1] }, "markdown": "<h1>Hi</h1>", "bs4": "x", "pypdf": 1, "requests": "pong",
        "zoneinfo": "2026-07-01T02:00:00+02:00", "sqlite3": 2, "data": "from a file\n",
    });
    let web = Web::start(|_| ("200 OK", "pong"));
    let line = format!(r#"run '{}' '["{}"]' --allow-host {}"#, guest("py-packages"), web.url("/"), web.host());
    assert_eq!(stage.run(&line).json(), expected);
}

/// Answers one request with its body, and its first line in `x-request`.
fn mirror(listener: &TcpListener) {
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    let head = format!("HTTP/1.1 200 OK\r\nX-Request: {}\r\nContent-Length: {length}\r\n\r\n", head[0]);
    stream.get_mut().write_all(&[head.as_bytes(), &body].concat()).unwrap();
}

#[test]
fn the_engine_compiles_once_without_stalling_other_jobs_and_the_sdk_works_in_it() {
    let stage = Stage::with_probe("");
    let cache = stage.dir().join("cache");
    let start = || {
        let worker = Running::start(stage.command("work --allow-host 127.0.0.1:*").env("JOBCELL_CACHE_DIR", &cache));
        worker.logs("worker is ready");
        worker
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let asks = format!("--allow-host {} --setting greeting=Hi", listener.local_addr().unwrap());
    stage.deploy("snake", &format!("--name snake --class snake.* --backoff 10ms --keep-results 1h {asks}"));

    let waiting = stage.push("snake.random", json!(null));
    let mut worker = start();
    stage.run("push probe --wait").ok();
    // The compiler writes to a hidden file, which is renamed when it is whole.
    let is_compiling = || cache.read_dir().unwrap().any(|file| file.unwrap().file_name().as_encoded_bytes()[0] == b'.');
    until("the compile to begin", is_compiling);
    for _ in 0..10 {
        stage.run("push probe --wait").ok();
    }
    assert!(is_compiling());
    assert_eq!(stage.result(&waiting)["status"], "done");

    worker.stop();
    let changed_at = || cache.metadata().unwrap().modified().unwrap();
    let (before, worker) = (changed_at(), start());
    assert_eq!(stage.run("push snake.divide [] --wait").json(), 1.0);
    assert_eq!(changed_at(), before, "the restarted worker compiled again");

    assert_eq!(worker.logs("dividing by 1")["class"], "snake.divide");
    assert_eq!(worker.logs("about to divide by 1")["level"], "WARN");
    check_failures(&stage);
    check_capabilities(&stage, &listener);
}

fn check_failures(stage: &Stage) {
    let letter = stage.dead_letter(&stage.push("snake.divide", json!({"by": 0})));
    assert_eq!((&letter["kind"], &letter["attempts"]), (&json!("error"), &json!(3)));
    assert_eq!(letter["message"], "ZeroDivisionError: division by zero");
    let output = letter["output"].as_str().unwrap();
    assert!(output.contains("File \"handler.py\"") && output.contains("in divide\n    return 1 / by"), "{output}");

    for (how, kind, message) in [
        ("discard", "discarded", r"never \ud800"),
        ("memory", "memory", "128MiB"),
        ("import", "error", "imported late"),
        ("tls", "error", "no TLS"),
        ("push", "error", "another.class"),
    ] {
        let letter = stage.dead_letter(&stage.push("snake.fail", json!([how])));
        assert!(letter["kind"] == kind && letter["message"].as_str().unwrap().contains(message), "{letter}");
    }
    stage.run(r#"push snake.fail '["retry"]' --wait"#).ok();
    stage.push("snake.fail", json!(["snooze"]));
    stage.reaches(json!({"delayed": 1, "dead": 6}));
}

fn check_capabilities(stage: &Stage, listener: &TcpListener) {
    let result = |class, params| stage.result(&stage.push(class, params));
    let [first, second] = [(); 2].map(|()| result("snake.random", json!(null))["result"].clone());
    assert!(first[0] != second[0] && first[1] != second[1], "{first} {second}");
    assert_eq!(result("snake.kv", json!({}))["result"], json!(["Hi", 2, false, ["count", "greeting"]]));

    let post = |url: String| result("snake.post", json!({"url": url, "length": 3_000_000}));
    let served = listener.try_clone().unwrap();
    thread::spawn(move || mirror(&served));
    let reply = post(format!("http://{}/a b", listener.local_addr().unwrap()));
    assert_eq!(reply["result"], json!({"length": 3_000_000, "request": "POST /a%20b?q=%C3%A9 HTTP/1.1"}), "{reply}");
    assert_eq!(result("snake.connect", json!([listener.local_addr().unwrap().port()]))["status"], "done");
    let not_asked_for = TcpListener::bind("127.0.0.1:0").unwrap();
    let refusal = post(format!("http://{}", not_asked_for.local_addr().unwrap()));
    assert!(refusal["message"].as_str().unwrap().starts_with("RequestError: cannot POST 127.0.0.1"), "{refusal}");
}

#[test]
fn the_report_resumes_after_a_crash_and_fans_out() {
    let (stage, db) = (Stage::new(), Postgres::start());
    db.query(include_str!("../../examples/report/schema.sql"));
    // Reading order 1001 hangs, so the job stops after its second page.
    db.query(
        "insert into orders select n, 'customer ' || n % 3, n, date '2026-01-31' + n / 1501 from generate_series(1, 1600) n;
         alter table orders rename to stored;
         create function hang(id bigint) returns bigint stable language plpgsql
             as 'begin if id = 1001 then perform pg_sleep(3600); end if; return 0; end';
         create view orders as select id, customer, cents + hang(id) as cents, placed_on from stored;
         create user report password 'open sesame';
         grant all on orders, statements to report",
    );
    let host = format!("127.0.0.1:{}", db.port);
    stage.write("password", "open sesame");
    let grants = format!("[handler.report]\nallow_hosts = ['{host}']\nsecrets.db_password.file = 'password'");
    stage.write("jobcell.toml", grants);
    let (project, port) = (repository().join("examples/report"), db.port);
    let flags = format!("--allow-host {host} --setting db_port={port} --setting db_name=postgres --keep-results 1h");
    stage.run(&format!("deploy '{}' {flags}", project.display())).ok();

    let mut worker = stage.worker("--lease 1s");
    let uid = stage.push("report.monthly", json!({"month": "2026-01"}));
    until("progress", || stage.run(&format!("jobs show {uid} --json")).json()["progress"]["done"] == 1000);
    worker.kill();
    // A job that began again would miss these rows.
    db.query(
        "delete from stored where id <= 1000;
         create or replace function hang(id bigint) returns bigint stable language sql as 'select 0'",
    );

    let worker = stage.worker("--lease 1s");
    assert_eq!(stage.result(&uid)["result"], json!({"orders": 1500, "customers": 3, "cents": 1500 * 1501 / 2}));
    worker.logs("resuming after 1000 orders");
    stage.ends_with(4, 0);
    let statements = db.query("select customer, cents from statements where month = '2026-01-01' order by 1");
    assert_eq!(statements, "customer 0|375750\ncustomer 1|374750\ncustomer 2|375250");
}
