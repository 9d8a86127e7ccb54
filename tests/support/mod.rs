mod cgroup;
mod deployment;
mod fleet;
mod guests;
mod postgres;
mod process;
mod proxy;
mod registries;
mod seeded;
mod server;
mod stage;
mod tools;
mod web;

use std::time::{Duration, Instant};

pub use cgroup::Cgroup;
pub use deployment::{Deployment, Topology};
pub use fleet::{Fleet, now_micros};
pub use guests::{guest, repository, slow_to_compile, wat_guest};
pub use postgres::Postgres;
pub use process::{Event, Finished, Running, finish};
pub use proxy::{Moment, Proxy};
pub use registries::{npm_registry, wheel};
pub use seeded::{for_all, seed};
pub use serde_json::{Value, json};
pub use server::Server;
pub use stage::Stage;
pub use tools::{http, node_tools};
pub use web::Web;

/// Waits for something to be so. The deadline only ends a test that has already failed.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(what, || check().then_some(()));
}

/// Splits a command line at spaces, but not within single quotes.
pub fn words(line: &str) -> Vec<String> {
    let split = |(index, part): (usize, &str)| match index % 2 {
        0 => part.split_whitespace().map(str::to_owned).collect(),
        _ => vec![part.to_owned()],
    };
    line.split('\'').enumerate().flat_map(split).collect()
}
