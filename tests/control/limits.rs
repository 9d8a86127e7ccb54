use crate::support::*;

/// The most of `starts` in any one second.
fn most_in_a_second<'a>(starts: impl IntoIterator<Item = &'a Event>) -> usize {
    let times: Vec<_> = starts.into_iter().map(|start| start.micros).collect();
    times
        .iter()
        .map(|&first| times.iter().filter(|time| (first..first + 1_000_000).contains(time)).count())
        .max()
        .unwrap()
}

/// The guest reads the clock some time after its job starts, and on a loaded machine that is long. So tests
/// count with the shorter window of one second, and limits have a longer one.
const RATE: &str = "10/1200ms";

#[test]
fn a_handlers_rate_holds_across_the_fleet_and_spares_other_handlers() {
    let stage = Stage::with_probe(&format!("--rate {RATE}"));
    stage.deploy("probe", "--name free --class free");
    let mut fleet = Fleet::start(&stage, "");
    stage.push_many("probe", vec![json!({ "sleep_ms": 300 }); 40]);
    fleet.kill_busy();
    stage.run(r#"push free '{"quiet":true}' --wait"#).ok();
    stage.ends_with(41, 0);
    assert!((5..=10).contains(&most_in_a_second(&fleet.await_starts(40))));
    until("the lanes to be forgotten", || {
        ["lanes", "turns", "gates"].iter().all(|key| stage.keys(&format!("*:{key}")).is_empty())
    });
}

#[test]
fn a_queues_rate_holds_across_the_fleet_until_it_is_cleared() {
    let stage = Stage::with_probe("");
    stage.run(&format!("limit {RATE}")).ok();
    let mut fleet = Fleet::start(&stage, "");
    stage.push_many("probe", vec![json!({ "sleep_ms": 300 }); 30]);
    fleet.kill_busy();
    stage.ends_with(30, 0);
    assert!((5..=10).contains(&most_in_a_second(&fleet.await_starts(30))));

    stage.run("limit 1/1h").ok();
    stage.push_many("probe", vec![json!({}); 20]);
    stage.run("limit --clear").ok();
    stage.ends_with(50, 0);
}

#[test]
fn a_start_that_never_happened_is_not_counted() {
    let stage = Stage::with_probe("--rate 1/1h");
    stage.push_many("probe", vec![json!({}); 2]);
    // With nothing in its cache, the worker puts the first job back while it compiles.
    let _worker = Running::start(stage.command("work").env("JOBCELL_CACHE_DIR", stage.dir().join("cache")));
    stage.reaches(json!({ "done": 1, "held": 1 }));
    assert!(stage.run("status").ok().contains("under the limits of handler probe"));
    stage.deploy_probe("");
    stage.ends_with(2, 0);
}

#[test]
fn concurrency_is_limited_in_all_and_for_each_key() {
    let stage = Stage::with_probe("--max-concurrent 5 --key /tag --max-concurrent-per-key 2");
    let mut fleet = Fleet::start(&stage, "--concurrency 3");
    stage.push_many("probe", (0..60).map(|n| json!({ "tag": n / 15, "sleep_ms": 200 })));
    fleet.kill_busy();
    stage.ends_with(60, 0);
    assert_eq!(fleet.most_at_once(|_| true), 5);
    assert_eq!((0..4).map(|tenant| fleet.most_at_once(|start| start.tag == tenant)).max(), Some(2));
    assert_eq!(stage.keys("*:lanes"), [""; 0]);
}

#[test]
fn each_tenant_has_its_own_rate_and_none_waits_for_anothers_backlog() {
    let stage = Stage::with_probe(&format!("--key /tag --rate-per-key {RATE}"));
    let mut fleet = Fleet::start(&stage, "");
    stage.push_many("probe", vec![json!({ "tag": "flood", "sleep_ms": 300 }); 5000]);
    stage.push_many("probe", vec![json!({ "tag": "small", "sleep_ms": 300 }); 25]);
    fleet.kill_busy();
    let of = |tenant: &str| fleet.starts().into_iter().filter(|start| start.tag == tenant).collect::<Vec<_>>();
    until("the small tenant to finish", || of("small").len() >= 25);
    assert!(of("flood").len() < 1000 && ["flood", "small"].iter().all(|tenant| most_in_a_second(&of(tenant)) <= 10));
}

#[test]
fn keys_take_turns_with_no_limit_on_workers_that_are_full() {
    let stage = Stage::with_probe("--key /tag");
    let mut fleet = Fleet::start(&stage, "--concurrency 1");
    stage.push_many("probe", vec![json!({ "tag": "flood", "sleep_ms": 100 }); 5000]);
    fleet.kill_busy();
    stage.run(r#"push probe '{"tag":"small"}' --wait"#).ok();
    assert!(fleet.starts().len() < 1000);
}

#[test]
fn a_slow_handlers_backlog_does_not_keep_another_waiting() {
    let stage = Stage::with_probe("");
    stage.deploy("probe", "--name quick --class quick");
    let mut fleet = Fleet::start(&stage, "--grace 0");
    stage.push_many("probe", vec![json!({ "spin_ms": 300 }); 3000]);
    fleet.kill_busy();
    stage.run("push quick --wait").ok();
    assert!(fleet.starts().len() < 1000);
}

#[test]
fn a_worker_loads_only_the_handlers_that_it_needs() {
    let stage = Stage::with_probe("");
    stage.deploy("bare", "--class unused");
    let cache = stage.dir().join("cache");
    stage.push("probe", json!({}));
    stage.run_with("work --stop-when-empty", |command| command.env("JOBCELL_CACHE_DIR", &cache)).ok();
    stage.ends_with(1, 0);
    assert_eq!(cache.read_dir().unwrap().count(), 1);
}

#[test]
fn queues_are_served_in_strict_order_or_by_weight() {
    for (queues, urgent_in_first_forty) in [("--queue a,b", 40..=40), ("--queue a=3,b", 26..=34)] {
        let stage = Stage::with_probe("");
        stage.write(
            "jobs",
            format!("{}\n", json!({ "job_class": "probe", "params": { "tag": "a", "sleep_ms": 30 } })).repeat(50),
        );
        stage.run("push --file jobs --queue a").ok();
        stage.write(
            "jobs",
            format!("{}\n", json!({ "job_class": "probe", "params": { "tag": "b", "sleep_ms": 30 } })).repeat(50),
        );
        stage.run("push --file jobs --queue b").ok();
        let mut fleet = Fleet::start(&stage, &format!("--concurrency 1 {queues}"));
        fleet.kill_busy();
        let urgent = fleet.await_starts(100)[..40].iter().filter(|start| start.tag == "a").count();
        assert!(urgent_in_first_forty.contains(&urgent), "{queues}: {urgent}");
        until("both queues to drain", || {
            stage.run("status --json --queue a,b").json_lines().iter().all(|queue| queue["done"] == 50)
        });
    }
}

#[test]
fn a_limit_that_makes_no_sense_is_refused_when_it_is_set() {
    let stage = Stage::new();
    let deploy = |flags| stage.run(&format!("deploy '{}' --class probe {flags}", guest("probe")));
    deploy("--rate 0/1s").fails(2, &["never start a job"]);
    deploy("--rate 100").fails(2, &["100/1m"]);
    deploy("--rate 5/1ms").fails(2, &["from 1s"]);
    deploy("--max-concurrent 0").fails(1, &["never start a job"]);
    deploy("--rate-per-key 5/s").fails(1, &["needs `key`"]);
    deploy("--key tenant").fails(1, &["\"/tenant\""]);
    stage.run("work --queue a=0").fails(2, &["from 1 up"]);
    assert_eq!(stage.keys("*"), [""; 0]);
}
