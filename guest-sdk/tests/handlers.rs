//! Kept out of `src/`, which `jobcell new` copies into every project.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use anyhow::Context;
use jobcell_guest::{Failure, Handler, Job, Result, Value, json};
use serde::{Deserialize, Serialize};

jobcell_guest::handlers! {
    r"App\Jobs\Mail*" => |()| Result::<_>::Ok("long prefix"),
    r"App\Jobs\Mail" => |()| Result::<_>::Ok("exact"),
    r"\App\*" => |()| Result::<_>::Ok("short prefix"),
    "attempt" => attempt,
}

fn attempt((): (), job: &Job) -> Result<(u32, bool)> {
    Ok((job.attempt, job.is_last_attempt()))
}

fn echo<T>(params: T) -> Result<T> {
    Ok(params)
}

fn run<Args>(handler: impl Handler<Args>, params: &str) -> Result<Option<String>> {
    handler.handle(&Job::new("class", params))
}

fn result(json: &str) -> Result<Option<String>> {
    Ok(Some(json.to_owned()))
}

#[derive(Deserialize, Serialize)]
struct Required {
    to: String,
}

#[derive(Deserialize, Serialize)]
struct Optional {
    to: Option<String>,
}

#[test]
fn an_exact_class_beats_the_longest_prefix() {
    for (class, route) in [
        (r"App\Jobs\Mail", "exact"),
        (r"\App\Jobs\Mail", "exact"),
        (r"App\Jobs\MailAll", "long prefix"),
        (r"App\Jobs\Other", "short prefix"),
    ] {
        assert_eq!(HANDLERS.call(class, Value::Null), Ok(json!(route)));
    }
}

#[test]
fn an_unknown_class_is_discarded() {
    let Err(Failure::Discard(message)) = HANDLERS.call("attempts", Value::Null) else {
        panic!("expected a discard");
    };
    assert!(message.starts_with("unknown class `attempts`"), "{message}");
    assert!(message.ends_with("`attempt`"), "{message}");
}

#[test]
fn a_handler_can_ask_for_the_job() {
    let mut job = Job::new("attempt", "null");
    assert_eq!(HANDLERS.run(&job), result("[1,false]"));
    job.attempt = job.max_attempts;
    assert_eq!(HANDLERS.run(&job), result("[3,true]"));
}

#[test]
fn every_spelling_of_no_params_suits_every_empty_type() {
    for empty in ["null", "[]", "{}", " [\n] "] {
        assert_eq!(run(echo::<()>, empty), Ok(None));
        assert_eq!(run(echo::<Option<Required>>, empty), Ok(None));
        assert_eq!(run(echo::<Optional>, empty), result(r#"{"to":null}"#));
        assert_eq!(run(echo::<BTreeMap<String, u8>>, empty), result("{}"));
        assert_eq!(run(echo::<Vec<u8>>, empty), result("[]"));
    }
}

#[test]
fn empty_params_that_fit_are_left_as_written() {
    assert_eq!(run(echo::<Value>, "[]"), result("[]"));
    assert_eq!(run(echo::<Value>, "{}"), result("{}"));
}

#[test]
fn params_that_do_not_fit_are_discarded() {
    for (params, reason) in
        [("[]", "missing field `to`"), ("null", "missing field `to`"), (r#"{"to":7}"#, "invalid type: integer `7`")]
    {
        let Err(Failure::Discard(message)) = run(echo::<Required>, params) else {
            panic!("expected {params} to be discarded");
        };
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn a_result_that_is_not_json_is_discarded() {
    let handler = |()| echo(BTreeMap::from([((1, 2), 3)]));
    let discard = Failure::discard("invalid result: key must be a string");
    assert_eq!(run(handler, "null"), Err(discard));
}

#[test]
fn the_question_mark_retries_with_the_whole_chain() {
    fn plain((): ()) -> Result<u8> {
        Ok("x".parse()?)
    }
    fn boxed((): ()) -> Result<u8, Box<dyn Error>> {
        Ok("x".parse()?)
    }
    fn with_context((): ()) -> anyhow::Result<u8> {
        "x".parse().context("bad port")
    }
    fn mixed((): ()) -> Result<u8> {
        Ok(with_context(())?)
    }

    let cause = "invalid digit found in string";
    assert_eq!(run(plain, "null"), Err(Failure::retry(cause)));
    assert_eq!(run(boxed, "null"), Err(Failure::retry(cause)));
    let chain = Err(Failure::retry(format!("bad port: {cause}")));
    assert_eq!(run(with_context, "null"), chain);
    assert_eq!(run(mixed, "null"), chain);
}

#[test]
fn a_cause_is_not_repeated() {
    let error = anyhow::anyhow!("refused").context("cannot connect: refused");
    let delay = Duration::from_secs(9);
    let expected = Failure::Retry { message: "cannot connect: refused".to_owned(), after: Some(delay) };
    assert_eq!(Failure::retry_after(delay, error), expected);
}
