use super::*;

#[test]
fn one_worker_serves_queues_on_every_shard() {
    let redis = Deployment::start(Topology::Cluster, "");
    // The first seed is gone.
    let gone = Server::listening("--cluster-enabled yes").port;
    let stage = stage_at(redis.url().replace("//", &format!("//127.0.0.1:{gone},")));
    let prefixes = ["{b}", "{c}", "{a}"];
    stage.run("status --queue {c} --driver stream").ok();
    let _worker = stage.worker(&format!("--queue {}", prefixes.join(",")));
    stage.deploy_probe("--backoff 10ms");
    for (node, prefix) in redis.servers.iter().zip(prefixes) {
        use_queue(&stage, prefix);
        stage.push_many("probe", (0..100).map(|n| json!({ "fail": n % 4, "quiet": true })));
        stage.ends_with(75, 25);
        assert_eq!(stage.run("failed list --json").json_lines().len(), 25);
        assert_eq!(node.call::<u32>(&format!("HGET {prefix}:meta done")), 75);
    }
}

fn replica_of(primary: &Server, options: &str) -> Server {
    let (id, replica) =
        (primary.call::<String>("CLUSTER MYID"), Server::listening(&format!("--cluster-enabled yes {options}")));
    replica.call::<()>(&format!("CLUSTER MEET 127.0.0.1 {}", primary.port));
    let knows = |line: &str| line.starts_with(&id) && line.contains("master");
    until("the new node to meet its primary", || replica.call::<String>("CLUSTER NODES").lines().any(knows));
    replica.call::<()>(&format!("CLUSTER REPLICATE {id}"));
    until("the replica to catch up", || replica.info("master_link_status") == "up");
    replica
}

#[test]
fn a_push_waits_for_the_replicas_of_its_own_shard() {
    let redis = Deployment::start(Topology::Cluster, "--repl-diskless-sync no");
    let replica = replica_of(&redis.servers[2], "");
    stage_at(redis.url()).run("push a --queue {a} --wait-replicas 1").ok();
    assert_eq!(replica.call::<Vec<String>>("KEYS *:ready").len(), 1);
}

#[test]
fn work_goes_on_when_the_primary_of_its_shard_is_killed() {
    let options = "--repl-diskless-sync no --cluster-node-timeout 3000 --cluster-replica-validity-factor 0";
    let mut redis = Deployment::start(Topology::Cluster, options);
    let replica = replica_of(&redis.servers[2], options);
    let knows_replica = |node: &Server| node.call::<String>("CLUSTER NODES").contains("slave");
    until("the voters to know the replica", || redis.servers.iter().all(knows_replica));
    let stage = stage_at(redis.url());
    use_queue(&stage, "{a}");
    stage.deploy_probe("");
    let worker = stage.worker("");
    let confirmed = with_jobs_flowing(&stage, "--wait-replicas 1", || {
        redis.servers[2].kill();
        until("a failover", || replica.info("role") == "master");
    });
    until("the Cluster to mend", || stage.run("status").code == Some(0));
    runs_a_job(&stage, "");
    all_end(&stage, &worker, &confirmed);
}

#[test]
fn prefixes_that_span_slots_are_refused_with_one_that_works() {
    let redis = Deployment::start(Topology::Cluster, "");
    let stage = stage_at(redis.url());
    for command in ["work", "push a", "status"] {
        stage.run(command).fails(1, &["hash tag", "--queue '{quiote_queue}'"]);
    }
    stage.run("work --queue a{}").fails(1, &["--queue '{a}'"]);
    use_queue(&stage, "{quiote_queue}");
    for other in ["php", "{php}"] {
        stage.run(&format!("work --forward-unknown {other}")).fails(1, &["same hash tag", "'{quiote_queue}:php'"]);
    }
    stage.push("a", json!({}));
    stage.drain("--forward-unknown {quiote_queue}:php");
    use_queue(&stage, "{quiote_queue}:php");
    stage.reaches(json!({ "ready": 1 }));
}

/// Moves the slot of `prefix` to another node as `redis-cli` does, but a key at a time.
fn move_slot(redis: &Deployment, prefix: &str, halfway: impl Fn()) {
    let from = redis.node_with(prefix);
    let to = redis.servers.iter().find(|node| node.port != from.port).unwrap();
    let slot: u16 = from.call(&format!("CLUSTER KEYSLOT {prefix}"));
    let set = |node: &Server, state: &str, other: &Server| {
        node.call::<()>(&format!("CLUSTER SETSLOT {slot} {state} {}", other.call::<String>("CLUSTER MYID")));
    };
    set(to, "IMPORTING", from);
    set(from, "MIGRATING", to);
    let mut halfway = Some(halfway);
    while let Some(key) = from.call::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 1")).pop() {
        from.call::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000", to.port));
        halfway.take().inspect(|halfway| halfway());
    }
    set(to, "NODE", to);
    redis.servers.iter().for_each(|node| set(node, "NODE", to));
}

fn slots_move_under_load(driver: &str) {
    let redis = Deployment::start(Topology::Cluster, "");
    let stage = stage_at(redis.url());
    use_queue(&stage, "{q}");
    stage.deploy_probe("");
    let worker = stage.worker(&format!("--driver {driver} --lease 1m"));
    let refusals = || -> u64 {
        let count = |node: &Server| node.info("total_error_replies").parse::<u64>().unwrap();
        redis.servers.iter().map(count).sum()
    };
    let pushed = with_jobs_flowing(&stage, "", || {
        let before = refusals();
        move_slot(&redis, "{q}", || until("calls to be turned away", || refusals() > before + 20));
        move_slot(&redis, "{jobcell}", || ());
    });
    stage.deploy_probe("--max-attempts 7");
    assert_eq!(stage.run("push probe --wait --timeout 2m").json()["max_attempts"], 7);
    assert_eq!(all_end(&stage, &worker, &pushed), 1, "no job runs twice");
}

#[test]
fn slots_move_under_load_on_lists() {
    slots_move_under_load("list");
}

#[test]
fn slots_move_under_load_on_a_stream() {
    slots_move_under_load("stream");
}
