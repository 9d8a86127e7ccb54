//! The stand-in for the worker keeps the worker's promises.

use std::io::ErrorKind;

use jobcell_guest::log::Level;
use jobcell_guest::{Failure, FollowUp, Job, Result, checkpoint, http, json, kv, log, push, settings, testing};

jobcell_guest::handlers! {
    "resume" => resume,
}

fn resume((): (), job: &Job) -> Result<Option<u32>> {
    let saved = checkpoint::load()?;
    checkpoint::save(&job.attempt)?;
    push("next", [job.attempt])?;
    if job.attempt == 1 { Err(Failure::retry("not yet")) } else { Ok(saved) }
}

#[test]
fn a_failed_attempt_keeps_its_checkpoint_and_pushes_nothing() -> Result {
    let job = Job::new("resume", "null");
    assert!(HANDLERS.run(&job).is_err());
    assert_eq!(HANDLERS.run(&Job { attempt: 2, ..job })?.as_deref(), Some("1"));
    assert_eq!(testing::pushed(), [FollowUp::new("next", [2])?]);
    assert_eq!(checkpoint::load::<u32>()?, None);
    assert!(push("next", "not an object").is_err());
    Ok(())
}

#[test]
fn the_store_holds_json_and_counters() -> Result {
    kv::set("name", "Ada")?;
    assert_eq!([kv::increment("count", 2)?, kv::increment("count", 3)?], [2, 5]);
    assert!(kv::increment("name", 1).is_err());
    assert_eq!(kv::keys()?, ["count", "name"]);
    kv::delete("name")?;
    assert_eq!(kv::get::<String>("name")?, None);
    Ok(())
}

#[test]
fn http_is_refused_until_it_is_stubbed() -> Result {
    let request = http::post("https://example.com").json(&json!([1]))?;
    assert_eq!(request.clone().send().unwrap_err().kind(), ErrorKind::PermissionDenied);
    testing::stub_http(|request| Ok(http::Response::new(415, request.headers.get("Content-Type").unwrap())));
    assert_eq!(
        request.send()?.error_for_status().unwrap_err().to_string(),
        "the server answered 415: application/json"
    );
    Ok(())
}

#[test]
fn settings_go_in_and_reports_come_out() -> Result {
    assert_eq!(settings::require("name").unwrap_err().kind(), ErrorKind::NotFound);
    testing::set_setting("name", "Ada");
    log::warn(settings::require("name")?);
    jobcell_guest::progress(1, 2, "half");
    assert_eq!(testing::logs(), [(Level::Warn, "Ada".to_owned())]);
    assert_eq!(testing::progress(), Some((1, Some(2), "half".to_owned())));
    Ok(())
}
