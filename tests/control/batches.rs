use crate::support::*;

/// The params of the one job of the class `finish`, which no handler serves.
fn finish_params(stage: &Stage) -> Value {
    stage.reaches(json!({ "held": 1, "ready": 0, "processing": 0, "delayed": 0 }));
    let job = stage.run("jobs list --state held --json").json();
    assert_eq!(job["job_class"], "finish");
    job["params"].clone()
}

#[test]
fn a_batch_reports_its_progress_and_runs_one_job_when_all_have_ended() {
    let stage = Stage::with_probe("--max-attempts 2 --backoff 50ms");
    let job = |n: u32| json!({ "uid": n.to_string(), "job_class": "probe", "params": { "sleep_ms": 400, "fail": (n % 500).min(3) % 3 } });
    stage.write("jobs", (0..1500).map(|n| format!("{}\n", job(n))).collect::<String>());
    let pushed = stage.run(r#"push --file jobs --then finish --then-params '{"n":7}' --json"#).json();
    let id = pushed["batch"].as_str().unwrap();
    let progress = || stage.run(&format!("batches show {id} --json")).json();
    assert_eq!((&progress()["total"], &progress()["done"]), (&json!(1500), &json!(0)));
    stage.run("jobs cancel 1499").ok();

    let mut fleet = Fleet::start(&stage, "--concurrency 200");
    fleet.kill_busy();
    assert_eq!(finish_params(&stage), json!({ "batch": id, "total": 1500, "failed": 4, "params": { "n": 7 } }));
    assert!(progress()["done"] == 1496 && progress()["finished_at"].is_i64());
    assert!(stage.run("batches list").ok().contains("finished"));
}

#[test]
fn a_handler_pushes_a_batch_and_unique_jobs_with_its_ack() {
    let stage = Stage::with_probe("");
    stage.deploy("capable", "--class parent --push-class probe --push-class finish --backoff 0");
    let unique = json!({ "push_unique": ["probe", "k"] });
    stage.push("parent", json!([{ "push_batch": ["probe", 3, "finish"] }, unique, unique, { "fail": 1 }]));
    stage.drain("");
    assert_eq!(finish_params(&stage)["total"], 3);
    stage.reaches(json!({ "done": 5 }));
}

#[tokio::test]
async fn an_empty_batch_from_the_library_finishes_at_once() {
    let stage = Stage::new();
    let queue =
        jobcell::Queue::open(&jobcell::Redis::connect(&stage.url).await.unwrap(), "quiote_queue").await.unwrap();
    let id = queue.push_batch(Vec::new(), jobcell::NewJob::new("finish", &()).ok()).await.unwrap();
    stage.drain("");
    assert_eq!(finish_params(&stage), json!({ "batch": id, "total": 0, "failed": 0, "params": [] }));
}

#[test]
fn a_batch_whose_push_is_cut_short_ends_with_the_rest_failed() {
    let stage = Stage::with_probe("");
    let proxy = Proxy::to(&stage.redis);
    stage.write("jobs", format!("{}\n", json!({ "job_class": "probe", "params": { "quiet": true } })).repeat(2500));
    proxy.hold_at(|command| String::from_utf8_lossy(command).contains(r#""unpushed":500"#));
    let push = stage.start(&format!("push --file jobs --then after --redis {}", proxy.url()));
    until("the second step", || proxy.has_cut());
    drop(push);
    let _worker = stage.worker("");
    stage.reaches(json!({ "done": 1000, "held": 1 }));
    let params = &stage.run("jobs list --json").json()["params"];
    assert_eq!((&params["total"], &params["failed"]), (&json!(2500), &json!(1500)));
    assert!(stage.run("batches list").ok().contains("cut short"));
}
