//! The capabilities over the component's imports. The linker drops each import that nothing calls.

mod http;
mod socket;
mod store;

use std::io;
use std::time::Duration;

use crate::log::Level;
use crate::{FollowUp, Job, Result};
use imports::jobcell::job::context;
use imports::wasi;

pub use context::{checkpoint, progress, save_checkpoint};
pub use http::send;
pub use socket::{Socket, lookup};
pub use store::{kv_delete, kv_get, kv_increment, kv_keys, kv_set};

mod imports {
    wit_bindgen::generate!({
        path: "wit",
        inline: "
            package jobcell:rust;
            world imports {
                import jobcell:job/context@0.1.0;
                import wasi:config/store@0.2.0-rc.1;
                import wasi:keyvalue/atomics@0.2.0-draft;
                import wasi:http/outgoing-handler@0.2.12;
                import wasi:sockets/instance-network@0.2.12;
                import wasi:sockets/ip-name-lookup@0.2.12;
                import wasi:sockets/tcp-create-socket@0.2.12;
            }
        ",
        world: "jobcell:rust/imports",
        generate_all,
    });
}

pub fn attempt<T>(job: &Job, handler: fn(&Job) -> Result<T>) -> Result<T> {
    handler(job)
}

pub fn log(level: Level, message: &str) {
    let level = match level {
        Level::Debug => context::Level::Debug,
        Level::Info => context::Level::Info,
        Level::Warn => context::Level::Warn,
        Level::Error => context::Level::Error,
    };
    context::log(level, message);
}

pub fn push(job: FollowUp) -> Result<String, String> {
    context::push(&follow_up(job))
}

pub fn push_batch(jobs: Vec<FollowUp>, then: Option<FollowUp>) -> Result<String, String> {
    let jobs: Vec<_> = jobs.into_iter().map(follow_up).collect();
    context::push_batch(&jobs, then.map(follow_up).as_ref())
}

fn follow_up(job: FollowUp) -> context::FollowUp {
    context::FollowUp { job_class: job.class, params: job.params, delay_ms: millis(job.delay), unique: job.unique }
}

pub fn setting(key: &str) -> io::Result<Option<String>> {
    use wasi::config::store::{Error, get};
    get(key).map_err(|(Error::Upstream(message) | Error::Io(message))| io::Error::other(message))
}

/// Rounds up, so that a job never runs before it was asked to.
pub fn millis(delay: Duration) -> u64 {
    let millis = delay.as_nanos().div_ceil(1_000_000);
    millis.try_into().unwrap_or(u64::MAX)
}
