//! Every write is safe to send twice, and a worker that has lost its jobs writes nothing.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;

use super::*;

/// Runs `action` with the reply to its write lost. `marker` is in that write's request.
#[track_caller]
fn losing_reply<T>(proxy: &Proxy, marker: &'static str, action: impl FnOnce() -> T) -> T {
    proxy.cut_at(Moment::After, move |command| String::from_utf8_lossy(command).contains(marker));
    let done = action();
    assert!(proxy.has_cut(), "{marker}");
    done
}

/// On a Cluster, the one node tells clients to reach it through the proxy.
fn behind_proxy(is_cluster: bool) -> (Stage, Proxy) {
    let mut stage = Stage::on(Server::listening(if is_cluster { "--cluster-enabled yes" } else { "" }));
    let proxy = Proxy::to(&stage.redis);
    stage.url = proxy.url();
    if is_cluster {
        stage.redis.call::<()>("CONFIG SET cluster-announce-ip 127.0.0.1");
        stage.redis.call::<()>(&format!("CONFIG SET cluster-announce-port {}", stage.url.rsplit(':').next().unwrap()));
        stage.redis.query::<()>(redis::cmd("CLUSTER").arg("ADDSLOTS").arg(Vec::from_iter(0..16_384)));
        until("the Cluster", || stage.redis.call::<String>("CLUSTER INFO").contains("cluster_state:ok"));
    }
    stage.write("jobcell.toml", "queues = ['{q}']");
    (stage, proxy)
}

#[test]
fn a_write_whose_reply_is_lost_happens_once() {
    for is_cluster in [false, true] {
        let (stage, proxy) = behind_proxy(is_cluster);
        let _worker = stage.worker("");
        let count = || stage.run(r#"push a '[{"increment":["n",1]},{"save":1}]' --wait"#).json()[0].take();
        // Each script is run once first, or the call that is cut would be one that Redis answers with NOSCRIPT.
        stage.deploy("capable", "--class a --max-attempts 1");
        assert_eq!(count(), 1);
        for (sum, marker) in (2..).zip([r#""jobs":["#, r#""action":"increment""#, r#""state":"#]) {
            assert_eq!(losing_reply(&proxy, marker, count), sum, "{marker}");
        }
        let unique = losing_reply(&proxy, r#""jobs":["#, || stage.run("push b --unique k --json").json());
        assert_eq!(unique["duplicate"], false);

        losing_reply(&proxy, r#""chunks":"#, || stage.deploy_probe(""));
        assert_eq!(losing_reply(&proxy, r#""records":"#, || stage.deploy_probe(""))["version"], 2);
        stage.deploy_probe("");
        assert_eq!(losing_reply(&proxy, r#""records":"#, || stage.run("rollback probe --json").json())["version"], 2);
        stage.run("push probe --wait").ok();

        let [first, second] = [(); 2].map(|()| stage.push("a", json!([{ "fail": 1 }])));
        stage.reaches(json!({ "done": 5, "dead": 2, "held": 1 }));
        stage.run(&format!("failed forget {first}")).ok();
        assert_eq!(
            losing_reply(&proxy, r#""letters":"#, || stage.run(&format!("failed retry {second} --json")).json())["retried"],
            1
        );
        stage.reaches(json!({ "failed": 3, "dead": 1 }));
    }
}

#[test]
fn deploying_again_mends_a_component_with_a_doubled_chunk() {
    let stage = Stage::with_probe("");
    let blob = stage.keys("*:component:*").remove(0);
    stage.redis.call::<()>(&format!("LPUSH {blob} doubled"));
    stage.deploy_probe("");
    assert_eq!(stage.redis.call::<i64>(&format!("TTL {blob}")), -1);
    let _worker = Running::start(stage.command("work").env("JOBCELL_CACHE_DIR", stage.dir().join("cache")));
    stage.run("push probe --wait --timeout 1m").ok();
}

#[test]
fn a_worker_that_wakes_after_its_lease_cannot_write_to_the_store() {
    let stage = Stage::new();
    stage.deploy("capable", "--class a");
    let proxy = Proxy::to(&stage.redis);
    let mut paused = stage.worker(&format!("--lease 2s --redis {}", proxy.url()));
    stage.run(r#"push a '[{"increment":["other",1]}]' --wait"#).ok();
    // Its write is held up on the way. It arrives late, and is also sent again once its connection is seen to be closed.
    let (keep, kept) = std::sync::mpsc::channel();
    proxy.hold_at(move |command| {
        String::from_utf8_lossy(command).contains(r#""action":"increment""#) && keep.send(command.to_vec()).is_ok()
    });
    stage.push("a", json!([{ "increment": ["n", 1] }]));
    until("the write", || proxy.has_cut());
    paused.signal(Signal::STOP);
    let _heir = stage.worker("--lease 1s");
    stage.ends_with(2, 0);

    let mut late = TcpStream::connect(proxy.url().trim_start_matches("redis://")).unwrap();
    late.write_all(&kept.recv().unwrap()).unwrap();
    late.read_exact(&mut [0]).unwrap();
    proxy.cut_all();
    paused.signal(Signal::CONT);
    paused.logs("the lease was lost");
    paused.stop();
    assert_eq!(stage.redis.call::<u32>("HGET {jobcell}:kv:capable n"), 1);
}
