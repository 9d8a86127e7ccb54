//! The worker's slots, memory, entry bytes, cores and compilers.

use super::*;

#[test]
fn a_high_memory_limit_sets_nothing_aside() {
    let stage = beside_greedy(Stage::new(), "--memory 820MiB");
    push_greedy(&stage, 200, json!({ "sleep_ms": FOR_EVER, "says": true }));
    let worker = stage.worker("--memory-budget 1GiB --grace 0s");
    until("every sleeper", || worker.count("started attempt") == 200);
    neighbours_run(&stage, &worker);
}

#[test]
fn jobs_that_grow_start_only_with_room_to_finish_and_their_wait_is_shown() {
    let stage = beside_greedy(Stage::new(), "");
    push_greedy(&stage, 100, json!({ "fill_mib": 12, "step_ms": 100, "says": true }));
    let worker = stage.worker("--memory-budget 256MiB --listen 127.0.0.1:0");
    neighbours_run(&stage, &worker);
    assert_eq!(worker.logs("waiting for memory")["handler"], "greedy");
    until("status to say so", || stage.run("status").ok().contains("waiting for memory: greedy"));
    let address = worker.address("metrics are at");
    until("a metric to", || http(&address, "GET /metrics", "").1.contains("worker_handlers_waiting_for_memory 1"));
    stage.ends_with(100 + NEIGHBOURS, 0);
    assert_eq!(worker.count("started attempt"), 100, "none was stopped to make room");
}

#[test]
fn jobs_that_outgrow_all_that_came_before_make_way_for_each_other() {
    let stage = beside_greedy(Stage::new(), "--max-attempts 1");
    let worker = stage.worker("--memory-budget 256MiB");
    stage.run("push greedy --wait").ok();
    push_greedy(&stage, 40, json!({ "fill_mib": 20, "step_ms": 20 }));
    neighbours_run(&stage, &worker);
    stage.ends_with(41 + NEIGHBOURS, 0);
}

#[test]
fn large_entries_leave_room_for_others() {
    let stage = beside_greedy(Stage::new(), "");
    push_greedy(&stage, 270, json!({ "sleep_ms": FOR_EVER, "says": true, "padding": "x".repeat(1 << 20) }));
    let worker = stage.worker("--memory-budget 4GiB --grace 0s");
    until("the sleepers", || worker.count("started attempt") >= 230);
    neighbours_run(&stage, &worker);
    assert!(worker.count("started attempt") <= 240);
}

#[test]
fn a_backlog_of_slow_jobs_hides_no_one() {
    for slow in [json!({ "spin_ms": 1000 }), json!({ "sleep_ms": FOR_EVER })] {
        let stage = beside_greedy(Stage::new(), "");
        push_greedy(&stage, 12_000, slow);
        neighbours_run(&stage, &stage.worker("--concurrency 64 --grace 0s"));
    }
}

#[test]
fn a_held_backlog_of_quick_jobs_hides_no_one_and_keeps_its_order() {
    let stage = beside_greedy(Stage::new(), "");
    stage.run("pause --handler greedy").ok();
    push_greedy(&stage, 20_000, json!({}));
    let mut holder = stage.worker("");
    stage.reaches(json!({ "held": 20_000 }));
    holder.stop();
    stage.run("resume --handler greedy").ok();
    push_greedy(&stage, 1, json!({ "says": true }));
    stage.push("probe", json!({}));
    let worker = stage.worker("");
    worker.logs("started attempt");
    assert!(stage.status()["done"].as_u64().unwrap() > 15_000, "the newest job overtook the held ones");
    let lines = worker.lines();
    let place = |text| lines.iter().position(|line| line["message"].as_str().is_some_and(|it| it.starts_with(text)));
    assert!(place("start ").unwrap() < place("started attempt").unwrap());
}

#[test]
fn jobs_that_multiply_do_not_lengthen_the_line_for_others() {
    let stage = beside_greedy(Stage::new(), "");
    push_greedy(&stage, 1, json!({ "forks": 8 }));
    let worker = stage.worker("--grace 0s");
    at_least(&stage, "held", 50_000);
    assert!(stage.status()["ready"].as_u64().unwrap() < 20_000);
    neighbours_run(&stage, &worker);
}

#[test]
fn memory_that_is_never_touched_is_not_charged_to_a_waiting_job() {
    let stage = beside_greedy(Stage::new(), "");
    push_greedy(&stage, 12, json!({ "reserve_mib": 100, "sleep_ms": FOR_EVER, "says": true }));
    let worker = stage.worker("--memory-budget 256MiB --grace 0s");
    until("all twelve", || worker.count("started attempt") == 12);
    neighbours_run(&stage, &worker);
    assert_eq!(worker.count("job was stopped"), 0);
}

#[test]
fn one_job_that_mapped_nearly_all_does_not_keep_its_handlers_next_from_starting() {
    let stage = beside_greedy(Stage::new(), "--memory 256MiB");
    let worker = stage.worker("--memory-budget 256MiB --grace 0s");
    stage.run(r#"push greedy '{"reserve_mib":200}' --wait"#).ok();
    stage.push("probe", json!({ "sleep_ms": FOR_EVER, "fill_mib": 48 }));
    worker.starts(1);
    stage.run("push greedy --wait --timeout 1m").ok();
}

#[test]
fn a_snapshot_that_jobs_share_is_not_charged_to_each() {
    let stage = Stage::for_scripts();
    stage.deploy_probe("");
    let source =
        "export default { waits() { console.log('is waiting'); return new Promise((end) => setTimeout(end, 36e5)) } };";
    stage.write("waits.js", source);
    stage.run("deploy waits.js --class waits --timeout 2h").ok();
    stage.push_many("waits", vec![json!({}); 200]);
    let worker = stage.worker("--memory-budget 512MiB --grace 0s");
    until("all to be waiting", || worker.count("is waiting") == 200);
    neighbours_run(&stage, &worker);
}

#[test]
fn when_every_slot_is_taken_the_richest_handler_gives_one_up_and_loses_no_attempt() {
    let stage = Stage::new();
    stage.deploy("greedy", "--class greedy --timeout 2h --max-attempts 1");
    push_greedy(&stage, 16, json!({ "sleep_ms": FOR_EVER, "says": true }));
    let worker = stage.worker("--concurrency 16 --grace 0s");
    until("a lone handler to have every slot", || worker.count("started attempt") == 16);
    stage.deploy_probe("");
    neighbours_run(&stage, &worker);
    assert_eq!((worker.count("job was stopped"), &stage.status()["dead"]), (1, &json!(0)));
}

#[test]
fn jobs_that_wake_often_take_turns_on_the_cores() {
    let stage = beside_greedy(Stage::new(), "");
    push_greedy(&stage, 500, json!({ "sleep_ms": 1, "spin_ms": 1, "rounds": 1_000_000, "says": true }));
    let worker = stage.worker("--grace 0s");
    until("the crowd", || worker.count("started attempt") >= 20);
    neighbours_run(&stage, &worker);
}

#[test]
fn a_blocked_handler_holds_up_no_later_queue() {
    let stage = beside_greedy(Stage::new(), "");
    push_greedy(&stage, 100, json!({ "sleep_ms": FOR_EVER, "says": true }));
    let worker = stage.worker("--concurrency 32 --queue quiote_queue --queue later --grace 0s");
    until("its share", || worker.count("started attempt") == 30);
    stage.run("push probe --queue later --wait").ok();
}

#[test]
fn slow_compiles_hold_up_no_other() {
    let stage = Stage::with_probe("");
    let cache = tempfile::tempdir().unwrap();
    let slow = ["slow-a", "slow-b"].map(|name| {
        let wasm = wat_guest(stage.dir(), name, &slow_to_compile(name, 400));
        stage.run(&format!("deploy '{}' --class {name}", wasm.display())).ok();
        stage.push(name, json!({}))
    });
    let worker = Running::start(stage.command("work --grace 0s").env("JOBCELL_CACHE_DIR", cache.path()));
    neighbours_run(&stage, &worker);
    assert_eq!(stage.status()["done"], NEIGHBOURS, "they are still compiling");
    stage.ends_with(NEIGHBOURS + slow.len(), 0);
}

#[test]
#[ignore = "needs a memory cgroup that it may divide; scripts/test runs it where there is one"]
fn compiles_fit_the_cgroup() {
    let (stage, cache, cgroup) = (Stage::for_scripts(), tempfile::tempdir().unwrap(), Cgroup::new(512 << 20));
    stage.deploy_probe("");
    stage.write("py.py", "import jobcell\n@jobcell.handler('py')\ndef run(): pass");
    stage.write("js.js", "export default { js() {} };");
    for class in ["py", "js"] {
        stage.run(&format!("deploy {class}.{class} --class {class}")).ok();
        stage.push(class, json!({}));
    }
    let worker =
        Running::start(cgroup.confine(stage.command("work --grace 0s").env("JOBCELL_CACHE_DIR", cache.path())));
    neighbours_run(&stage, &worker);
    stage.ends_with(NEIGHBOURS + 2, 0);
    drop(worker);

    let bomb = wat_guest(stage.dir(), "bomb", &slow_to_compile("bomb", 6000));
    let deploy = format!("deploy '{}' --class bomb", bomb.display());
    stage.run_with(&deploy, |command| cgroup.confine(command)).fails(1, &["memory limit", "more memory"]);
    assert_eq!(cgroup.oom_kills(), 0);
}

#[test]
fn a_job_that_runs_out_of_memory_in_a_used_instance_gets_one_free_run() {
    let stage = beside_greedy(Stage::new(), "--isolation handler --memory 16MiB");
    let hungry = |n| if n == 50 { json!({ "fill_mib": 32, "says": true }) } else { json!({}) };
    stage.push_many("greedy", (0..3000).map(hungry));
    let worker = stage.worker("");
    neighbours_run(&stage, &worker);
    stage.ends_with(2999 + NEIGHBOURS, 1);
    assert!((1..=2).contains(&worker.count("started attempt")));
}

#[test]
fn jobs_that_are_held_under_many_classes_hold_up_no_one() {
    let stage = Stage::with_probe("");
    let lines: String = (0..20_000).map(|n| format!("{}\n", json!({ "job_class": format!("greedy.{n}") }))).collect();
    stage.write("jobs.jsonl", lines);
    stage.run("push --file jobs.jsonl").ok();
    let worker = stage.worker("");
    neighbours_run(&stage, &worker);
    stage.reaches(json!({ "held": 20_000 }));
    stage.deploy("greedy", "--class 'greedy.*'");
    neighbours_run(&stage, &worker);
    stage.ends_with(20_000 + 2 * NEIGHBOURS, 0);
}
