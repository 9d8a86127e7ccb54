//! Built from `job.wit` alone, with no SDK. Its result is the job exactly as it arrived.

use exports::jobcell::job::run::{Failure, Guest, Job};

wit_bindgen::generate!({ path: "../../../wit/job.wit", world: "handler" });

struct Bare;

impl Guest for Bare {
    fn handle(job: Job) -> Result<Option<String>, Failure> {
        let result = serde_json::json!({
            "uid": job.uid,
            "class": job.job_class,
            "params": job.params,
            "attempt": job.attempt,
            "max_attempts": job.max_attempts,
        });
        Ok(Some(result.to_string()))
    }
}

export!(Bare);
