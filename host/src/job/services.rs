//! What a running job reaches outside its sandbox: over Redis in a worker, and in memory under `jobcell run`.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::NoRoom;
use crate::text::OneLine;

/// What a key costs in a handler's store, besides its own bytes and its value's.
pub const BYTES_PER_KEY: u64 = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub done: u64,
    pub total: Option<u64>,
    pub note: String,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total = self.total.map(|total| format!("/{total}")).unwrap_or_default();
        f.write_str(format!("{}{total} {}", self.done, OneLine(&self.note)).trim_end())
    }
}

#[derive(Debug)]
pub enum KeyChange {
    Set(Vec<u8>),
    Delete,
    Increment(i64),
}

#[derive(Debug, PartialEq)]
pub enum KeyChanged {
    Done,
    Counted(u64),
    /// The value is not a count, or the sum would not fit in 63 bits.
    NotACount,
    OverQuota,
}

/// An error from any of these is the worker's trouble, not the job's.
#[async_trait::async_trait]
pub trait Services: Send + Sync {
    async fn get(&self, handler: &str, key: &str) -> Result<Option<Vec<u8>>>;
    async fn change(&self, handler: &str, key: &str, change: KeyChange, quota: u64) -> Result<KeyChanged>;
    /// Some keys, and the cursor for more. The first and the last cursor are 0.
    async fn keys(&self, handler: &str, cursor: u64) -> Result<(Vec<String>, u64)>;
    async fn checkpoint(&self, uid: &str) -> Result<Option<String>>;
    /// `quota` is for all that the handler keeps in the queue.
    async fn save_checkpoint(&self, handler: &str, uid: &str, state: String, quota: u64) -> Result<Option<NoRoom>>;
    fn report(&self, uid: &str, progress: Progress);
}
