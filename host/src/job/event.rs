//! Something that happened to a job or a handler, as `jobcell events` reports it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Kind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    #[default]
    Started,
    Done,
    /// It failed, and will run again.
    Retry,
    Dead,
    Snoozed,
    Cancelled,
    /// It was stopped through no fault of its own, and will run again.
    Interrupted,
    Held,
    Forwarded,
    /// A handler was deployed, rolled back, paused or the like.
    Handler,
}

impl std::fmt::Display for Happening {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    pub at: Timestamp,
    pub event: Happening,
    pub queue: Option<String>,
    pub uid: Option<String>,
    pub job_class: Option<String>,
    pub handler: Option<String>,
    pub version: Option<u32>,
    pub attempt: Option<u32>,
    pub kind: Option<Kind>,
    pub message: Option<String>,
    pub wall_us: Option<u64>,
    pub cpu_us: Option<u64>,
    pub peak_memory: Option<u64>,
    pub traceparent: Option<String>,
}
