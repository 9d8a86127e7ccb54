//! Reads a queue without changing it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::keys::Key;
use super::{Queue, scripts};
use crate::job::Gate;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub ready: u64,
    pub processing: u64,
    pub delayed: u64,
    pub held: u64,
    pub dead: u64,
    /// Acks so far.
    pub done: u64,
    /// Discards so far, whether or not their dead letters remain.
    pub failed: u64,
    /// Those in `processing` that no jobcell worker owns.
    pub unowned: u64,
}

impl Queue {
    pub async fn counts(&self) -> Result<Counts> {
        let counts: String = self.run(&scripts::COUNTS, &self.call(), ()).await?;
        Ok(serde_json::from_str(&counts)?)
    }

    /// How many jobs are held at each gate.
    pub async fn gates(&self) -> Result<Vec<(Gate, u64)>> {
        let gates = self.redis.scan_hash(self.keys.get(Key::Gates)).await?;
        gates.into_iter().map(|(name, waiting)| Ok((name.parse()?, waiting))).collect()
    }
}
