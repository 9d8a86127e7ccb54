//! What a job prints. Its first lines reach the log, and its end is kept for a dead letter.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::Level;

use super::resources::HandlerResources;
use crate::job::{Entry, Trace};
use crate::text::{OneLine, clip};

const TAIL_BYTES: usize = 16 << 10;
const LINE_BYTES: usize = 4 << 10;
const LOGGED_LINES: usize = 1000;

pub struct OutputLog {
    resources: Arc<HandlerResources>,
    pages: Mutex<Pages>,
}

#[derive(Default)]
struct Pages {
    job: Option<Arc<Entry>>,
    tail: VecDeque<u8>,
    line: Vec<u8>,
    lines_logged: usize,
    has_panicked: bool,
}

impl OutputLog {
    pub fn new(resources: Arc<HandlerResources>) -> Self {
        Self { resources, pages: Mutex::default() }
    }

    /// With no job, as for a script's top level, the output is kept but not logged.
    pub fn begin(&self, job: Option<Arc<Entry>>) {
        *self.pages.lock() = Pages { job, ..Pages::default() };
    }

    /// Logs any unfinished line, and returns the end of the output.
    pub fn end(&self) -> String {
        let mut pages = std::mem::take(&mut *self.pages.lock());
        pages.end_line(&self.resources);
        String::from_utf8_lossy(pages.tail.make_contiguous()).into_owned()
    }

    pub fn trace(&self) -> Option<Trace> {
        self.pages.lock().job.as_ref()?.trace.clone()
    }

    pub fn log(&self, level: Level, message: &str) {
        let (mut pages, message) = (self.pages.lock(), clip(message, LINE_BYTES));
        pages.keep(format!("{level}: {message}\n").as_bytes());
        pages.log(level, &message, &self.resources);
    }

    pub fn print(&self, bytes: &[u8]) {
        let mut pages = self.pages.lock();
        pages.keep(bytes);
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if pages.lines_logged > LOGGED_LINES {
                return;
            }
            let room = LINE_BYTES - pages.line.len();
            pages.line.extend(piece.iter().take(room));
            if piece.ends_with(b"\n") {
                pages.end_line(&self.resources);
            }
        }
    }
}

impl Pages {
    fn keep(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    fn end_line(&mut self, resources: &HandlerResources) {
        let line = std::mem::take(&mut self.line);
        // The failure that follows a Rust panic repeats its text, and that line is throttled.
        self.has_panicked |= line.starts_with(b"thread '") && String::from_utf8_lossy(&line).contains(" panicked at ");
        if !line.trim_ascii().is_empty() && !self.has_panicked {
            self.log(Level::INFO, &String::from_utf8_lossy(line.trim_ascii_end()), resources);
        }
    }

    fn log(&mut self, level: Level, line: &str, resources: &HandlerResources) {
        let Some(job) = self.job.as_ref().filter(|_| self.lines_logged <= LOGGED_LINES) else { return };
        let mut throttle = resources.log_lines.lock();
        if !throttle.allows() {
            return;
        }
        if let Some(lines) = throttle.take_dropped() {
            tracing::warn!(
                handler = resources.guard.config.handler,
                "{lines} lines of output came too fast, and were not logged"
            );
        }
        drop(throttle);
        self.lines_logged += 1;
        let line =
            if self.lines_logged > LOGGED_LINES { "(the rest of this job's output is not logged)" } else { line };
        let traceparent = job.trace.as_ref().map(Trace::as_str);
        macro_rules! at {
            ($level:ident) => {
                tracing::$level!(target: "job", uid = job.uid, class = job.class, traceparent, "{}", OneLine(&resources.guard.config.mask.apply(line)))
            };
        }
        match level {
            Level::ERROR => at!(error),
            Level::WARN => at!(warn),
            Level::INFO => at!(info),
            _ => at!(debug),
        }
    }
}
