//! One class for each way that a job can go wrong. Each comment gives the `kind` of its failure.

use std::hint::black_box;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jobcell_guest::{Failure, Job, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

jobcell_guest::handlers! {
    "misbehave.error" => error,
    "misbehave.panic" => panic,
    "misbehave.exit" => exit,
    "misbehave.spin" => spin,
    "misbehave.sleep" => sleep,
    "misbehave.discard" => discard,
    "misbehave.memory" => memory,
    "misbehave.stack" => stack,
    "misbehave.quota" => quota,
    "misbehave.snooze" => snooze,
    "misbehave.flaky" => flaky,
}

const MIB: usize = 1 << 20;

/// `error`: retried.
fn error(_: IgnoredAny) -> Result<u32> {
    Ok("seven".parse()?)
}

/// `trap`: retried. The dead letter has the panic's text and place.
#[inline(never)] // Keeps its name in the backtrace.
fn panic(_: IgnoredAny) -> Result {
    panic!("this job always panics");
}

/// `trap`: retried.
fn exit(_: IgnoredAny) -> Result {
    std::process::exit(1);
}

/// `timeout`, while using the CPU: retried.
#[inline(never)]
fn spin(_: IgnoredAny) -> Result {
    loop {
        std::hint::spin_loop();
    }
}

/// `timeout`, while using none: retried.
fn sleep(_: IgnoredAny) -> Result {
    loop {
        std::thread::sleep(Duration::from_secs(3600));
    }
}

/// `discarded`: a dead letter at once.
fn discard(_: IgnoredAny) -> Result {
    Err(Failure::discard("this job can never succeed"))
}

/// `memory`: a dead letter at once.
fn memory(_: IgnoredAny) -> Result {
    loop {
        black_box(vec![1_u8; MIB].leak());
    }
}

/// `stack`: a dead letter at once.
fn stack(_: IgnoredAny) -> Result<u64> {
    // The work after the call keeps the optimiser from making a loop of it. Nothing here has an
    // address, or Rust's own stack in linear memory might run out first, which is a plain trap.
    fn descend(depth: u64) -> u64 {
        match depth {
            0 => 0,
            _ => descend(depth - 1).rotate_left(1) ^ depth,
        }
    }
    Ok(descend(black_box(u64::MAX)))
}

/// `quota`, since a result may be 1 MiB: a dead letter at once.
fn quota(_: IgnoredAny) -> Result<String> {
    Ok("x".repeat(2 * MIB))
}

#[derive(Deserialize)]
struct Snooze {
    /// Unix time.
    until_ms: u64,
}

/// No failure: waits outside the sandbox, then gives its attempt, to show that it spent none.
fn snooze(params: Snooze, job: &Job) -> Result<u32> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
    match Duration::from_millis(params.until_ms).checked_sub(now) {
        Some(left) => Err(Failure::snooze(left)),
        None => Ok(job.attempt),
    }
}

/// `error` until the last attempt, whose number it gives.
fn flaky(_: IgnoredAny, job: &Job) -> Result<u32> {
    if job.is_last_attempt() {
        return Ok(job.attempt);
    }
    let message = format!("attempt {} of {} failed", job.attempt, job.max_attempts);
    Err(Failure::retry(message))
}

// The other classes need a sandbox to stop them: try those with `jobcell run`.
#[cfg(test)]
mod tests {
    use super::*;
    use jobcell_guest::json;

    #[test]
    fn an_error_is_retried_and_a_discard_is_not() {
        let call = |class| HANDLERS.call(class, json!({}));
        let (error, discard) = (call("misbehave.error"), call("misbehave.discard"));
        assert!(matches!(error, Err(Failure::Retry { .. })));
        assert!(matches!(discard, Err(Failure::Discard(_))));
    }

    #[test]
    #[should_panic = "this job always panics"]
    fn panics() {
        let _ = HANDLERS.call("misbehave.panic", json!({}));
    }

    #[test]
    fn snoozes_until_its_time() {
        let until = |ms: u64| HANDLERS.call("misbehave.snooze", json!({"until_ms": ms}));
        assert!(matches!(until(u64::MAX), Err(Failure::Snooze(_))));
        assert_eq!(until(0), Ok(json!(1)));
    }

    #[test]
    fn flaky_succeeds_on_its_last_attempt() {
        let mut job = Job::new("misbehave.flaky", "null");
        let failure = Failure::retry("attempt 1 of 3 failed");
        assert_eq!(HANDLERS.run(&job), Err(failure));
        job.attempt = 3;
        assert_eq!(HANDLERS.run(&job), Ok(Some("3".to_owned())));
    }
}
