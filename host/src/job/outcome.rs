//! What one run of a job came to.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::FollowUps;
use crate::text::clip;

const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// Why a job failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Error,
    Trap,
    Timeout,
    Discarded,
    Memory,
    Stack,
    Quota,
    Malformed,
    Crashed,
    /// Only in a kept result: a cancelled job leaves no dead letter.
    Cancelled,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Kind {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
    /// Replaces the backoff for this one retry.
    pub retry_after: Option<Duration>,
    pub backtrace: String,
    /// The end of what the job printed.
    pub output: String,
}

impl Failure {
    pub fn new(kind: Kind, message: &str) -> Self {
        let message = clip(message, MAX_MESSAGE_BYTES);
        Self { kind, message, retry_after: None, backtrace: String::new(), output: String::new() }
    }
}

#[derive(Debug)]
pub enum Verdict {
    Done {
        result: Option<Box<RawValue>>,
        follow_ups: FollowUps,
    },
    Failed(Box<Failure>),
    Snoozed(Duration),
    /// Stopped by the worker, for a reason that is not the job's fault.
    Interrupted,
    Cancelled,
}

impl Verdict {
    pub fn failed(kind: Kind, message: &str) -> Self {
        Self::Failed(Box::new(Failure::new(kind, message)))
    }
}

/// What a run cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_memory: u64,
}

#[derive(Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    pub usage: Usage,
}

/// The value of `PREFIX:result:UID`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase", try_from = "StoredResult")]
pub enum JobResult {
    Done { result: Option<Box<RawValue>> },
    Failed { kind: Kind, message: String },
}

/// serde cannot read a raw value inside a tagged enum.
#[derive(Deserialize)]
struct StoredResult {
    status: String,
    result: Option<Box<RawValue>>,
    kind: Option<Kind>,
    message: Option<String>,
}

impl TryFrom<StoredResult> for JobResult {
    type Error = String;

    fn try_from(stored: StoredResult) -> Result<Self, String> {
        match (stored.status.as_str(), stored.kind) {
            ("done", _) => Ok(Self::Done { result: stored.result }),
            ("failed", Some(kind)) => Ok(Self::Failed { kind, message: stored.message.unwrap_or_default() }),
            (status, _) => Err(format!("unknown result status {status:?}")),
        }
    }
}
