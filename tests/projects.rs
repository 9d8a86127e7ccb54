//! From `new` to a running job, in a folder outside the repository.

use crate::support::*;

#[test]
fn dev_serves_a_new_project_redeploys_on_save_and_keeps_its_data() {
    let stage = Stage::new();
    stage.run("new greet --lang rust").ok();
    let project = stage.dir().join("greet");
    // Were `dev` not found, this file would still keep commands from the default address.
    stage.write("greet/jobcell.toml", "redis = 'unix:///nonexistent'");
    let inside =
        |line: &str| stage.run_with(line, |command| command.current_dir(&project).env_remove("JOBCELL_REDIS_URL"));
    let mut tests = std::process::Command::new("cargo");
    tests.args(["test", "--quiet"]).current_dir(&project).env("CARGO_TARGET_DIR", repository().join("target/guests"));
    assert!(String::from_utf8(tests.output().unwrap().stdout).unwrap().contains("1 passed"));
    assert!(inside(r#"run . '{"name":"Ada"}'"#).ok().contains("Hello, Ada"));

    let mut dev = stage.start("dev greet --listen 127.0.0.1:0");
    dev.logs("deployed greet version 1");
    dev.logs("the dashboard is at");
    stage.run("dev greet").fails(1, &["already running"]);
    let greeted = inside(r#"push greet '{"name":"Ada"}' --wait"#).fails(0, &["jobcell dev"]);
    assert!(greeted.stdout.contains("Hello, Ada"));

    let source = std::fs::read_to_string(project.join("src/lib.rs")).unwrap();
    stage.write("greet/src/lib.rs", "not Rust");
    dev.logs("not deployed");
    stage.write("greet/src/lib.rs", source.replace("Hello", "Goodbye"));
    dev.logs("deployed greet version 2");
    assert!(inside(r#"push greet '{"name":"Ada"}' --wait"#).ok().contains("Goodbye, Ada"));

    inside("push greet --delay 1h").ok();
    let url = std::fs::read_to_string(project.join(".jobcell/dev/url")).unwrap();
    dev.stop();
    stage.run(&format!("status --redis {url}")).fails(1, &["cannot reach Redis"]);
    let dev = stage.start("dev greet --listen 127.0.0.1:0");
    dev.logs("worker is ready");
    assert_eq!(inside("status --json").json()["delayed"], 1);
}
