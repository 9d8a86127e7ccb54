//! One instance of a component, and one call into it.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use wasmtime::{PoolConcurrencyLimitError, Store};

use super::allotment::Allotment;
use super::bindings::exports::jobcell::job::run;
use super::code::Code;
use super::diagnosis::{StoreTrouble, diagnose};
use super::limiter::Limiter;
use super::meter::{Meter, SLICE_TICKS};
use super::resources::HandlerResources;
use super::runtime::Runtime;
use super::state::{Attempt, MAX_RESOURCES, State};
use super::supervisor::Supervisor;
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
    pub fn new(runtime: &Runtime, resources: &Arc<HandlerResources>) -> Self {
        let meter = Arc::new(Meter::new(runtime.ticker.clone()));
        let limiter = Limiter { limit: 0, largest_share: runtime.largest_share(), meter };
        let mut store = Store::new(runtime.linker.engine(), State::new(limiter, resources));
        store.limiter_async(|state| &mut state.limiter);
        store.epoch_deadline_callback(|store| Ok(store.data().limiter.meter.on_epoch()));
        store.set_hostcall_fuel(HOST_CALL_BYTES);
        store.set_max_component_handles(4 * MAX_RESOURCES);
        Self { store, exports: None }
    }

    /// Whether a job under `policy` could run here with at least half of its memory to itself.
    pub fn is_fit_for(&self, policy: &Policy) -> bool {
        self.exports.is_some() && self.mapped() <= policy.memory / 2
    }

    pub async fn run(
        &mut self,
        runtime: &Runtime,
        code: &Code,
        attempt: Attempt,
        allotment: Arc<dyn Allotment>,
        measures_first_slice: bool,
    ) -> Outcome {
        let (state, entry) = (self.store.data_mut(), attempt.entry.clone());
        let (shared, meter) = (state.shared.clone(), state.limiter.meter.clone());
        let (policy, handler) = (shared.config().policy(&entry.class), shared.resources.handler);
        meter.assign(Some(allotment.clone()));
        (state.limiter.limit, state.attempt) = (policy.memory, Some(attempt));
        shared.output.begin(Some(entry.clone()));
        let mut usage = Usage::default();
        let ended = {
            let guest = pin!(AssertUnwindSafe(self.call(code, &entry, policy)).catch_unwind());
            let (meter, allotment, cores) = (&*meter, &*allotment, &runtime.cores);
            let supervisor = Supervisor { meter, allotment, cores, handler, policy, measures_first_slice };
            supervisor.run(guest, &mut usage, || shared.quotas.is_breached()).await
        };
        let state = self.store.data_mut();
        (usage.peak_memory, state.attempt) = (meter.mapped.load(Relaxed), None);
        meter.assign(None);
        let (output, follow_ups) = (shared.output.end(), std::mem::take(&mut state.follow_ups));
        let mut verdict = match ended {
            _ if let Some(quota) = shared.quotas.close() => Verdict::failed(Kind::Quota, &quota),
            Ok(Ok(Ok(returned))) => verdict_of(returned, follow_ups),
            Ok(Ok(Err(error))) if error.is::<PoolConcurrencyLimitError>() || error.is::<StoreTrouble>() => {
                Verdict::Displaced(Box::new(Failure::new(Kind::Error, &error.root_cause().to_string())))
            }
            Ok(Ok(Err(error))) => Verdict::Failed(Box::new(diagnose(&error, &output))),
            Ok(Err(_panic)) => Verdict::failed(Kind::Trap, "a call that this job made panicked in the host"),
            Err(limit) => Verdict::failed(Kind::Timeout, &limit),
        };
        if let Verdict::Failed(failure) | Verdict::Displaced(failure) = &mut verdict {
            failure.output = output;
            if code.script_folder.is_some() {
                // The interpreter's own frames would say nothing of the script.
                failure.backtrace.clear();
            }
            for text in [&mut failure.message, &mut failure.output] {
                *text = shared.config().mask.apply(text).into_owned();
            }
        }
        Outcome { verdict, usage }
    }

    pub fn mapped(&self) -> u64 {
        self.store.data().limiter.meter.mapped.load(Relaxed)
    }

    pub fn resident(&self) -> u64 {
        self.store.data().limiter.meter.resident()
    }

    /// Runs guest code under a job's limits, with no job to serve. Also returns the end of its output.
    pub async fn call_outside_a_job<T>(
        &mut self,
        policy: &Policy,
        runtime: &Runtime,
        allotment: &Arc<dyn Allotment>,
        call: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> (Result<T, Failure>, String) {
        let state = self.store.data_mut();
        let (shared, meter) = (state.shared.clone(), state.limiter.meter.clone());
        state.limiter.limit = policy.memory;
        shared.output.begin(None);
        self.store.set_epoch_deadline(SLICE_TICKS);
        meter.assign(Some(allotment.clone()));
        let (meter, allotment, cores, handler) = (&*meter, &**allotment, &runtime.cores, shared.resources.handler);
        let supervisor = Supervisor { meter, allotment, cores, handler, policy, measures_first_slice: true };
        let ended = supervisor.run(pin!(call(&mut self.store)), &mut Usage::default(), || false).await;
        let output = shared.output.end();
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
