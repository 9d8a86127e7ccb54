//! An instance in which a script's top level runs. It has a job's limits, and no network, settings, store or folders.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, ensure};
use wasmtime::component::{Component, InstancePre, WasmList};
use wasmtime::{Store, component};

use super::snapshot::Snapshot;
use crate::config::EffectiveConfig;
use crate::job::{Failure, Kind, Policy};
use crate::sandbox::allotment::{Allotment, Payer};
use crate::sandbox::bindings::exports::jobcell::job::script::{Guest, GuestIndices, Modules};
use crate::sandbox::flatten::{CAPTURE_EXPORT, INITIALIZE_EXPORT, snapshot_module};
use crate::sandbox::instance::Instance;
use crate::sandbox::runtime::Runtime;
use crate::sandbox::script_folder::ScriptFolder;
use crate::sandbox::state::State;

const MAX_SNAPSHOT_BYTES: usize = 1 << 30;
const COPIES_TO_SAVE: u64 = 4;

pub struct TopLevel {
    runtime: Arc<Runtime>,
    instance: Instance,
    /// After the instance, so that it outlives its memory.
    allotment: Arc<dyn Allotment>,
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
        runtime: &Arc<Runtime>,
        engine: &Component,
        from: &Snapshot,
        payer: &Payer,
        folder: ScriptFolder,
    ) -> Result<Self> {
        let config = Arc::new(EffectiveConfig::with_no_grants("top-level")?);
        let instance = Instance::new(runtime, &runtime.resources(payer.handler, config, Some(folder)));
        let linked = from.linker(runtime)?.instantiate_pre(engine)?;
        Ok(Self { runtime: runtime.clone(), instance, allotment: (payer.allot)(), linked, exports: None })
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
    pub async fn save(mut self, name: &str) -> Result<Snapshot> {
        let policy = Policy { memory: self.instance.mapped(), ..Policy::default() };
        ensure!(policy.memory <= MAX_SNAPSHOT_BYTES as u64, "its top level leaves more than 1GiB in memory; load less");
        self.make_room_for_copies().await;
        let module = self.call(&policy, async |store, exports, _| {
            let capture = exports.get_typed_func::<(), (WasmList<u8>,)>(&mut *store, CAPTURE_EXPORT)?;
            store.set_hostcall_fuel(MAX_SNAPSHOT_BYTES);
            let (memory,) = capture.call_async(&mut *store, ()).await?;
            Ok(Ok(snapshot_module(memory.as_le_slice(&*store))))
        });
        let module = module.await?;
        self.make_room_for_copies().await;
        Snapshot::keep(&self.runtime, name, &self.runtime.linker.engine().precompile_module(&module)?)
    }

    /// The room lasts until the guest next pauses.
    async fn make_room_for_copies(&self) {
        let mapped = self.instance.mapped();
        let bytes = mapped + self.runtime.charge_for_host_memory(COPIES_TO_SAVE * mapped);
        self.allotment.wait_for(bytes.min(self.runtime.largest_share())).await;
    }

    async fn call<T>(
        &mut self,
        policy: &Policy,
        call: impl AsyncFnOnce(&mut Store<State>, component::Instance, Guest) -> wasmtime::Result<Result<T, String>>,
    ) -> Result<T> {
        let Self { runtime, instance, allotment, linked, exports } = self;
        let (ended, output) = instance
            .call_outside_a_job(policy, runtime, allotment, async |store| {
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
        Err(Stopped { failure: Failure { output, ..failure }, memory: instance.mapped() }.into())
    }
}
