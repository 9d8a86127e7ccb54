//! The rules that one class of jobs runs under.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[serde(alias = "retry")]
    Release,
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backoff {
    Fixed(Duration),
    /// Doubles with each attempt.
    Exponential {
        first: Duration,
        max: Duration,
    },
}

impl Backoff {
    /// The wait after attempt number `attempt`. `chance`, from 0 to 1, takes up to half off an
    /// exponential wait, so that jobs that failed together do not return together.
    pub fn after(self, attempt: u32, chance: f64) -> Duration {
        match self {
            Self::Fixed(delay) => delay,
            Self::Exponential { first, max } => {
                let doubled = first.saturating_mul(2u32.saturating_pow(attempt.saturating_sub(1)));
                doubled.min(max).mul_f64(1.0 - chance / 2.0)
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub timeout: Duration,
    pub cpu: Option<Duration>,
    pub memory: u64,
    pub max_attempts: u32,
    pub backoff: Backoff,
    pub keep_results: Option<Duration>,
    pub on: BTreeMap<Kind, Action>,
    pub on_failure: Option<String>,
    /// The operator's ceilings on what a job, or its producer, asks for as it goes.
    pub max_snoozes: u32,
    pub max_delay: Duration,
    pub max_keep_results: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        const DAY: Duration = Duration::from_hours(24);
        Self {
            timeout: Duration::from_secs(60),
            cpu: None,
            memory: 128 << 20,
            max_attempts: 3,
            backoff: Backoff::Fixed(Duration::from_secs(5)),
            keep_results: None,
            on: BTreeMap::new(),
            on_failure: None,
            max_snoozes: 10_000,
            max_delay: 366 * DAY,
            max_keep_results: 30 * DAY,
        }
    }
}

impl Policy {
    pub fn action(&self, kind: Kind) -> Action {
        self.on.get(&kind).copied().unwrap_or(match kind {
            Kind::Error | Kind::Trap | Kind::Timeout => Action::Release,
            _ => Action::Discard,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exponential_backoff_doubles_up_to_its_cap() {
        let backoff = Backoff::Exponential { first: Duration::from_secs(2), max: Duration::from_secs(10) };
        assert_eq!([1, 2, 3, 4, 900].map(|attempt| backoff.after(attempt, 0.0).as_secs()), [2, 4, 8, 10, 10]);
        assert_eq!(backoff.after(3, 1.0).as_secs(), 4);
    }
}
