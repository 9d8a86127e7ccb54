//! What a handler's jobs keep in Redis, which counts against its `max_stored`.

use serde::{Deserialize, Serialize};

/// About what Redis takes to keep one thing, besides its bytes.
pub const BYTES_PER_ITEM: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stored {
    Jobs,
    Results,
    Letters,
}

/// What `storage.add` in storage.lua takes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Charge {
    pub handler: String,
    pub kind: Stored,
    /// Negative for a refund.
    pub bytes: i64,
    /// When a job is due or a result expires, in Unix milliseconds.
    pub at: i64,
}

impl Charge {
    pub fn refund(self) -> Self {
        Self { bytes: -self.bytes, ..self }
    }
}

/// A follow-up's charge, as its entry carries it: the handler, the bytes, and when it is due.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobCharge(pub String, pub u32, pub i64);

impl JobCharge {
    pub fn charge(&self) -> Charge {
        Charge { handler: self.0.clone(), kind: Stored::Jobs, bytes: self.1.into(), at: self.2 }
    }
}

/// The room that a settlement needs, without which Redis refuses it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct Needs {
    pub handler: String,
    /// All that it writes.
    pub bytes: usize,
    /// By how much it raises the handler's total.
    pub charged: i64,
    pub quota: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoRoom {
    RedisIsFull,
    OverQuota,
    /// It is over the quota only while the handler's kept results last.
    UntilResultsExpire,
}

impl NoRoom {
    pub fn explain(self, quota: u64) -> String {
        let quota = bytesize::ByteSize(quota);
        match self {
            Self::RedisIsFull => "Redis had no room for what it wrote".to_owned(),
            Self::UntilResultsExpire => {
                format!("its handler's kept results filled its {quota} of Redis (`max_stored`)")
            }
            Self::OverQuota => format!(
                "would take its handler's follow-ups, checkpoints and dead letters past {quota} of Redis (`max_stored`)"
            ),
        }
    }
}

/// The bytes that a handler keeps in one queue, and how many of them are results.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct StorageUsed(pub u64, pub u64);

impl StorageUsed {
    /// Whether its jobs should wait for results to expire. `refused` is the most that one has lately had no room for.
    pub fn is_full_of_results(self, quota: u64, refused: u64) -> bool {
        // The last eighth is for jobs that have already started.
        let Self(used, results) = self;
        [quota / 8, refused].into_iter().any(|wanted| used + wanted > quota && used - results + wanted <= quota)
    }
}
