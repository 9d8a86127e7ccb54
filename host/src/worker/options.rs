//! How a worker is to run, and to stop.

use std::path::Path;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::config::{HostPattern, OperatorFile, Place};

#[derive(Clone, Debug)]
pub struct Options {
    pub concurrency: usize,
    pub memory_budget: u64,
    pub lease: Duration,
    pub grace: Duration,
    /// One for each queue. With none, queues are served in strict order.
    pub weights: Vec<u32>,
    pub max_jobs: Option<u64>,
    pub stop_when_empty: bool,
    /// The prefix of the queue that gets jobs with no handler, which are otherwise held.
    pub forward_unknown: Option<String>,
    /// Read whenever it changes. It need not exist yet.
    pub grants_file: Place,
    /// Granted to any handler that asks for them.
    pub allow_hosts: Vec<HostPattern>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            concurrency: 1024,
            // The rest is for compiled code, stacks and entries.
            memory_budget: crate::sandbox::machine_memory() / 4 * 3,
            lease: Duration::from_secs(10),
            grace: Duration::from_secs(25),
            weights: Vec::new(),
            max_jobs: None,
            stop_when_empty: false,
            forward_unknown: None,
            grants_file: Path::new(OperatorFile::FILE_NAME).into(),
            allow_hosts: Vec::new(),
        }
    }
}

/// The two stages of stopping a worker.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// Reserve no more, and let running jobs finish within the grace.
    pub drain: CancellationToken,
    /// Stop running jobs, and put them back.
    pub abort: CancellationToken,
}
