//! The capabilities in memory, for native tests. `wasm/` has the same functions over the real imports.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};

use crate::http::{Request, Response};
use crate::log::Level;
use crate::testing::with;
use crate::{Failure, FollowUp, Job, Result};

pub use std::net::TcpStream as Socket;

/// Runs a job, and keeps or drops its effects as a worker would.
pub fn attempt<T>(job: &Job, handler: fn(&Job) -> Result<T>) -> Result<T> {
    let pushed_before = with(|worker| worker.pushed.len());
    let outcome = handler(job);
    let runs_again = match &outcome {
        Ok(_) | Err(Failure::Discard(_)) => false,
        Err(Failure::Retry { .. }) => !job.is_last_attempt(),
        Err(Failure::Snooze(_)) => true,
    };
    with(|worker| {
        if outcome.is_err() {
            worker.pushed.truncate(pushed_before);
        }
        if !runs_again {
            worker.checkpoint = None;
        }
    });
    outcome
}

pub fn log(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
    with(|worker| worker.logs.push((level, message.to_owned())));
}

pub fn progress(done: u64, total: Option<u64>, note: &str) {
    with(|worker| worker.progress = Some((done, total, note.to_owned())));
}

pub fn checkpoint() -> Option<String> {
    with(|worker| worker.checkpoint.clone())
}

pub fn save_checkpoint(state: &str) {
    with(|worker| worker.checkpoint = Some(state.to_owned()));
}

pub fn push(job: FollowUp) -> Result<String, String> {
    push_batch(vec![job], None)
}

pub fn push_batch(mut jobs: Vec<FollowUp>, then: Option<FollowUp>) -> Result<String, String> {
    jobs.extend(then);
    if let Some(job) = jobs.iter().find(|job| job.params != "null" && !job.params.starts_with(['{', '['])) {
        return Err(format!("the params of `{}` must be a JSON object or array", job.class));
    }
    with(|worker| {
        worker.pushed.extend(jobs);
        Ok(format!("{:032x}", worker.pushed.len()))
    })
}

pub fn setting(key: &str) -> io::Result<Option<String>> {
    Ok(with(|worker| worker.settings.get(key).cloned()))
}

pub fn kv_get(key: &str) -> io::Result<Option<Vec<u8>>> {
    Ok(with(|worker| worker.store.get(key).cloned()))
}

pub fn kv_set(key: &str, value: &[u8]) -> io::Result<()> {
    with(|worker| worker.store.insert(key.to_owned(), value.to_vec()));
    Ok(())
}

pub fn kv_delete(key: &str) -> io::Result<()> {
    with(|worker| worker.store.remove(key));
    Ok(())
}

pub fn kv_increment(key: &str, delta: u64) -> io::Result<u64> {
    let count: u64 = crate::kv::get(key)?.unwrap_or(0);
    let sum = count.checked_add(delta).ok_or_else(|| io::Error::other(format!("`{key}` would overflow")))?;
    crate::kv::set(key, &sum)?;
    Ok(sum)
}

pub fn kv_keys() -> io::Result<Vec<String>> {
    Ok(with(|worker| worker.store.keys().cloned().collect()))
}

pub fn send(request: Request) -> io::Result<Response> {
    // Taken out while it runs, so that it may use the other capabilities.
    let Some(mut stub) = with(|worker| worker.http.take()) else {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "no HTTP in tests; call `testing::stub_http`"));
    };
    let response = stub(request);
    with(|worker| worker.http = Some(stub));
    response
}

pub fn lookup(host: &str) -> io::Result<Vec<IpAddr>> {
    Ok((host, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}
