//! The programs in docs/producers.md, as they stand there.

use std::path::Path;
use std::process::Command;

use crate::support::*;

fn snippet(language: &str) -> &'static str {
    let (_, rest) = include_str!("../../docs/producers.md").split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_language_pushes_a_job_and_reads_its_result() {
    let stage = Stage::on(Server::listening(""));
    stage.run("new greeter").ok();
    let source = std::fs::read_to_string(stage.dir().join("greeter/src/lib.rs")).unwrap();
    stage.write("greeter/src/lib.rs", source.replace("\"greeter\"", "\"greet\""));
    stage.run("deploy greeter --class greet").ok();
    let _worker = stage.worker("");

    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("producer-python");
    output(Command::new("python3").args(["-m", "venv"]).arg(&environment));
    output(Command::new(environment.join("bin/pip")).args(["install", "--quiet", "redis==8.2.1"]));
    std::os::unix::fs::symlink(node_tools().join("node_modules"), stage.dir().join("node_modules")).unwrap();
    assert_eq!(snippet("rust"), include_str!("../../host/examples/push.rs"));
    output(Command::new(env!("CARGO")).args(["build", "--quiet", "--example", "push"]).current_dir(repository()));

    for (program, file) in [
        ("php".into(), Some(stage.write("push.php", snippet("php")))),
        (environment.join("bin/python"), Some(stage.write("push.py", snippet("python")))),
        ("node".into(), Some(stage.write("push.mjs", snippet("js")))),
        (Path::new(env!("CARGO_BIN_EXE_jobcell")).with_file_name("examples/push"), None),
    ] {
        let printed = output(
            Command::new(&program)
                .args(file)
                .env("JOBCELL_REDIS_URL", format!("redis://127.0.0.1:{}", stage.redis.port)),
        );
        assert!(printed.contains("Hello, Ada!"), "{program:?} printed {printed}");
    }
}
