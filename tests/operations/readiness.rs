//! Ready means able to run jobs.

use std::process::Command;

use crate::support::*;

#[track_caller]
fn readiness_comes_to(worker: &Running, status: u16, words: &str) {
    let address = worker.address("metrics are at");
    until(
        words,
        || matches!(http(&address, "GET /readyz", ""), (found, body) if found == status && body.contains(words)),
    );
}

/// Runs `line` with its cache on a filesystem of its own, which no other process sees.
fn with_mounted_cache(stage: &Stage, options: &str, line: &str) -> Command {
    let (jobcell, cache) = (stage.command(line), stage.dir().join("cache"));
    std::fs::create_dir_all(&cache).unwrap();
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c"]);
    command.arg(format!(r#"mount -t tmpfs -o mode=700,{options} tmpfs "$JOBCELL_CACHE_DIR" && exec "$@""#)).arg("sh");
    command.arg(jobcell.get_program()).args(jobcell.get_args()).current_dir(stage.dir());
    command.env("JOBCELL_REDIS_URL", &stage.url).env("JOBCELL_CACHE_DIR", cache);
    command
}

#[test]
fn a_worker_that_lacks_a_secret_is_not_ready_until_it_has_it() {
    let stage = Stage::with_probe("");
    stage.deploy("bare", "--class other");
    stage.write("jobcell.toml", "handler.probe.secrets = { key = { file = 'key' } }");
    let worker = stage.worker("--listen 127.0.0.1:0 --lease 1s");
    readiness_comes_to(&worker, 503, "the secret `key`");
    assert!(stage.run("doctor").fails(1, &["1 problem"]).stdout.contains("the secret `key`"));
    stage.write("key", "a long enough secret");
    readiness_comes_to(&worker, 200, "ready");
    stage.run("push probe --wait").ok();
}

#[test]
fn one_handler_that_asks_for_too_much_does_not_make_a_worker_unready() {
    let stage = Stage::with_probe("--allow-host example.test");
    let worker = stage.worker("--listen 127.0.0.1:0");
    readiness_comes_to(&worker, 503, "not granted");
    stage.deploy("bare", "--class other");
    readiness_comes_to(&worker, 200, "ready");
}

#[test]
fn a_deleted_cache_is_made_again_or_the_worker_says_why_not() {
    let stage = Stage::new();
    let cache = stage.dir().join("parent/cache");
    let worker = Running::start(stage.command("work --listen 127.0.0.1:0").env("JOBCELL_CACHE_DIR", &cache));
    readiness_comes_to(&worker, 200, "ready");
    std::fs::rename(stage.dir().join("parent"), stage.dir().join("gone")).unwrap();
    // The worker may make it again first.
    while std::fs::write(stage.dir().join("parent"), "").is_err() {
        let _ = std::fs::remove_dir_all(stage.dir().join("parent"));
    }
    readiness_comes_to(&worker, 503, "cannot make the cache");
    std::fs::remove_file(stage.dir().join("parent")).unwrap();
    readiness_comes_to(&worker, 200, "ready");
    stage.deploy_probe("");
    stage.run("push probe --wait").ok();
}

#[test]
#[ignore = "needs a mount namespace; scripts/test runs it where there can be one"]
fn a_cache_that_is_mounted_noexec_serves_all_the_same() {
    let stage = Stage::for_scripts();
    stage.deploy_probe("");
    stage.write("js.js", "export default { js() {} };");
    stage.run("deploy js.js --class js").ok();
    ["probe", "js"].iter().for_each(|class| _ = stage.push(class, json!({})));
    for line in ["doctor", "work --stop-when-empty"] {
        assert_eq!(Running::start(&mut with_mounted_cache(&stage, "noexec", line)).exit_code(), Some(0));
    }
    stage.ends_with(2, 0);
}

#[test]
#[ignore = "needs a mount namespace; scripts/test runs it where there can be one"]
fn a_cache_that_is_mounted_on_a_full_disk_is_blamed_for_it() {
    let stage = Stage::with_probe("");
    stage.deploy("bare", "--class other");
    stage.push("probe", json!({}));
    let worker = Running::start(&mut with_mounted_cache(&stage, "size=4k", "work --listen 127.0.0.1:0"));
    readiness_comes_to(&worker, 503, "free some disk");
    assert!(worker.logs("cannot load a handler").to_string().contains("cannot write to the cache"));
    let mut doctor = Running::start(&mut with_mounted_cache(&stage, "size=4k", "doctor"));
    assert_eq!((doctor.exit_code(), doctor.count("cannot write to the cache")), (Some(1), 1));
}
