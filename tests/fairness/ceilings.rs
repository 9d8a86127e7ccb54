//! Limits that the operator grants, and those of one class.

use super::*;

fn with_grants(grants: &str) -> Stage {
    let stage = Stage::new();
    stage.write("jobcell.toml", format!("[handler.probe]\n{grants}"));
    stage
}

fn most_in_a_second(starts: &[Event]) -> usize {
    let within = |first: &Event| {
        starts.iter().filter(|other| (first.micros..first.micros + 1_000_000).contains(&other.micros)).count()
    };
    starts.iter().map(within).max().unwrap()
}

#[test]
fn a_granted_concurrency_holds_unasked_and_cannot_be_raised() {
    let stage = with_grants("max_concurrent = 3");
    let mut fleet = Fleet::start(&stage, "");
    let deploy = format!("deploy '{}' --class probe --max-concurrent 4", guest("probe"));
    stage.run(&deploy).fails(1, &["max_concurrent = 4"]);
    stage.deploy_probe("");
    stage.push_many("probe", vec![json!({ "sleep_ms": 50 }); 30]);
    stage.ends_with(30, 0);
    stage.write("jobcell.toml", "handler.probe.max_concurrent = 0");
    assert!(fleet.live[0].logs("the old grants stay in force").to_string().contains("line 1"));
    assert_eq!(fleet.most_at_once(|_| true), 3);
}

#[test]
fn a_granted_rate_holds_beside_a_handlers_own_and_cannot_be_raised() {
    let stage = with_grants("max_rate = '10/1s'");
    let fleet = Fleet::start(&stage, "");
    stage.run(&format!("deploy '{}' --class probe --rate 11/1s", guest("probe"))).fails(1, &["max_rate = \"11/1s\""]);
    stage.deploy_probe("--rate 25/1h");
    stage.push_many("probe", vec![json!({}); 30]);
    stage.reaches(json!({ "done": 25, "held": 5 }));
    assert_eq!(most_in_a_second(&fleet.await_starts(25)), 10);
}

/// The probe again, as a project that can have a `handler.toml`.
const PROBE: &str = r#"
import json, time, jobcell

@jobcell.handler("*")
def probe(tag=None, sleep_ms=0):
    print("start", time.time_ns() // 1000, 1, json.dumps(tag), flush=True)
    time.sleep(sleep_ms / 1000)
    print("end", time.time_ns() // 1000, 1, json.dumps(tag), flush=True)
"#;

fn with_manifest(manifest: &str) -> Stage {
    let stage = Stage::for_scripts();
    stage.write("handler.py", PROBE);
    stage.write("handler.toml", format!("name = 'probe'\nclasses = ['a', 'b.*', 'c']\n{manifest}"));
    stage.run("deploy").ok();
    stage
}

#[test]
fn a_class_has_its_own_rate_and_holds_up_no_other() {
    let stage = with_manifest("[class.'b.*']\nrate = '5/1h'");
    let _fleet = Fleet::start(&stage, "");
    for class in ["b.one", "b.two", "a"] {
        stage.push_many(class, vec![json!({}); 20]);
    }
    stage.reaches(json!({ "done": 25, "held": 35 }));
}

#[test]
fn a_class_counts_against_its_handlers_limits_too_and_takes_turns_with_the_rest() {
    let limits = "max_concurrent = 4\nkey = '/tag/1'\nmax_concurrent_per_key = 3";
    let stage = with_manifest(&format!("{limits}\n[class.a]\nmax_concurrent = 2\n[class.c]\nmax_concurrent = 9"));
    for class in ["a", "b.x", "c"] {
        stage.push_many(class, (0..30).map(|n| json!({ "sleep_ms": 30, "tag": [class, n / 25] })));
    }
    let mut fleet = Fleet::start(&stage, "");
    stage.ends_with(90, 0);
    let starts = fleet.await_starts(90);
    assert!(["a", "b.x", "c"].iter().all(|class| starts[..45].iter().any(|start| start.tag[0] == *class)));
    assert_eq!(fleet.most_at_once(|_| true), 4);
    assert_eq!(fleet.most_at_once(|event| event.tag[1] == 0), 3);
    assert!(fleet.most_at_once(|event| event.tag[0] == "a") <= 2);
    until("every limit's state to be forgotten", || stage.keys("*:lanes").is_empty());
}
