//! One version of a handler, ready to run jobs, and the instances that it reuses.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::guard::Guard;
use super::instance::Instance;
use super::state::{Attempt, Powers};
use super::{Code, IDLE_INSTANCES, Sandbox, Turns};
use crate::config::{Isolation, Terms};
use crate::job::{Kind, Outcome, Policy, Verdict};

pub struct Program {
    /// Two handlers may share code, but never an instance.
    id: u64,
    sandbox: Arc<Sandbox>,
    code: Code,
    powers: Arc<Powers>,
}

/// By program, the longest idle first.
#[derive(Default)]
pub struct IdleInstances(Mutex<Vec<(u64, Instance)>>);

impl IdleInstances {
    fn take(&self, program: u64, policy: &Policy) -> Option<Instance> {
        let mut idle = self.0.lock();
        let index = idle.iter().rposition(|(id, instance)| *id == program && instance.is_fit_for(policy))?;
        Some(idle.remove(index).1)
    }

    fn keep(&self, program: u64, instance: Instance) {
        let mut idle = self.0.lock();
        idle.push((program, instance));
        if idle.len() > IDLE_INSTANCES {
            idle.remove(0);
        }
    }
}

impl Program {
    pub fn new(sandbox: &Arc<Sandbox>, code: Code, terms: Arc<Terms>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let powers =
            Arc::new(Powers::new(Guard { terms, forbidden: sandbox.forbidden.clone() }, code.script_folder.clone()));
        Self { id: NEXT_ID.fetch_add(1, Relaxed), sandbox: sandbox.clone(), code, powers }
    }

    pub fn snapshot_bytes(&self) -> u64 {
        self.code.snapshot_bytes
    }

    pub async fn run(&self, attempt: Attempt, turns: &Turns) -> Outcome {
        let terms = &self.powers.guard.terms;
        let policy = terms.policy(&attempt.entry.class);
        let Sandbox { budget, idle, .. } = &*self.sandbox;
        budget.expect_job(policy.memory);
        if budget.is_short() {
            idle.0.lock().clear();
        }
        let reuses = terms.isolation == Isolation::Handler;
        let used = reuses.then(|| idle.take(self.id, policy)).flatten();
        let was_used = used.is_some();
        let mut instance = used.unwrap_or_else(|| Instance::new(&self.sandbox, &self.powers));
        let mut outcome = instance.run(&self.code, attempt, policy, turns).await;
        if reuses && instance.is_fit_for(policy) && !budget.is_short() {
            idle.keep(self.id, instance);
        } else if was_used && matches!(&outcome.verdict, Verdict::Failed(failure) if failure.kind == Kind::Memory) {
            // Earlier jobs may have left it short, so only a fresh instance can condemn a job.
            idle.0.lock().retain(|(id, _)| *id != self.id);
            outcome.verdict = Verdict::Interrupted;
        }
        outcome
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.sandbox.idle.0.lock().retain(|(id, _)| *id != self.id);
    }
}
