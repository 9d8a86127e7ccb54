//! The worker's stand-in under native `cargo test`. It has no grants and no quotas.
//!
//! Its state belongs to the thread, so each test starts with its own. The key-value store and the
//! checkpoint are set and read through their own modules.
//!
//! ```
//! use jobcell_guest::{http, settings, testing};
//!
//! testing::set_setting("api", "https://api.example.com");
//! testing::stub_http(|request| Ok(http::Response::new(200, request.url)));
//! assert_eq!(http::get(settings::require("api")?).send()?.text(), "https://api.example.com");
//! # std::io::Result::Ok(())
//! ```

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;

use crate::FollowUp;
use crate::http::{Request, Response};
use crate::log::Level;

type Stub = Box<dyn FnMut(Request) -> io::Result<Response>>;

#[derive(Default)]
#[cfg_attr(target_family = "wasm", allow(dead_code))]
pub(crate) struct Worker {
    pub settings: BTreeMap<String, String>,
    pub store: BTreeMap<String, Vec<u8>>,
    pub checkpoint: Option<String>,
    pub pushed: Vec<FollowUp>,
    pub logs: Vec<(Level, String)>,
    pub progress: Option<(u64, Option<u64>, String)>,
    pub http: Option<Stub>,
}

pub(crate) fn with<T>(action: impl FnOnce(&mut Worker) -> T) -> T {
    thread_local!(static WORKER: RefCell<Worker> = RefCell::default());
    WORKER.with_borrow_mut(action)
}

/// Gives a setting or a secret its value.
pub fn set_setting(key: &str, value: impl Into<String>) {
    with(|worker| worker.settings.insert(key.to_owned(), value.into()));
}

/// Answers every HTTP request from now on. With no stub, a request is refused.
pub fn stub_http(stub: impl FnMut(Request) -> io::Result<Response> + 'static) {
    with(|worker| worker.http = Some(Box::new(stub)));
}

/// The jobs pushed so far, less those of attempts through `HANDLERS` that failed. A batch's `then` follows its jobs.
pub fn pushed() -> Vec<FollowUp> {
    with(|worker| worker.pushed.clone())
}

/// The lines logged so far.
pub fn logs() -> Vec<(Level, String)> {
    with(|worker| worker.logs.clone())
}

/// The latest report of progress: done, total and note.
pub fn progress() -> Option<(u64, Option<u64>, String)> {
    with(|worker| worker.progress.clone())
}
