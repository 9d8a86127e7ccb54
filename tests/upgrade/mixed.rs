//! This jobcell and the released one, at work side by side.

use super::*;

fn fleet(stage: &Stage) -> [Running; 2] {
    let old = Running::start(&mut released(stage, "work --lease 2s"));
    old.logs("worker is ready");
    [old, stage.worker("--lease 2s")]
}

#[test]
#[ignore = "needs the released binary; scripts/test-upgrade builds it"]
fn both_share_every_kind_of_work_and_take_over_from_each_other() {
    for (driver, killed) in [("list", 0), ("list", 1), ("stream", 0), ("stream", 1)] {
        let stage = Stage::new();
        stage.run(&format!("status --driver {driver}")).ok();
        let mut workers = fleet(&stage);
        stage.deploy_probe("--backoff 10ms --max-attempts 2 --key /tag --max-concurrent-per-key 20");
        run_released(&stage, &format!("deploy '{}' --class a --push-class probe", guest("capable")));
        let job = |n: usize| json!({ "job_class": "probe", "params": { "tag": n % 5, "fail": n % 3, "sleep_ms": 20 } });
        stage.write("jobs", (0..1500).map(|n| format!("{}\n", job(n))).collect::<String>());
        stage.run("push --file jobs --then after").ok();
        run_released(&stage, "push --file jobs --then after");
        stage.push_many("a", vec![json!([{ "save": 1 }, { "push": ["probe", {}] }]); 100]);
        workers.iter().for_each(|worker| worker.starts(100));
        workers[killed].kill();
        stage.reaches(json!({ "done": 2200, "dead": 1000, "held": 2, "ready": 0, "processing": 0, "delayed": 0 }));
        assert!(stage.run("batches list --json").json_lines().iter().all(|batch| batch["failed"] == 500));
        assert_eq!(run_released(&stage, "failed list --json").lines().count(), 1000);
    }
}

#[test]
#[ignore = "needs the released binary; scripts/test-upgrade builds it"]
fn each_follows_the_others_commands() {
    let stage = Stage::with_probe("--timeout 1h");
    let sleeper = json!({ "sleep_ms": 3_000_000 });
    let old = Running::start(&mut released(&stage, "work"));
    let uid = stage.push("probe", sleeper.clone());
    old.starts(1);
    stage.run(&format!("jobs cancel {uid}")).ok();
    old.logs("job was cancelled");

    stage.write("handler.toml", "name = 'a'\nclasses = ['a']\nclass.a.max_concurrent = 1");
    stage.write("handler.py", "import jobcell\n@jobcell.handler('a')\ndef a(): pass");
    stage.run("deploy").fails(1, &["runs jobcell 0.1.0"]);
    run_released(&stage, "pause --handler probe");
    stage.run("resume --handler probe").ok();
    drop(old);

    let new = stage.worker("");
    let uid = stage.push("probe", sleeper);
    new.starts(1);
    run_released(&stage, &format!("jobs cancel {uid}"));
    stage.reaches(json!({ "cancelled": 2, "processing": 0 }));
}
