//! The ACLs in docs/security.md, as they are written there.

use super::*;

/// Each role's password is `p@ss`.
pub fn add_roles(server: &Server, prefix: &str) {
    let rules = include_str!("../../docs/security.md").lines().filter(|line| line.starts_with("ACL SETUSER"));
    assert_eq!(rules.clone().count(), 3);
    rules.for_each(|rule| server.call(&rule.replace("PASSWORD", "p@ss").replace("quiote_queue", prefix)));
}

struct Roles {
    producer: Stage,
    deployer: Stage,
    worker: Stage,
    redis: Deployment,
}

impl Roles {
    fn new(topology: Topology, prefix: &str) -> Self {
        let redis = Deployment::start(topology, "");
        redis.servers.iter().for_each(|server| add_roles(server, prefix));
        let [producer, deployer, worker] = ["producer", "deployer", "worker"].map(|role| {
            let stage = stage_at(redis.url_for("redis", &format!("{role}:p%40ss@")));
            use_queue(&stage, prefix);
            stage
        });
        Self { producer, deployer, worker, redis }
    }
}

fn each_role_does_its_job(topology: Topology, prefix: &str, driver: &str) {
    let Roles { mut producer, mut deployer, worker: mut operator, redis } = Roles::new(topology, prefix);
    for stage in [&mut producer, &mut deployer, &mut operator].into_iter().filter(|_| topology != Topology::Cluster) {
        stage.url += "/2";
    }
    let mut worker = operator.worker(&format!("--driver {driver}"));
    producer.push("a", json!([]));
    operator.reaches(json!({ "held": 1, "driver": driver }));
    for flags in ["", "--max-attempts 2 --backoff 10ms"] {
        deployer.deploy("capable", &format!("--class a {flags}"));
    }
    let steps = json!([
        { "increment": ["n", 2] }, { "write": ["k", 1] }, { "delete": "k" }, "keys", { "save": 7 }, "load",
        { "progress": [1, 2, "half"] }, { "fail": 1 }, { "push": ["a", []] }, { "read": "n" },
    ]);
    let result = producer.run(&format!("push a '{steps}' --wait --timeout 2m")).json();
    assert_eq!([&result[3], &result[5], &result[9]], [&json!(["n"]), &json!(7), &json!(4)]);
    let failed = producer.push("a", json!([{ "fail": 9 }]));
    operator.ends_with(3, 1);
    for command in [&format!("failed retry {failed}"), "failed forget --all", "jobs list", "recover --yes", "doctor"] {
        operator.run(command).ok();
    }
    for command in ["rollback capable", "handlers list", "handlers remove capable"] {
        deployer.run(command).ok();
    }
    worker.stop();
    assert_eq!(worker.count("cannot"), 0);
    // The client names itself, which some versions deny, and a producer may look at the registry to explain a wait.
    for denial in redis.servers.iter().flat_map(|server| server.call::<Vec<HashMap<String, redis::Value>>>("ACL LOG")) {
        let text = format!("{:?} {:?}", denial["username"], denial["object"]);
        assert!(text.contains("client") || (text.contains("producer") && text.contains("{jobcell}")), "{text}");
    }
}

#[test]
fn each_role_does_its_job_on_lists() {
    each_role_does_its_job(Topology::Single, "quiote_queue", "list");
}

#[test]
fn each_role_does_its_job_on_a_stream_in_a_cluster() {
    each_role_does_its_job(Topology::Cluster, "{q}", "stream");
}

#[test]
fn each_role_does_its_job_under_sentinels() {
    each_role_does_its_job(Topology::Sentinel, "quiote_queue", "list");
}

#[test]
fn no_role_does_the_job_of_another() {
    let Roles { producer, deployer, worker, redis } = Roles::new(Topology::Single, "quiote_queue");
    deployer.deploy_probe("");
    let deploy = format!("deploy '{}' --class probe", guest("probe"));
    for (role, command) in [
        (&producer, deploy.as_str()),
        (&producer, "handlers remove probe"),
        (&producer, "work --stop-when-empty"),
        (&producer, "push probe --queue other"),
        (&deployer, "push probe"),
        (&deployer, "failed list"),
        (&deployer, "work --stop-when-empty"),
        (&deployer, "handlers list --namespace other"),
        (&worker, "work --stop-when-empty --queue other"),
    ] {
        role.run(command).fails(1, &["docs/security.md"]);
    }
    let wrong = worker.run(&format!("status --redis {}", redis.url_for("redis", "worker:hunter2@")));
    assert!(!wrong.fails(1, &["refused the login"]).stderr.contains("hunter2"));
}

#[test]
fn a_worker_needs_neither_channels_nor_info() {
    let Roles { producer, deployer, worker: operator, redis } = Roles::new(Topology::Single, "quiote_queue");
    for role in ["worker", "deployer"] {
        redis.servers[0].call::<()>(&format!("ACL SETUSER {role} resetchannels -@pubsub -info"));
    }
    let worker = operator.worker("--lease 2s");
    worker.logs("cannot check that Redis never evicts");
    deployer.deploy_probe("");
    runs_a_job(&producer, "");
}
