use super::*;

const TENANTS: &str = "
    [handler.'*']
    classes = ['{name}', '{name}.*']
    [handler.alice]
    secrets = { token = { file = 'token' } }
";

#[test]
fn a_handler_cannot_ask_its_way_to_anothers_jobs_keys_or_secrets() {
    let stage = Stage::new();
    stage.write("token", "only-for-alice");
    stage.write("jobcell.toml", TENANTS);
    let _worker = stage.worker("");
    deploy(&stage, "alice", "");
    job(&stage, "alice", json!([{ "write": ["key", 1] }])).ok();

    for ask in
        ["--class alice", "--class *", "--class mallory --push-class alice", "--class mallory --on-failure alice"]
    {
        stage
            .run(&format!("deploy '{}' --name mallory --take-over {ask}", guest("capable")))
            .fails(1, &["not granted"]);
    }
    for (key, value) in [("secrets", "{ token = { file = 'token' } }"), ("folders", "[{ path = '.', at = '/' }]")] {
        stage.write("handler.toml", format!("name = 'mallory'\nclasses = ['mallory']\n{key} = {value}"));
        stage.run("deploy").fails(1, &["handler.toml", key]);
    }
    deploy(&stage, "mallory", "");
    let steps = json!([{ "setting": "token" }, { "read": "key" }, "keys"]);
    assert_eq!(job(&stage, "mallory", steps.clone()).json(), json!([null, null, []]));
    job(&stage, "mallory", json!([{ "push": ["alice", []] }])).fails(1, &["refused to push"]);
    assert_eq!(job(&stage, "alice", steps).json(), json!(["only-for-alice", 1, ["key"]]));
}

#[test]
fn a_worker_enforces_its_grants_on_what_was_deployed_without_it() {
    let stage = Stage::new();
    deploy(&stage, "alice", "");
    deploy(&stage, "mallory", "--class alice --take-over");
    stage.write("token", "only-for-alice");
    stage.write("jobcell.toml", TENANTS);
    let _worker = stage.worker("");
    assert_eq!(job(&stage, "alice", json!([{ "setting": "token" }])).json(), json!(["only-for-alice"]));
}

#[test]
fn grants_change_with_no_restart_and_a_broken_file_changes_nothing() {
    let (stage, web) = (Stage::new(), Web::start(|_| ("200 OK", "page")));
    let worker = stage.worker("");
    let (asks, grant) = (format!("--allow-host {}", web.host()), format!(r#"allow_hosts = ["{}"]"#, web.host()));
    stage.run(&format!("deploy '{}' --name a --class a {asks}", guest("capable"))).fails(1, &[&grant]);

    stage.write("jobcell.toml", format!("[handler.a]\n{grant}\nsettings = {{ plan = 'gold' }}"));
    worker.logs("grants reloaded");
    deploy(&stage, "a", &asks);
    let steps = json!([{ "get": web.url("/") }, { "setting": "plan" }]);
    assert_eq!(job(&stage, "a", steps.clone()).json(), json!(["page", "gold"]));

    stage.write("jobcell.toml", "[handler.a");
    worker.logs("the old grants stay in force");
    // Commands read the file too.
    stage.write("empty.toml", "");
    assert_eq!(stage.run(&format!("push a '{steps}' --wait --config empty.toml")).json(), json!(["page", "gold"]));

    stage.write("jobcell.toml", "[handler.a]");
    worker.logs("cannot serve a handler");
    stage.run(&format!("push a '{steps}' --wait --timeout 1s")).fails(1, &["has not ended"]);
    assert_eq!(web.requests().len(), 2);
}
