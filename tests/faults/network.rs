//! Connections that drop or fall silent.

use super::*;

/// Drops the connection at the first exchange that has `marker` in its request.
fn cut_exchange(proxy: &Proxy, moment: Moment, marker: &'static str) {
    proxy.cut_at(moment, move |command| String::from_utf8_lossy(command).contains(marker));
}

#[test]
fn a_connection_that_drops_around_a_move_loses_strands_and_repeats_nothing() {
    let moves = [r#""most_ready":"#, r#""acks":[["#, r#""action":"release""#, r#""action":"discard""#];
    on_both_drivers("", |stage| {
        stage.deploy_probe("--max-attempts 2 --backoff 0");
        // Otherwise the call that is cut would be one that Redis answers with NOSCRIPT.
        stage.drain("");
        let (proxy, mut rounds) = (Proxy::to(&stage.redis), 0);
        for (marker, moment) in moves.into_iter().flat_map(|it| [(it, Moment::Before), (it, Moment::After)]) {
            // Twins, since a move that is sent again could take the other one.
            for fail in [0, 0, 1, 1, 2, 2] {
                stage.lpush(json!({ "uid": "twin", "job_class": "probe", "params": { "fail": fail } }).to_string());
            }
            cut_exchange(&proxy, moment, marker);
            // No lease runs out, so nothing that is stranded can be recovered.
            let worker = stage.worker(&format!("--redis {} --lease 1h", proxy.url()));
            rounds += 1;
            stage.ends_with(4 * rounds, 2 * rounds);
            assert!(proxy.has_cut());
            assert_eq!(stop_and_count_starts(&mut [worker]), 10, "{moment:?} {marker}");
        }
        assert_eq!(stage.keys("*:owned:*"), [""; 0]);
    });
}

#[test]
fn a_worker_gives_up_on_silent_connections_and_goes_on() {
    let stage = Stage::with_probe("");
    let proxy = Proxy::to(&stage.redis);
    let worker = stage.worker(&format!("--redis {} --lease 2s", proxy.url()));
    let subscribers = || stage.redis.call::<String>("CLIENT LIST TYPE pubsub");
    let subscriber = || subscribers().split(' ').next().filter(|id| !id.is_empty()).map(str::to_owned);
    let silenced = eventually("a subscription", subscriber);
    stage.push("probe", json!({ "sleep_ms": 500 }));
    worker.starts(1);

    proxy.go_silent();
    stage.push("probe", json!({}));
    assert!(worker.logs("cannot renew the lease").to_string().contains("no answer within"));
    proxy.answer_again();
    stage.ends_with(2, 0);
    until("a new subscription", || subscribers().lines().any(|client| client.split(' ').next() != Some(&silenced)));
    assert_eq!(stop_and_count_starts(&mut [worker]), 2);
}

#[test]
fn a_connection_that_broke_while_it_was_idle_fails_no_deploy() {
    let stage = Stage::new();
    let proxy = Proxy::to(&stage.redis);
    // With a cache of its own, it has to download each component.
    let mut command = stage.command(&format!("work --redis {}", proxy.url()));
    let worker = Running::start(command.env("JOBCELL_CACHE_DIR", stage.dir().join("cache")));
    worker.logs("worker is ready");
    stage.deploy("bare", "--name first --class first");

    proxy.cut_all();
    stage.run("push first --wait").ok();
    stage.deploy_probe("");
    stage.run("push probe --wait").ok();
}

#[test]
fn an_idle_worker_sends_at_most_four_commands_a_second() {
    on_both_drivers("", |stage| {
        stage.deploy_probe("");
        let idlers = [1, 1000].map(|concurrency| {
            let proxy = Proxy::to(&stage.redis);
            (stage.worker(&format!("--redis {} --concurrency {concurrency}", proxy.url())), proxy)
        });
        // By then they have made all their connections.
        await_renewals(&stage, 2, 0);
        let (began, before) = (std::time::Instant::now(), idlers.each_ref().map(|(_, proxy)| proxy.commands()));
        // Each of a worker's periods divides this.
        std::thread::sleep(std::time::Duration::from_secs(10));
        for ((_, proxy), before) in idlers.iter().zip(before) {
            let rate = (proxy.commands() - before) as f64 / began.elapsed().as_secs_f64();
            assert!(rate > 0.0 && rate <= 4.0, "{rate} commands a second");
        }
    });
}
