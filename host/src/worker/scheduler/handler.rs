//! What the scheduler needs to know of a handler.

use std::time::{Duration, Instant};

use crate::job::Limits;
use crate::share::HandlerId;

pub trait Handler: Clone {
    fn id(&self) -> HandlerId;
    fn name(&self) -> &str;
    /// `None` if it has no limit.
    fn limits(&self) -> Option<&Limits>;
    fn availability(&self) -> Availability;
}

/// Whether this worker can run a handler's stable version.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Availability {
    /// It is loaded, or will be once a job needs it.
    Available,
    Loading {
        since: Instant,
    },
    LoadFailed {
        retry_at: Instant,
    },
    /// It is paused, or asks for more than is granted.
    Withheld,
}

impl Availability {
    /// Whether it is known that no job could start within `patience`.
    pub fn is_stalled(self, patience: Duration, now: Instant) -> bool {
        match self {
            Self::Available => false,
            Self::Loading { since } => now >= since + patience,
            Self::LoadFailed { retry_at } => now < retry_at,
            Self::Withheld => true,
        }
    }

    /// Whether its jobs can be expected to run here without a change.
    pub fn is_hopeful(self) -> bool {
        matches!(self, Self::Available | Self::Loading { .. })
    }
}
