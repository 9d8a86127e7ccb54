//! What scripts keep in Redis and in the cache.

use std::fs;
use std::process::Command;

use super::*;

fn blobs(stage: &Stage) -> usize {
    stage.keys("{jobcell}:component:*").len()
}

/// A machine with an empty cache, and no tool at all.
fn bare_machine<'a>(stage: &Stage, name: &str, command: &'a mut Command) -> &'a mut Command {
    command.env("JOBCELL_CACHE_DIR", stage.dir().join(name)).env("PATH", "")
}

fn deploy_file(stage: &Stage, name: &str, result: &str) {
    stage.write("one.ts", format!("export default {{ {name}: (): string => '{result}' }};"));
    stage.run(&format!("deploy one.ts --name {name} --class {name}")).ok();
}

#[test]
fn an_engine_goes_through_redis_to_machines_that_have_no_tools() {
    let stage = Stage::for_scripts();
    stage.write("one.ts", "export default { one: (): string => 'from afar' };");
    let elsewhere = |line| stage.run_with(line, |command| bare_machine(&stage, "deployer", command));
    elsewhere("deploy one.ts --class one").fails(1, &["cannot make the JavaScript engine", "is not on PATH"]);

    stage.run("deploy one.ts --class one").ok();
    let worker = Running::start(bare_machine(&stage, "worker", &mut stage.command("work")));
    worker.logs("worker is ready");
    stage.write("two.js", "export default { two: () => 2 };");
    elsewhere("deploy two.js --class two").ok();
    assert_eq!(stage.run("push one --wait").json(), "from afar");
    assert_eq!(stage.run("push two --wait").json(), 2);
    assert_eq!(blobs(&stage), 4);
    assert_eq!(elsewhere("run two.js --class two").json(), 2);
}

#[test]
fn versions_and_handlers_share_packages_until_the_last_of_them_goes() {
    let stage = Stage::for_scripts();
    wheel(&stage.dir().join("wheels"), "shared", "", &[("shared.py", "")]);
    stage.write("app/requirements.txt", "shared");
    let deploy = |name: &str, version: u32| {
        python_project(&stage, &format!("import shared{}", returning(&version.to_string())));
        stage.run_with(&format!("deploy app --name {name} --take-over"), |command| with_wheels(&stage, command)).ok();
    };
    let _worker = stage.worker("");
    deploy("other", 0);
    (1..=12).for_each(|version| deploy("app", version));
    // The engine's two, the packages, and the source of each kept version.
    assert_eq!(blobs(&stage), 3 + 1 + 10);
    stage.run("rollback app --to 3").ok();
    assert_eq!(stage.run("push app --wait").json(), 3);

    stage.run("handlers remove app").ok();
    assert_eq!((blobs(&stage), stage.run("push app --wait").json()), (4, json!(0)));
    assert!(stage.keys("{jobcell}:component:*").iter().all(|key| stage.redis.call::<i64>(&format!("TTL {key}")) == -1));
    stage.run("handlers remove other").ok();
    assert_eq!((blobs(&stage), stage.keys("{jobcell}:part*").len()), (0, 0));
    deploy("app", 13);
    assert_eq!(stage.run("push app --wait").json(), 13);
}

#[test]
fn a_version_stays_on_the_engine_that_it_was_deployed_with() {
    let stage = Stage::for_scripts();
    deploy_file(&stage, "one", "old");
    // Stands in for a later jobcell's engine: the same library, with one more line at the end of its main module.
    let (recipe, engine): (String, String) = stage.redis.call("HGETALL {jobcell}:engines");
    let mut engine: Value = serde_json::from_str(&engine).unwrap();
    let key = |blob: &Value| format!("{{jobcell}}:component:{}", blob["digest"].as_str().unwrap());
    let chunks: Vec<Vec<u8>> = stage.redis.call(&format!("LRANGE {} 0 -1", key(&engine["library"])));
    let mut library = tar::Builder::new(Vec::new());
    for entry in tar::Archive::new(&zstd::decode_all(&chunks.concat()[..]).unwrap()[..]).entries().unwrap() {
        let (mut entry, mut text) = (entry.unwrap(), Vec::new());
        let (path, mut header) = (entry.path().unwrap().into_owned(), entry.header().clone());
        std::io::copy(&mut entry, &mut text).unwrap();
        text.extend(if path.ends_with("engine/lib/main.js") { &b"globalThis.engine = 'new';"[..] } else { b"" });
        header.set_size(text.len() as u64);
        library.append_data(&mut header, path, &text[..]).unwrap();
    }
    let library = zstd::encode_all(&library.into_inner().unwrap()[..], 1).unwrap();
    engine["library"] =
        json!({ "digest": hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&library)), "size": library.len() });
    stage
        .redis
        .query::<()>(redis::cmd("RPUSH").arg(key(&engine["library"])).arg(Vec::from_iter(library.chunks(512 << 10))));

    stage.write("one.js", "export default { one: () => globalThis.engine ?? 'old' };");
    stage.run("deploy one.js --class one").ok();
    stage.redis.query::<()>(redis::cmd("HSET").arg("{jobcell}:engines").arg(recipe).arg(engine.to_string()));
    stage.run("deploy one.js --class one").ok();
    let _worker = stage.worker("");
    assert_eq!(stage.run("push one --wait").json(), "new");
    stage.run("rollback one").ok();
    assert_eq!(stage.run("push one --wait").json(), "old");
}

#[test]
fn the_cache_stays_within_its_size_however_many_scripts_run() {
    let (stage, limit) = (Stage::for_scripts(), 100 << 20);
    let cache = stage.dir().join("cache");
    let worker =
        Running::start(stage.command("work").env("JOBCELL_CACHE_DIR", &cache).env("JOBCELL_CACHE_SIZE", "100MiB"));
    worker.logs("worker is ready");
    let names = Vec::from_iter((0..50).map(|n| format!("h{n}")));
    names.iter().for_each(|name| deploy_file(&stage, name, name));
    for name in names.iter().chain(&names) {
        assert_eq!(stage.run(&format!("push {name} --wait")).json(), **name);
        let sizes = cache.read_dir().unwrap().filter_map(|entry| entry.unwrap().metadata().ok());
        assert!(sizes.map(|about| about.len()).sum::<u64>() <= limit);
    }
    fs::remove_dir_all(cache).unwrap();
    assert_eq!(stage.run("push h0 --wait").json(), "h0");
}

#[test]
fn what_build_prints_can_be_moved_run_and_deployed_without_its_project() {
    let stage = Stage::for_scripts();
    python_project(&stage, &format!("import lib{}", returning("lib.NAME")));
    wheel(&stage.dir().join("wheels"), "lib", "", &[("lib.py", "NAME = 'built'")]);
    stage.write("app/requirements.txt", "lib");
    let built = stage.run_with("build app", |command| with_wheels(&stage, command)).ok();
    fs::copy(built.trim(), stage.dir().join("handler.wasm")).unwrap();
    fs::remove_dir_all(stage.dir().join("app")).unwrap();
    assert_eq!(stage.run("run handler.wasm").json(), "built");
    assert_eq!(stage.run("deploy handler.wasm --json").json()["handler"], "app");
    let _worker = stage.worker("");
    assert_eq!(stage.run("push app --wait").json(), "built");

    stage.write("cut.wasm", &fs::read(built.trim()).unwrap()[..100]);
    stage.run("deploy cut.wasm --class app").fails(1, &["not a whole file from `jobcell build`"]);
}

#[test]
fn jobs_use_the_sdk_of_the_engine_and_update_sdk_refreshes_the_copy() {
    let stage = Stage::for_scripts();
    for (language, sdk, file) in [
        ("python", "jobcell", "_router.py"),
        ("js", "jobcell-guest", "failure.js"),
        ("rust", "jobcell-guest", "wit/job.wit"),
    ] {
        stage.run(&format!("new {language} --lang {language}")).ok();
        let (file, stale) = (format!("{language}/{sdk}/{file}"), format!("{language}/{sdk}/stale"));
        let current = fs::read(stage.dir().join(&file)).unwrap();
        stage.write(&file, "an old copy");
        let stale = stage.write(&stale, "");
        if language != "rust" {
            assert_eq!(stage.run(&format!(r#"run {language} '{{"name":"Ada"}}'"#)).json()["greeting"], "Hello, Ada!");
        }
        stage.run(&format!("update-sdk {language}")).ok();
        assert_eq!((fs::read(stage.dir().join(&file)).unwrap(), stale.exists()), (current, false));
    }
}
