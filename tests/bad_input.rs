//! Each mistake gets one message with its fix, and changes nothing.

use crate::support::*;

#[test]
fn what_is_not_a_handler_is_refused() {
    let stage = Stage::new();
    let wat = |text: &str| wat::parse_str(text).unwrap();
    let frame = include_str!("guests/frame.wat")
        .replace(";; FIELDS", "(memory $memory 1) (func $handle (type $handle) i32.const 0)");
    let probe = std::fs::read(guest("probe")).unwrap();
    let cases = [
        (b"<html>".to_vec(), "is not a WebAssembly component"),
        (Vec::new(), "is not a WebAssembly component"),
        (wat("(module)"), "core WebAssembly module"),
        (wat("(component)"), "does not export `handle`"),
        (wat(&frame.replace("(field \"attempt\" u32)", "(field \"try\" u32)")), "wrong type"),
        (
            wat(&frame
                .replace("(component\n", "(component (import \"acme:db/query\" (instance (export \"f\" (func))))")),
            "acme:db/query",
        ),
        (probe[..probe.len() / 2].to_vec(), "does not compile"),
        ([&probe[..], &vec![0; 64 << 20]].concat(), "64 MiB"),
    ];
    for (bytes, words) in cases {
        stage.write("bad.wasm", bytes);
        let refused = stage.run("deploy bad.wasm --class x").fails(1, &[words]);
        assert_eq!(refused.stderr.lines().count(), 1, "{}", refused.stderr);
    }
    stage.run("deploy missing.wasm").fails(1, &["there is no missing.wasm"]);
    stage.run("deploy").fails(1, &["handler.toml", "jobcell new"]);
    assert_eq!(stage.keys("*"), [""; 0]);
}

#[test]
fn a_typo_in_either_file_names_its_line_and_the_right_key() {
    let stage = Stage::new();
    stage.write("handler.toml", "\u{feff}name = 'x'\r\nclasses = ['x']\r\nmax_atempts = 3\r\n");
    stage.run("deploy").fails(1, &["handler.toml: line 3", "did you mean `max_attempts`"]);
    stage.write("jobcell.toml", "[handler.x]\nmax_memroy = '1GiB'");
    stage.run("work").fails(1, &["jobcell.toml: line 2", "did you mean `max_memory`"]);
}

#[test]
fn a_password_is_never_printed() {
    let stage = Stage::on(Server::start("--requirepass right"));
    let nowhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let cases = [
        (format!("redis://user:hunter2@{nowhere}"), 1, "cannot reach Redis"),
        (format!("{}?pass=hunter2", stage.url), 1, "refused the login"),
        ("redis://:hunter2/x@127.0.0.1".to_owned(), 2, "cannot be read"),
        ("hunter2@127.0.0.1".to_owned(), 2, ":PASSWORD@HOST"),
    ];
    for (url, code, words) in cases {
        for line in ["status", "work"] {
            let refused = stage.run_with(line, |command| command.env("JOBCELL_REDIS_URL", &url)).fails(code, &[words]);
            assert!(!refused.stderr.contains("hunter2"), "{}", refused.stderr);
        }
        assert!(!stage.run_with("--help", |command| command.env("JOBCELL_REDIS_URL", &url)).ok().contains("hunter2"));
    }
}

#[test]
fn a_wrong_push_is_a_wrong_call() {
    let stage = Stage::new();
    stage.run("push x {name:1}").fails(2, &["not valid JSON"]);
    stage.run("push x 7").fails(2, &["object or array"]);
    stage.run("push x --delay 5").fails(2, &["such as 250ms"]);
    stage.run("push x --at tomorrow").fails(2, &["2030-01-31T09:00:00Z"]);
    assert_eq!(stage.keys("*"), [""; 0]);
}

#[test]
fn a_job_file_is_read_as_people_save_it_or_not_at_all() {
    let stage = Stage::new();
    let good = "\u{feff}{\"job_class\":\"x\",\"params\":{\"s\":\"é\"}}\r\n\r\n  {\"job_class\":\"x\",\"delay\":\"1h\"}";
    stage.write("bad.jsonl", format!("{good}\n{{\"job_class\":\"x\",}}\n"));
    stage.run("push --file bad.jsonl").fails(1, &["nothing was pushed", "line 4"]);
    stage.write("huge.jsonl", format!("{good}\n{{\"job_class\":\"x\",\"params\":[\"{}\"]}}", "x".repeat(8 << 20)));
    stage.run("push --file huge.jsonl").fails(1, &["line 4", "8 MiB"]);
    assert_eq!(stage.keys("*"), [""; 0]);

    stage.write("utf8.jsonl", good);
    stage.write("utf16.jsonl", good.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for name in ["utf8", "utf16"] {
        assert_eq!(stage.run(&format!("push --file {name}.jsonl")).ok(), "pushed 2 jobs\n");
        assert!(stage.redis.call::<String>("LINDEX quiote_queue:ready 0").contains(r#"{"s":"é"}"#));
    }
    stage.reaches(json!({ "ready": 2, "delayed": 2 }));
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let stage = Stage::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(stage.run_with("status", |command| command.stdout(writer)).fails(0, &[]).stderr, "");
}
