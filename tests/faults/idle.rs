//! Connections that are closed, or silently dropped, while nothing uses them.

use super::*;

/// A job that posts and then writes to its store, around `idle`. Returns how many posts the second such job made.
fn posts_after(stage: &Stage, idle: impl FnOnce()) -> usize {
    let web = Web::start(|_| ("200 OK", ""));
    stage.deploy("capable", &format!("--class a --timeout 5s --allow-host {}", web.host()));
    let _worker = stage.worker(&format!("--allow-host {}", web.host()));
    let run = || {
        stage
            .run(&format!("push a '{}' --wait", json!([{ "post": [web.url("/"), 1] }, { "increment": ["n", 1] }])))
            .ok()
    };
    run();
    idle();
    run();
    web.requests().len() - 1
}

fn idle_seconds(stage: &Stage) -> Vec<u64> {
    let clients = stage.redis.call::<String>("CLIENT LIST TYPE normal");
    clients.split_whitespace().filter_map(|field| field.strip_prefix("idle=")?.parse().ok()).collect()
}

#[test]
fn a_connection_that_redis_closed_costs_no_second_run() {
    let stage = Stage::new();
    assert_eq!(posts_after(&stage, || stage.redis.call("CLIENT KILL TYPE normal")), 1);
}

#[test]
fn a_connection_that_was_silently_dropped_costs_no_second_run() {
    let mut stage = Stage::new();
    let proxy = Proxy::to(&stage.redis);
    stage.url = proxy.url();
    let drop_idle_ones = || {
        // The second is the one for stores, which last sent the first job's costs.
        until("connections to be idle", || idle_seconds(&stage).iter().filter(|idle| **idle > 4).count() >= 2);
        proxy.silence_idle(std::time::Duration::from_secs(4));
    };
    assert_eq!(posts_after(&stage, drop_idle_ones), 1);
}

#[test]
fn events_go_on_after_a_connection_closes_or_falls_silent() {
    let stage = Stage::with_probe("");
    let (proxy, _worker) = (Proxy::to(&stage.redis), stage.worker(""));
    let events = stage.start(&format!("events --json --redis {}", proxy.url()));
    events.logs("following events");
    for (round, is_silent) in [(1, false), (2, true)] {
        if is_silent {
            proxy.silence_idle(std::time::Duration::ZERO)
        } else {
            proxy.cut_all()
        }
        until("it to listen again", || events.count("following events again") == round);
        events.logs(&stage.push("probe", json!({})));
    }
}
