//! Losing a primary, and pushes that wait until they would survive that.

use super::*;

/// No job whose push the replica confirmed is lost, and the worker goes on.
fn survives(driver: &str, fail: impl FnOnce(&mut Deployment)) {
    let mut redis = Deployment::start(Topology::Sentinel, "");
    let stage = stage_at(format!("{}/3", redis.url()));
    stage.deploy_probe("");
    let worker = stage.worker(&format!("--driver {driver}"));
    redis.await_quorum();
    let confirmed = with_jobs_flowing(&stage, "--wait-replicas 1", || {
        fail(&mut redis);
        let promoted = format!("address=127.0.0.1:{},", redis.servers[1].port);
        until("a failover", || redis.sentinels.iter().all(|sentinel| sentinel.info("master0").contains(&promoted)));
    });
    runs_a_job(&stage, "");
    all_end(&stage, &worker, &confirmed);
    assert!(redis.servers[1].info("db0").is_empty() && !redis.servers[1].info("db3").is_empty());
}

#[test]
fn work_goes_on_through_a_planned_failover() {
    survives("list", |redis| redis.sentinels[0].call("SENTINEL FAILOVER main"));
}

#[test]
fn work_goes_on_when_the_primary_and_a_sentinel_are_killed() {
    survives("stream", |redis| {
        redis.servers[0].kill();
        redis.sentinels.remove(0);
        // Set only now, or a busy machine could cause a failover of its own.
        redis.sentinels.iter().for_each(|sentinel| sentinel.call("SENTINEL SET main down-after-milliseconds 1500"));
    });
}

#[test]
fn sentinels_and_their_primary_each_have_their_own_login() {
    let redis = Deployment::start(Topology::Sentinel, "");
    redis.servers.iter().for_each(|server| acls::add_roles(server, "quiote_queue"));
    for sentinel in &redis.sentinels {
        sentinel.call::<()>("ACL SETUSER watcher on >s3cret allchannels +@all");
        sentinel.call::<()>("ACL SETUSER default resetpass >other");
    }
    let url = redis.url_for("redis", "worker:p%40ss@");
    let stage = stage_at(format!("{url}?sentinel_user=watcher&sentinel_password=s3cret"));
    stage.deploy_probe("");
    let _worker = stage.worker("");
    runs_a_job(&stage, "");
    stage.run(&format!("status --redis {url}")).fails(1, &["sentinel_password"]);
}

#[test]
fn a_name_that_the_sentinels_do_not_know_is_explained() {
    let redis = Deployment::start(Topology::Sentinel, "");
    stage_at(redis.url().replace("/main", "/mian")).run("status").fails(1, &["mian", "name"]);
}

#[test]
fn a_push_can_wait_for_replicas() {
    let mut redis = Deployment::replicated("");
    acls::add_roles(&redis.servers[0], "quiote_queue");
    let stage = stage_at(redis.url_for("redis", "producer:p%40ss@"));
    stage.run("push a --wait-replicas 1").ok();
    assert_eq!(redis.servers[1].call::<u32>("LLEN quiote_queue:ready"), 1);
    redis.servers[1].kill();
    stage.run("push a --wait-replicas 1").fails(1, &["0 of 1 replicas", "it will run unless"]);
    assert_eq!(redis.servers[0].call::<u32>("LLEN quiote_queue:ready"), 2);
    // The second adds nothing, and is no more durable for that.
    for _ in 0..2 {
        stage.run("push a --unique k --wait-replicas 1").fails(1, &["0 of 1 replicas"]);
    }
}

#[test]
fn a_push_waits_for_disk_where_redis_can_and_is_refused_elsewhere() {
    let plain = Stage::new();
    plain.run("push a --wait-disk").fails(1, &["Redis 7.2 with `appendonly yes`"]);
    assert!(plain.keys("*").is_empty());

    let mut redis = Deployment::replicated("--appendonly yes");
    acls::add_roles(&redis.servers[0], "quiote_queue");
    let stage = stage_at(redis.url_for("redis", "producer:p%40ss@"));
    let can_wait = redis.servers[0].call::<Vec<redis::Value>>("COMMAND INFO WAITAOF") != [redis::Value::Nil];
    for flags in ["--wait-disk", "--wait-disk --wait-replicas 1"] {
        let push = stage.run(&format!("push a {flags}"));
        if can_wait { drop(push.ok()) } else { drop(push.fails(1, &["set `appendfsync always`"])) }
    }
    redis.servers[0].restart();
    assert_eq!(redis.servers[0].call::<u32>("LLEN quiote_queue:ready"), if can_wait { 2 } else { 0 });
}
