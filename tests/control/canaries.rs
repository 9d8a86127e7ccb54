//! The probe's `max_attempts` tells the versions apart: 1 is stable, and 7 the canary.

use crate::support::*;

fn canary(stage: &Stage) -> Value {
    stage.run("handlers show probe --json").json()["canary"].clone()
}

#[test]
fn a_canary_gets_its_share_until_it_is_promoted_or_rolled_back() {
    let stage = Stage::with_probe("--max-attempts 1");
    let mut fleet = Fleet::start(&stage, "--concurrency 50");
    let version_of_next_job = || stage.run(r#"push probe '{"quiet":true}' --wait"#).json()["max_attempts"].clone();
    stage.deploy_probe("--max-attempts 7 --canary 30%");
    stage.push_many("probe", vec![json!({ "sleep_ms": 100 }); 1000]);
    fleet.kill_busy();
    stage.ends_with(1000, 0);
    let on_canary = fleet.await_starts(1000).iter().filter(|start| start.max_attempts == 7).count();
    assert!((150..450).contains(&on_canary), "{on_canary}");
    assert_eq!(canary(&stage), json!({ "version": 2, "percent": 30 }));

    assert_eq!(stage.run("rollback probe --json").json()["version"], 1);
    assert_eq!((canary(&stage), version_of_next_job()), (Value::Null, json!(1)));
    stage.run("handlers promote probe").fails(1, &["has no canary"]);
    stage.deploy_probe("--max-attempts 7 --canary 1%");
    assert_eq!(stage.run("handlers promote probe --json").json()["version"], 3);
    assert_eq!(version_of_next_job(), 7);
}

#[test]
fn a_bad_canary_makes_no_dead_letters_and_is_withdrawn() {
    let stage = Stage::with_probe("--max-attempts 1");
    let mut fleet = Fleet::start(&stage, "--concurrency 20");
    stage.deploy_probe("--max-attempts 7 --canary 50%");
    stage.push_many("probe", vec![json!({ "sleep_ms": 100, "fail_under": 7 }); 400]);
    fleet.kill_busy();
    stage.ends_with(400, 0);
    until("the canary to be withdrawn", || canary(&stage).is_null());
    assert!(stage.run("handlers list").ok().contains("canary version 2 was withdrawn"));
    assert!(fleet.count("failed on the canary") > 0);
}

#[test]
fn a_canary_that_fails_no_more_than_stable_stays() {
    let stage = Stage::with_probe("--max-attempts 1");
    stage.deploy_probe("--max-attempts 7 --canary 50%");
    stage.push_many("probe", (0..600).map(|n| json!({ "fail": u32::from(n % 5 == 0) })));
    let _fleet = Fleet::start(&stage, "");
    stage.ends_with(480, 120);
    until("every run to be counted", || {
        let trial = &stage.run("handlers show probe --json").json()["trial"];
        trial["canary_runs"]
            .as_u64()
            .zip(trial["stable_runs"].as_u64())
            .is_none_or(|(canary, stable)| canary + stable == 600)
    });
    assert_eq!(canary(&stage)["version"], 2);
}

#[test]
fn a_canary_needs_a_stable_version_with_the_same_classes() {
    let stage = Stage::new();
    let deploy = |flags| stage.run(&format!("deploy '{}' {flags}", guest("probe")));
    deploy("--class probe --canary 10%").fails(1, &["deploy it plainly"]);
    stage.deploy_probe("");
    deploy("--class other --canary 10%").fails(1, &["same classes"]);
    deploy("--class probe --canary 100%").fails(2, &["1% to 99%"]);
}
