//! One queue's events, until they are published.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::job::Event;

/// Events past this much are dropped.
const MAX_BYTES: usize = 1 << 20;

pub struct EventBuffer {
    queue: String,
    is_wanted: AtomicBool,
    /// Of JSON.
    lines: Mutex<String>,
}

impl EventBuffer {
    pub fn new(queue: &str) -> Self {
        Self { queue: queue.to_owned(), is_wanted: false.into(), lines: Mutex::default() }
    }

    pub fn set_wanted(&self, is_wanted: bool) {
        self.is_wanted.store(is_wanted, Relaxed);
    }

    /// While no one listens, this is one load of a flag.
    pub fn announce(&self, event: impl FnOnce() -> Event) {
        if !self.is_wanted.load(Relaxed) {
            return;
        }
        let event = serde_json::to_string(&Event { queue: Some(self.queue.clone()), ..event() });
        let mut lines = self.lines.lock();
        if let Some(event) = event.ok().filter(|_| lines.len() < MAX_BYTES) {
            lines.extend([&event, "\n"]);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.lock().is_empty()
    }

    pub fn take(&self) -> Option<String> {
        Some(std::mem::take(&mut *self.lines.lock())).filter(|lines| !lines.is_empty())
    }
}
