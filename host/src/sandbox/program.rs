//! One version of a handler, ready to run jobs, and the instances that it reuses.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::allotment::Allotment;
use super::code::Code;
use super::instance::Instance;
use super::resources::HandlerResources;
use super::runtime::Runtime;
use super::state::Attempt;
use crate::config::{EffectiveConfig, Isolation};
use crate::job::{Kind, Outcome, Policy, Verdict};
use crate::share::HandlerId;

/// How many instances may wait to be reused, over all handlers.
pub const IDLE_INSTANCES: usize = 32;
/// After this many jobs in a row have ended in their first slice, the memory that the next one touches is not measured.
const JOBS_TO_MEASURE: u32 = 32;

pub struct Program {
    /// Two handlers may share code, but never an instance.
    id: u64,
    runtime: Arc<Runtime>,
    idle: Arc<IdleInstances>,
    code: Code,
    resources: Arc<HandlerResources>,
    jobs_to_measure: AtomicU32,
}

#[derive(Default)]
pub struct IdleInstances {
    /// By program, the longest idle first.
    instances: Mutex<Vec<(u64, Instance)>>,
    resident: AtomicU64,
}

impl IdleInstances {
    fn change<T>(&self, change: impl FnOnce(&mut Vec<(u64, Instance)>) -> T) -> T {
        let mut instances = self.instances.lock();
        let changed = change(&mut instances);
        self.resident.store(instances.iter().map(|(_, instance)| instance.resident()).sum(), Relaxed);
        changed
    }

    fn take(&self, program: u64, policy: &Policy) -> Option<Instance> {
        self.change(|idle| {
            let index = idle.iter().rposition(|(id, instance)| *id == program && instance.is_fit_for(policy))?;
            Some(idle.remove(index).1)
        })
    }

    fn keep(&self, program: u64, instance: Instance) {
        self.change(|idle| {
            idle.push((program, instance));
            (idle.len() > IDLE_INSTANCES).then(|| idle.remove(0))
        });
    }

    fn forget(&self, program: u64) {
        self.change(|idle| idle.retain(|(id, _)| *id != program));
    }

    pub fn fit_in(&self, bytes: u64) {
        while self.resident.load(Relaxed) > bytes {
            self.change(|idle| (!idle.is_empty()).then(|| idle.remove(0)));
        }
    }
}

impl Program {
    pub(super) fn new(
        runtime: &Arc<Runtime>,
        idle: &Arc<IdleInstances>,
        handler: HandlerId,
        code: Code,
        config: Arc<EffectiveConfig>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            runtime: runtime.clone(),
            idle: idle.clone(),
            resources: runtime.resources(handler, config, code.script_folder.clone()),
            code,
            jobs_to_measure: JOBS_TO_MEASURE.into(),
        }
    }

    pub fn snapshot_bytes(&self) -> u64 {
        self.code.snapshot_bytes
    }

    pub async fn run(&self, attempt: Attempt, allotment: Arc<dyn Allotment>) -> Outcome {
        let config = &self.resources.guard.config;
        let (policy, reuses) = (config.policy(&attempt.entry.class), config.isolation == Isolation::Handler);
        // A job that was stopped may have run out of memory in a used instance, and only a fresh one can condemn it.
        let used =
            (reuses && attempt.entry.metadata.interruptions == 0).then(|| self.idle.take(self.id, policy)).flatten();
        let (was_used, to_measure) = (used.is_some(), self.jobs_to_measure.load(Relaxed));
        let mut instance = used.unwrap_or_else(|| Instance::new(&self.runtime, &self.resources));
        let mut outcome = instance.run(&self.runtime, &self.code, attempt, allotment, to_measure > 0).await;
        if outcome.usage.has_paused || to_measure > 0 {
            self.jobs_to_measure
                .store(if outcome.usage.has_paused { JOBS_TO_MEASURE } else { to_measure - 1 }, Relaxed);
        }
        outcome.verdict = match outcome.verdict {
            Verdict::Failed(failure) if was_used && failure.kind == Kind::Memory => {
                self.idle.forget(self.id);
                Verdict::Displaced(failure)
            }
            verdict => verdict,
        };
        if reuses && instance.is_fit_for(policy) {
            self.idle.keep(self.id, instance);
        }
        outcome
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.idle.forget(self.id);
    }
}
