//! An instance in which a script's top level runs. It has a job's limits, and no network, settings, store or folders.

use std::fmt;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use tokio::sync::Semaphore;
use wasmtime::component::{Component, InstancePre, WasmList};
use wasmtime::{Store, component};

use super::snapshot::Snapshot;
use crate::config::Terms;
use crate::job::{Failure, Kind, Policy};
use crate::sandbox::bindings::exports::jobcell::job::script::{Guest, GuestIndices, Modules};
use crate::sandbox::flatten::{CAPTURE_EXPORT, INITIALIZE_EXPORT, snapshot_module};
use crate::sandbox::guard::Guard;
use crate::sandbox::instance::Instance;
use crate::sandbox::script_folder::ScriptFolder;
use crate::sandbox::state::{Powers, State};
use crate::sandbox::{Sandbox, Turns};

const MAX_SNAPSHOT_BYTES: usize = 1 << 30;

/// Saving takes a few copies of the memory, which are outside the budget.
static COPIES: Semaphore = Semaphore::const_new(2);
/// All top levels together get the share of the cores that one handler's jobs do.
static TURNS: LazyLock<Turns> =
    LazyLock::new(|| Turns::new(std::thread::available_parallelism().map_or(1, usize::from), || {}));

pub struct TopLevel {
    instance: Instance,
    linked: InstancePre<State>,
    exports: Option<component::Instance>,
}

/// The guest failed, or passed a limit.
#[derive(Debug)]
pub struct Stopped {
    pub failure: Failure,
    pub memory: u64,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n{}", self.failure.message, self.failure.output)
    }
}

impl std::error::Error for Stopped {}

impl TopLevel {
    pub fn new(
        sandbox: &Sandbox,
        engine: &Component,
        from: &Snapshot,
        handler: &str,
        folder: ScriptFolder,
    ) -> Result<Self> {
        let guard = Guard { terms: Arc::new(Terms::with_no_grants(handler)?), forbidden: sandbox.forbidden.clone() };
        let instance = Instance::new(sandbox, &Arc::new(Powers::new(guard, Some(folder))));
        Ok(Self { instance, linked: from.linker(sandbox)?.instantiate_pre(engine)?, exports: None })
    }

    pub async fn start(&mut self, policy: &Policy) -> Result<()> {
        self.call(policy, async |store, exports, script| {
            exports.get_typed_func::<(), ()>(&mut *store, INITIALIZE_EXPORT)?.call_async(&mut *store, ()).await?;
            script.call_start(store).await.map(Ok)
        })
        .await
    }

    pub async fn leading_imports(&mut self, entry: &str, policy: &Policy) -> Result<Modules> {
        self.call(policy, async |store, _, script| script.call_leading_imports(store, entry).await.map(Ok)).await
    }

    pub async fn preload(&mut self, modules: &[String], policy: &Policy) -> Result<bool> {
        let modules = Vec::from_iter(modules.iter().map(String::as_str));
        self.call(policy, async |store, _, script| script.call_preload(store, &modules).await.map(Ok)).await
    }

    pub async fn load(&mut self, entry: &str, policy: &Policy) -> Result<()> {
        self.call(policy, async |store, _, script| script.call_load(store, entry).await).await
    }

    /// Keeps the memory in the cache.
    pub async fn save(mut self, sandbox: &Sandbox, name: &str) -> Result<Snapshot> {
        let _copying = COPIES.acquire().await?;
        let policy = Policy { memory: self.instance.memory(), ..Policy::default() };
        ensure!(policy.memory <= MAX_SNAPSHOT_BYTES as u64, "its top level leaves more than 1GiB in memory; load less");
        let module = self.call(&policy, async |store, exports, _| {
            let capture = exports.get_typed_func::<(), (WasmList<u8>,)>(&mut *store, CAPTURE_EXPORT)?;
            store.set_hostcall_fuel(MAX_SNAPSHOT_BYTES);
            let (memory,) = capture.call_async(&mut *store, ()).await?;
            Ok(Ok(snapshot_module(memory.as_le_slice(&*store))))
        });
        let compiled = sandbox.linker.engine().precompile_module(&module.await?)?;
        Snapshot::keep(sandbox, name, &compiled)
    }

    async fn call<T>(
        &mut self,
        policy: &Policy,
        call: impl AsyncFnOnce(&mut Store<State>, component::Instance, Guest) -> wasmtime::Result<Result<T, String>>,
    ) -> Result<T> {
        let Self { instance, linked, exports } = self;
        let (ended, output) = instance
            .call_outside_a_job(policy, &TURNS, async |store| {
                let exports = match *exports {
                    Some(exports) => exports,
                    None => *exports.insert(linked.instantiate_async(&mut *store).await?),
                };
                let script = GuestIndices::new(linked)?.load(&mut *store, &exports)?;
                call(store, exports, script).await
            })
            .await;
        let failure = match ended {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(traceback)) => Failure::new(Kind::Error, &traceback),
            Err(failure) => failure,
        };
        Err(Stopped { failure: Failure { output, ..failure }, memory: instance.memory() }.into())
    }
}
