//! What a job prints. Its first lines reach the log, and its end is kept for a dead letter.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tracing::Level;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use super::state::Shared;
use crate::config::{Mask, Terms};
use crate::job::Entry;
use crate::text::{OneLine, clip};

const TAIL_BYTES: usize = 16 << 10;
const LINE_BYTES: usize = 4 << 10;
const LOGGED_LINES: usize = 1000;

pub struct Journal {
    terms: Arc<Terms>,
    pages: Mutex<Pages>,
}

#[derive(Default)]
struct Pages {
    job: Option<Arc<Entry>>,
    tail: VecDeque<u8>,
    line: Vec<u8>,
    lines_logged: usize,
}

impl Journal {
    pub fn new(terms: Arc<Terms>) -> Self {
        Self { terms, pages: Mutex::default() }
    }

    pub fn begin(&self, job: Arc<Entry>) {
        *self.pages.lock() = Pages { job: Some(job), ..Pages::default() };
    }

    /// Logs any unfinished line, and returns the end of the output.
    pub fn end(&self) -> String {
        let mut pages = std::mem::take(&mut *self.pages.lock());
        pages.end_line(&self.terms.mask);
        String::from_utf8_lossy(pages.tail.make_contiguous()).into_owned()
    }

    pub fn log(&self, level: Level, message: &str) {
        let (mut pages, message) = (self.pages.lock(), clip(message, LINE_BYTES));
        pages.keep(format!("{level}: {message}\n").as_bytes());
        pages.log(level, &message, &self.terms.mask);
    }

    fn print(&self, bytes: &[u8]) {
        let mut pages = self.pages.lock();
        pages.keep(bytes);
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if pages.lines_logged > LOGGED_LINES {
                return;
            }
            let room = LINE_BYTES - pages.line.len();
            pages.line.extend(piece.iter().take(room));
            if piece.ends_with(b"\n") {
                pages.end_line(&self.terms.mask);
            }
        }
    }
}

impl Pages {
    fn keep(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    fn end_line(&mut self, mask: &Mask) {
        let line = std::mem::take(&mut self.line);
        if !line.trim_ascii().is_empty() {
            self.log(Level::INFO, &String::from_utf8_lossy(line.trim_ascii_end()), mask);
        }
    }

    fn log(&mut self, level: Level, line: &str, mask: &Mask) {
        let Some(job) = self.job.as_ref().filter(|_| self.lines_logged <= LOGGED_LINES) else { return };
        self.lines_logged += 1;
        let line =
            if self.lines_logged > LOGGED_LINES { "(the rest of this job's output is not logged)" } else { line };
        macro_rules! at {
            ($level:ident) => {
                tracing::$level!(target: "job", uid = job.uid, class = job.class, "{}", OneLine(&mask.apply(line)))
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

/// Serves as both stdout and stderr. It never blocks and never fills.
#[derive(Clone)]
pub struct Output(pub Arc<Shared>);

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.journal.print(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}
