//! Whose top level is run, and under what limits.

use std::time::Duration;

use crate::job::Policy;
use crate::sandbox::allotment::Payer;

/// Importing large packages takes longer than many a job may.
const LEAST_TIME_FOR_IMPORTS: Duration = Duration::from_mins(1);
/// A deploy waits for the top level.
const MOST_TIME: Duration = Duration::from_mins(5);

#[derive(Clone, serde::Serialize)]
pub struct Owner {
    handler: String,
    timeout: Duration,
    cpu: Option<Duration>,
    memory: u64,
    #[serde(skip)]
    pub payer: Payer,
}

impl Owner {
    /// Takes the widest of each limit among the handler's classes.
    pub fn new<'a>(handler: &str, policies: impl IntoIterator<Item = &'a Policy>) -> Self {
        let none = Self {
            handler: handler.to_owned(),
            timeout: Duration::ZERO,
            cpu: Some(Duration::ZERO),
            memory: 0,
            payer: Payer::default(),
        };
        policies.into_iter().fold(none, |widest, policy| Self {
            timeout: widest.timeout.max(policy.timeout).min(MOST_TIME),
            cpu: widest.cpu.zip(policy.cpu).map(|(widest, cpu)| widest.max(cpu)),
            memory: widest.memory.max(policy.memory),
            ..widest
        })
    }

    pub(super) fn policy(&self) -> Policy {
        Policy { timeout: self.timeout, cpu: self.cpu, memory: self.memory, ..Policy::default() }
    }

    pub(super) fn policy_for_imports(&self) -> Policy {
        Policy { timeout: self.timeout.max(LEAST_TIME_FOR_IMPORTS), cpu: None, ..self.policy() }
    }
}
