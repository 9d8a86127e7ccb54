//! Tells which handlers' jobs are waiting for memory.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::monitor::Monitor;

/// For each handler.
const LOG_EVERY: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct MemoryWaits {
    last_seen: BTreeSet<String>,
    logged_at: HashMap<String, Instant>,
}

impl MemoryWaits {
    /// Returns those that were waiting at the last look too. Shorter waits are part of running near the budget.
    pub fn note(&mut self, waiting: BTreeSet<String>, monitor: &Monitor) -> Vec<String> {
        let lasting = Vec::from_iter(waiting.intersection(&self.last_seen).cloned());
        self.last_seen = waiting;
        self.logged_at.retain(|_, time| time.elapsed() < LOG_EVERY);
        for handler in &lasting {
            self.logged_at.entry(handler.clone()).or_insert_with(|| {
                tracing::warn!(handler, "jobs are waiting for memory; raise --memory-budget, or add workers");
                Instant::now()
            });
        }
        monitor.set_waiting_for_memory(lasting.len());
        lasting
    }
}
