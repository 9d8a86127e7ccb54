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
    /// The handler returned an error.
    Error,
    /// It panicked, exited or trapped.
    Trap,
    /// It passed its `timeout` or `cpu`.
    Timeout,
    /// The handler gave it up.
    Discarded,
    /// It passed its `memory`.
    Memory,
    /// It overflowed its stack.
    Stack,
    /// It passed another limit.
    Quota,
    /// Its entry could not be read.
    Malformed,
    /// Workers kept dying while they had it.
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
    /// The worker is stopping, or has lost its lease.
    Interrupted,
    /// Stopped for want of something that other jobs share. It is this failure only if it keeps happening.
    Displaced(Box<Failure>),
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
    /// Whether it needed more than one slice.
    pub has_paused: bool,
}

#[derive(Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    pub usage: Usage,
}

/// How a job ended. It is the value of `PREFIX:result:UID`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase", try_from = "StoredResult")]
pub enum JobResult {
    /// The job succeeded.
    Done {
        /// What its handler returned, as JSON.
        result: Option<Box<RawValue>>,
    },
    /// The job is a dead letter, or was cancelled.
    Failed {
        /// Why.
        kind: Kind,
        /// That of its last attempt.
        message: String,
    },
}

impl JobResult {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Done { result } => result.as_ref().map_or(0, |result| result.get().len()),
            Self::Failed { message, .. } => message.len(),
        }
    }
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
