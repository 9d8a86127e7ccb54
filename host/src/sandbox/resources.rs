//! What all instances of one version of a handler share.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::guard::Guard;
use super::http_client::{Client, client};
use super::script_folder::ScriptFolder;
use crate::share::{HandlerId, Turns};
use crate::throttle::Throttle;

const LOG_LINES_PER_SECOND: u32 = 5000;

pub struct HandlerResources {
    pub handler: HandlerId,
    pub guard: Guard,
    pub script_folder: Option<ScriptFolder>,
    /// Shared with other handlers.
    pub store_calls: Arc<Turns>,
    pub log_lines: Mutex<Throttle>,
    http: OnceLock<Client>,
}

impl HandlerResources {
    pub fn new(handler: HandlerId, guard: Guard, script_folder: Option<ScriptFolder>, store_calls: Arc<Turns>) -> Self {
        let log_lines = Mutex::new(Throttle::new(LOG_LINES_PER_SECOND));
        Self { handler, guard, script_folder, store_calls, log_lines, http: OnceLock::new() }
    }

    pub fn http(&self) -> &Client {
        self.http.get_or_init(|| client(self.guard.clone()))
    }
}
