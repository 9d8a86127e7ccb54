//! One instance of a component, and one call into it.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use wasmtime::{PoolConcurrencyLimitError, Store};

use super::bindings::exports::jobcell::job::run;
use super::budget::Charge;
use super::diagnosis::{WorkerTrouble, diagnose};
use super::limiter::Limiter;
use super::state::{Attempt, MAX_RESOURCES, Powers, State};
use super::supervisor::{Meter, SLICE_TICKS, supervise};
use super::{Code, Sandbox, Turns};
use crate::job::{Entry, Failure, FollowUps, Kind, Outcome, Policy, Usage, Verdict};

const MAX_RESULT_BYTES: usize = 1 << 20;
/// What a guest may pass to the host in one call.
const HOST_CALL_BYTES: usize = 4 << 20;

type Returned = Result<Option<String>, run::Failure>;

pub struct Instance {
    store: Store<State>,
    /// `None` until the first job, and again once a trap has left the instance in an unknown state.
    exports: Option<run::Guest>,
}

impl Instance {
    pub fn new(sandbox: &Sandbox, powers: &Arc<Powers>) -> Self {
        let meter = Arc::new(Meter::new(sandbox.ticker.clone()));
        let limiter = Limiter { limit: 0, used: 0, charge: Charge::new(sandbox.budget.clone()), meter };
        let mut store = Store::new(sandbox.linker.engine(), State::new(limiter, powers));
        store.limiter_async(|state| &mut state.limiter);
        store.epoch_deadline_callback(|store| Ok(store.data().limiter.meter.on_epoch()));
        store.set_hostcall_fuel(HOST_CALL_BYTES);
        store.set_max_component_handles(4 * MAX_RESOURCES);
        Self { store, exports: None }
    }

    /// Whether a job under `policy` could run here with at least half of its memory to itself.
    pub fn is_fit_for(&self, policy: &Policy) -> bool {
        let limiter = &self.store.data().limiter;
        self.exports.is_some() && limiter.used <= policy.memory / 2 && !limiter.charge.uses_reserve()
    }

    pub async fn run(&mut self, code: &Code, attempt: Attempt, policy: &Policy, turns: &Turns) -> Outcome {
        let (state, entry) = (self.store.data_mut(), attempt.entry.clone());
        let (shared, meter) = (state.shared.clone(), state.limiter.meter.clone());
        (state.limiter.limit, state.attempt) = (policy.memory, Some(attempt));
        shared.journal.begin(Some(entry.clone()));
        let mut usage = Usage::default();
        let ended = {
            let guest = pin!(AssertUnwindSafe(self.call(code, &entry, policy)).catch_unwind());
            supervise(guest, &meter, turns, policy, &mut usage, || shared.account.is_breached()).await
        };
        let state = self.store.data_mut();
        (usage.peak_memory, state.attempt) = (state.limiter.used, None);
        let (output, follow_ups) = (shared.journal.end(), std::mem::take(&mut state.follow_ups));
        let mut verdict = match ended {
            _ if let Some(quota) = shared.account.close() => Verdict::failed(Kind::Quota, &quota),
            Ok(Ok(Ok(returned))) => verdict_of(returned, follow_ups),
            Ok(Ok(Err(error))) if error.is::<PoolConcurrencyLimitError>() || error.is::<WorkerTrouble>() => {
                Verdict::Interrupted
            }
            Ok(Ok(Err(error))) => Verdict::Failed(Box::new(diagnose(&error, &output))),
            Ok(Err(_panic)) => Verdict::failed(Kind::Trap, "a call that this job made panicked in the host"),
            Err(limit) => Verdict::failed(Kind::Timeout, &limit),
        };
        if let Verdict::Failed(failure) = &mut verdict {
            failure.output = output;
            if code.script_folder.is_some() {
                // The interpreter's own frames would say nothing of the script.
                failure.backtrace.clear();
            }
            for text in [&mut failure.message, &mut failure.output] {
                *text = shared.terms().mask.apply(text).into_owned();
            }
        }
        Outcome { verdict, usage }
    }

    pub fn memory(&self) -> u64 {
        self.store.data().limiter.used
    }

    /// Runs guest code under a job's limits, with no job to serve. Also returns the end of its output.
    pub async fn call_outside_a_job<T>(
        &mut self,
        policy: &Policy,
        turns: &Turns,
        call: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> (Result<T, Failure>, String) {
        let state = self.store.data_mut();
        let (shared, meter) = (state.shared.clone(), state.limiter.meter.clone());
        state.limiter.limit = policy.memory;
        shared.journal.begin(None);
        self.store.set_epoch_deadline(SLICE_TICKS);
        let ended =
            supervise(pin!(call(&mut self.store)), &meter, turns, policy, &mut Usage::default(), || false).await;
        let output = shared.journal.end();
        let ended = ended.map_err(|limit| Failure::new(Kind::Timeout, &limit));
        (ended.and_then(|ended| ended.map_err(|error| diagnose(&error, &output))), output)
    }

    async fn call(&mut self, code: &Code, entry: &Entry, policy: &Policy) -> wasmtime::Result<Returned> {
        // Set before instantiation, since a start function can loop too.
        self.store.set_epoch_deadline(SLICE_TICKS);
        let exports = match self.exports.take() {
            Some(exports) => exports,
            // Boxed, since this future is large, and every future around it is copied for each job.
            None => {
                let instance = Box::pin(code.linked.instantiate_async(&mut self.store)).await?;
                code.exports.load(&mut self.store, &instance)?
            }
        };
        let job = run::Job {
            uid: &entry.uid,
            job_class: &entry.class,
            params: entry.params(),
            attempt: entry.attempts.saturating_add(1),
            max_attempts: policy.max_attempts,
        };
        let returned = exports.call_handle(&mut self.store, job).await?;
        self.exports = Some(exports);
        Ok(returned)
    }
}

fn verdict_of(returned: Returned, follow_ups: FollowUps) -> Verdict {
    match returned {
        Ok(Some(result)) if result.len() > MAX_RESULT_BYTES => {
            Verdict::failed(Kind::Quota, &format!("returned a result of {} bytes; the limit is 1MiB", result.len()))
        }
        Ok(result) => match result.map(serde_json::value::RawValue::from_string).transpose() {
            Ok(result) => Verdict::Done { result, follow_ups },
            Err(error) => Verdict::failed(Kind::Discarded, &format!("returned a result that is not JSON: {error}")),
        },
        Err(run::Failure::Retry(retry)) => Verdict::Failed(Box::new(Failure {
            retry_after: retry.after_ms.map(Duration::from_millis),
            ..Failure::new(Kind::Error, &retry.message)
        })),
        Err(run::Failure::Discard(message)) => Verdict::failed(Kind::Discarded, &message),
        Err(run::Failure::Snooze(millis)) => Verdict::Snoozed(Duration::from_millis(millis)),
    }
}
