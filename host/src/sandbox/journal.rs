//! What a job prints. Its first lines reach the log, and its end is kept for a dead letter.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::job::Entry;
use crate::text::OneLine;

const TAIL_BYTES: usize = 16 << 10;
const LINE_BYTES: usize = 4 << 10;
const LOGGED_LINES: usize = 1000;

/// Serves as both stdout and stderr. It never blocks and never fills.
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Pages>>);

#[derive(Default)]
struct Pages {
    job: Option<Arc<Entry>>,
    tail: VecDeque<u8>,
    line: Vec<u8>,
    lines_logged: usize,
}

impl Journal {
    pub fn begin(&self, job: Arc<Entry>) {
        *self.0.lock() = Pages { job: Some(job), ..Pages::default() };
    }

    /// Logs any unfinished line, and returns the end of the output.
    pub fn end(&self) -> String {
        let mut pages = std::mem::take(&mut *self.0.lock());
        pages.log_line();
        String::from_utf8_lossy(pages.tail.make_contiguous()).into_owned()
    }
}

impl Pages {
    fn write(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if self.lines_logged > LOGGED_LINES {
            return;
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(LINE_BYTES - self.line.len()));
            if piece.ends_with(b"\n") {
                self.log_line();
            }
        }
    }

    fn log_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(line.trim_ascii_end());
        let Some(job) = self.job.as_ref().filter(|_| !line.is_empty() && self.lines_logged <= LOGGED_LINES) else {
            return;
        };
        self.lines_logged += 1;
        let line =
            if self.lines_logged > LOGGED_LINES { "(the rest of this job's output is not logged)" } else { &line };
        tracing::info!(target: "job", uid = job.uid, class = job.class, "{}", OneLine(line));
    }
}

impl IsTerminal for Journal {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Journal {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait::async_trait]
impl Pollable for Journal {
    async fn ready(&mut self) {}
}

impl OutputStream for Journal {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.lock().write(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}
