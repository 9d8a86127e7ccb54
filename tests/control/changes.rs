//! What a limit or a schedule leaves in Redis must not outlive it.

use crate::support::*;

/// With two of six jobs done, and the rest waiting for an hour.
fn used_up(limit: &str) -> (Stage, Running) {
    let stage = Stage::with_probe(limit);
    let worker = stage.worker("");
    stage.push_many("probe", vec![json!({ "tag": 1 }); 6]);
    stage.reaches(json!({ "done": 2, "held": 4 }));
    (stage, worker)
}

#[test]
fn a_rate_that_was_used_up_gives_way_to_the_next() {
    for flag in ["--rate", "--key /tag --rate-per-key"] {
        let (stage, worker) = used_up(&format!("{flag} 2/1h"));
        stage.deploy_probe(&format!("{flag} 2/1s"));
        stage.ends_with(6, 0);
        let starts = worker.events("start");
        assert!(starts[4].micros >= starts[2].micros + 1_000_000, "the new rate holds");
        until("the old state to go", || stage.keys("*:lanes").is_empty());
    }
}

#[test]
fn a_removed_rate_or_handler_leaves_nothing_behind() {
    for flag in ["--rate", "--key /tag --rate-per-key"] {
        let (stage, _worker) = used_up(&format!("{flag} 2/1h"));
        stage.deploy_probe("");
        stage.ends_with(6, 0);
        until("the old state to go", || stage.keys("*:lanes").is_empty() && stage.keys("*:gates").is_empty());

        let (stage, mut worker) = used_up(&format!("{flag} 2/1h"));
        worker.stop();
        stage.run("handlers remove probe").ok();
        assert!(stage.keys("*:costs:*").is_empty() && stage.keys("*:grants").is_empty());
        stage.deploy_probe(&format!("{flag} 2/1h"));
        let _worker = stage.worker("");
        stage.reaches(json!({ "done": 4, "held": 2 }));
    }
}

#[test]
fn the_rates_of_a_queue_and_of_a_grant_follow_their_changes() {
    let stage = Stage::with_probe("");
    stage.write("jobcell.toml", "handler.probe.max_rate = '2/1h'");
    stage.run("limit 4/1h").ok();
    let _worker = stage.worker("");
    stage.push_many("probe", vec![json!({}); 6]);
    stage.reaches(json!({ "done": 2, "held": 2, "ready": 2 }));
    stage.run("limit 4/1s").ok();
    stage.reaches(json!({ "done": 2, "held": 4 }));
    stage.write("jobcell.toml", "handler.probe.max_rate = '2/1s' # sooner");
    stage.ends_with(6, 0);
}

#[test]
fn held_jobs_move_to_the_lanes_of_a_new_key() {
    let stage = Stage::with_probe("--rate 1/1h");
    let _worker = stage.worker("");
    stage.push_many("probe", (0..9).map(|n| json!({ "tag": n / 2 })));
    stage.reaches(json!({ "done": 1, "held": 8 }));
    stage.deploy_probe("--key /tag --rate-per-key 1/1h");
    stage.reaches(json!({ "done": 6, "held": 3 }));
}

#[test]
fn no_schedule_can_wedge_a_worker() {
    let stage = Stage::with_probe("");
    stage.run("schedule add x probe --every 1200000d").fails(2, &["at most"]);
    stage.run("schedule add x probe --every 1d").ok();
    // As the first release stored that interval.
    stage.redis.call::<()>("ZADD quiote_queue:schedule_times 105479000000000 x");
    stage.push("probe", json!({}));
    stage.drain("");
    stage.redis.call::<()>("ZADD quiote_queue:schedule_times 1 gone");
    let _worker = stage.worker("");
    until("a tick with no schedule to go", || stage.redis.call::<u32>("ZCARD quiote_queue:schedule_times") == 1);
    stage.ends_with(1, 0);
}

#[test]
fn a_flag_beats_a_classs_table() {
    let stage = Stage::for_scripts();
    stage.write("handler.py", "import jobcell, time\n@jobcell.handler('a')\ndef a(): time.sleep(200)");
    stage.write(
        "handler.toml",
        "name = 'a'\nclasses = ['a']\n[class.a]\ntimeout = '5m'\nmax_attempts = 1\nrate = '9/1s'",
    );
    stage.run("deploy --timeout 1s --rate 99/1s").ok();
    let _worker = stage.worker("");
    stage.run("push a --wait").fails(1, &["timeout of 1s"]);
    let table = &stage.run("handlers show a --json").json()["manifest"]["class"]["a"];
    assert_eq!(*table, json!({ "max_attempts": 1, "rate": "9/1s" }));
}
