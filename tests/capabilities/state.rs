use super::*;

#[test]
fn a_folder_is_read_only_unless_granted_otherwise_and_has_no_way_out() {
    let stage = Stage::new();
    let (kept, private) = (stage.write("in/a.txt", "text"), stage.write("private.txt", "private"));
    stage.write("out/.keep", "");
    std::os::unix::fs::symlink(&private, stage.dir().join("in/link")).unwrap();
    let folders = "folders = [{ path = 'in', at = '/in' }, { path = 'out', at = '/out', writable = true }]";
    stage.write("jobcell.toml", format!("[handler.a]\n{folders}"));
    deploy(&stage, "a", "");
    deploy(&stage, "b", "");
    let _worker = stage.worker("");
    let steps = json!([{ "read_file": "/in/a.txt" }, { "write_file": ["/out/b.txt", "written"] }]);
    assert_eq!(job(&stage, "a", steps).json()[0], "text");
    assert_eq!(std::fs::read_to_string(stage.dir().join("out/b.txt")).unwrap(), "written");

    for (class, step) in [
        ("a", json!({ "write_file": ["/in/a.txt", "changed"] })),
        ("a", json!({ "write_file": ["/in/new.txt", ""] })),
        ("a", json!({ "write_file": ["/out/../in/a.txt", "changed"] })),
        ("a", json!({ "read_file": "/in/../private.txt" })),
        ("a", json!({ "read_file": "/in/link" })),
        ("b", json!({ "read_file": "/in/a.txt" })),
    ] {
        job(&stage, class, json!([step])).fails(1, &["(error)"]);
    }
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "text");
}

#[test]
fn settings_and_secrets_reach_one_handler_and_secrets_go_no_further() {
    let stage = Stage::new();
    stage.write("key.txt", "swordfish-from-a-file\n");
    let grants = "settings = { greeting = 'Hi' }\nsecrets = { token = { env = 'TOKEN' }, key = { file = 'key.txt' } }";
    stage.write("jobcell.toml", format!("[handler.a]\n{grants}"));
    deploy(&stage, "a", "--setting greeting=Hello --setting colour=red");
    deploy(&stage, "b", "");
    let mut worker = Running::start(stage.command("work").env("TOKEN", "swordfish-from-the-environment"));

    let uid = stage.push("a", json!([{ "leak": "token" }, { "leak": "key" }, { "panic_with": "token" }]));
    let letter = stage.dead_letter(&uid);
    assert!(letter["message"].as_str().unwrap().ends_with("the value is [secret]"), "{letter}");
    assert!(letter["output"].as_str().unwrap().contains("printed [secret]"), "{letter}");
    stage.redis.call::<()>("CONFIG SET rdbcompression no");
    stage.redis.call::<()>("SAVE");
    let dump = std::fs::read(stage.redis.call::<Vec<String>>("CONFIG GET dir")[1].clone() + "/dump.rdb").unwrap();
    let dump = String::from_utf8_lossy(&dump);
    assert!(dump.contains("the value is") && !dump.contains("swordfish"));

    let read = ["greeting", "colour", "token", "key", "TOKEN"].map(|key| json!({ "setting": key }));
    let expected = json!(["Hi", "red", "swordfish-from-the-environment", "swordfish-from-a-file", null]);
    assert_eq!(job(&stage, "a", json!(read)).json(), expected);
    assert_eq!(job(&stage, "b", json!(read)).json(), json!([null, null, null, null, null]));
    worker.stop();
    assert_eq!(["printed [secret]", "logged [secret]", "swordfish"].map(|text| worker.count(text)), [2, 2, 0]);
}

#[test]
fn each_handler_has_its_own_store_under_its_quota() {
    let stage = Stage::new();
    stage.write("jobcell.toml", "[handler.a]\nmax_key_value = '10KiB'");
    deploy(&stage, "a", "");
    deploy(&stage, "b", "");
    let _workers = [stage.worker(""), stage.worker("")];
    stage.push_many("a", vec![json!([{ "increment": ["count", 2] }]); 200]);
    stage.ends_with(200, 0);
    let steps = json!([{ "write": ["name", "Ada"] }, { "read": "name" }, { "read": "count" }, "keys"]);
    assert_eq!(job(&stage, "a", steps).json(), json!([null, "Ada", 400, ["count", "name"]]));
    job(&stage, "a", json!([{ "increment": ["name", 1] }])).fails(1, &["(error)", "not a count"]);

    let steps = json!([{ "read": "name" }, "keys", { "delete": "name" }, { "increment": ["count", 1] }]);
    assert_eq!(job(&stage, "b", steps).json(), json!([null, [], null, 1]));
    assert_eq!(job(&stage, "a", json!([{ "read": "name" }, { "read": "count" }])).json(), json!(["Ada", 400]));

    job(&stage, "a", json!([{ "fill": ["one", 6000] }, { "fill": ["one", 6000] }])).ok();
    job(&stage, "a", json!([{ "fill": ["two", 6000] }])).fails(1, &["(quota)", "max_key_value"]);
    job(&stage, "a", json!([{ "delete": "one" }, { "fill": ["two", 6000] }])).ok();
    job(&stage, "b", json!([{ "fill": ["one", 60_000] }])).ok();
}
