use rustix::process::Signal;

use crate::support::*;

#[test]
fn metrics_count_jobs_and_readiness_follows_redis_and_stopping() {
    let stage = Stage::with_probe("--max-attempts 2 --backoff 0");
    let worker = stage.worker("--listen 127.0.0.1:0 --lease 1s");
    let address = worker.address("metrics are at");
    let get = |path| http(&address, &format!("GET {path}"), "");
    stage.push_many("probe", [json!({}), json!({ "fail": 2 })]);
    stage.push("unknown", json!({}));
    stage.reaches(json!({ "done": 1, "dead": 1, "held": 1 }));
    let (_, metrics) = get("/metrics");
    for line in [
        r#"jobcell_jobs_total{queue="quiote_queue",handler="probe",outcome="done"} 1"#,
        r#"jobcell_jobs_total{queue="quiote_queue",handler="probe",outcome="retry"} 1"#,
        r#"jobcell_job_failures_total{queue="quiote_queue",handler="probe",kind="error"} 2"#,
        r#"jobcell_job_cpu_seconds_count{queue="quiote_queue",handler="probe"} 3"#,
        r#"jobcell_queue_jobs{queue="quiote_queue",state="held"} 1"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in {metrics}");
    }
    assert!(!metrics.contains("unknown"), "a class is never a label");

    stage.redis.signal(Signal::STOP);
    until("it to turn unready", || get("/readyz").0 == 503);
    assert!(get("/healthz").0 == 200 && get("/metrics").1.contains("jobcell_worker_ready 0"));
    stage.redis.signal(Signal::CONT);
    until("it to turn ready", || get("/readyz").0 == 200);
    stage.push("probe", json!({ "sleep_ms": 600_000 }));
    worker.starts(4);
    worker.signal(Signal::TERM);
    worker.logs("stopping");
    assert_eq!(get("/readyz").0, 503);
}

#[test]
fn a_flood_of_failures_is_counted_and_not_logged() {
    let stage = Stage::new();
    stage.deploy("misbehave", "--class misbehave.* --max-attempts 1");
    stage.push_many("misbehave.panic", vec![json!({}); 5000]);
    let worker = stage.drain("");
    let counted = |line: &Value| line["message"].as_str()?.split_once(" more jobs failed")?.0.parse::<usize>().ok();
    assert_eq!(worker.count("is now a dead letter") + worker.lines().iter().filter_map(counted).sum::<usize>(), 5000);
    assert!(worker.lines().len() < 2000, "{} lines", worker.lines().len());
}

#[test]
fn a_traceparent_follows_a_job_into_its_logs_requests_and_follow_ups() {
    const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let (stage, web) = (Stage::with_probe(""), Web::start(|_| ("200 OK", String::new())));
    let allow = format!("--allow-host {}", web.host());
    stage.deploy("capable", &format!("--class parent --push-class probe {allow}"));
    let steps = json!([{ "log": "hello" }, { "get": web.url("/") }, { "push": ["probe", {}] }]);
    for trace in [TRACE, "00\r\nX-Forged: 1"] {
        stage.lpush(json!({ "job_class": "parent", "params": steps, "traceparent": trace }).to_string());
    }
    let worker = stage.drain(&format!("{allow} --concurrency 1"));
    stage.ends_with(4, 0);
    let sent: Vec<_> = web.requests().iter().map(|request| request.headers.get("traceparent").cloned()).collect();
    assert_eq!(sent, [Some(TRACE.to_owned()), None]);
    assert_eq!(worker.logs("hello info")["traceparent"], TRACE);
    assert!(worker.lines().iter().any(|line| line["class"] == "probe" && line["traceparent"] == TRACE));
}

#[test]
fn events_are_published_only_while_someone_listens() {
    let stage = Stage::with_probe("--max-attempts 2 --backoff 0");
    let worker = stage.worker("");
    let publishes = || {
        let stats: String = stage.redis.call("INFO commandstats");
        stats.lines().find(|line| line.starts_with("cmdstat_publish:")).map(str::to_owned)
    };
    let before = publishes();
    stage.run("push probe --wait").ok();
    assert_eq!(publishes(), before);

    let events = stage.start("events --json");
    events.logs("following events");
    until("the worker to publish", || stage.run("push probe --wait").code == Some(0) && events.count("\"done\"") > 0);
    let uid = stage.push("probe", json!({ "fail": 2 }));
    events.logs("\"dead\"");
    let of_the_job: Vec<_> =
        events.lines().into_iter().filter(|event| event["uid"] == uid).map(|event| event["event"].clone()).collect();
    assert_eq!(of_the_job, ["started", "retry", "started", "dead"]);
    stage.deploy_probe("");
    assert_eq!(events.logs("deployed")["version"], 2);
    drop(worker);
}

#[test]
fn each_shell_gets_its_completions() {
    let stage = Stage::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(stage.run(&format!("completions {shell}")).ok().contains("stop-when-empty"), "{shell}");
    }
}
