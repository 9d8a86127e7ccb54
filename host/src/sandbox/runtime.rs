//! What every instance and every load shares.

use std::sync::Arc;

use anyhow::Result;
use wasmtime::component::Linker;

use super::engine::{self, Layout};
use super::guard::{Endpoints, Guard};
use super::in_use::InUse;
use super::linker::linker;
use super::machine::machine_memory;
use super::resources::HandlerResources;
use super::script_folder::ScriptFolder;
use super::state::State;
use super::ticker::Ticker;
use crate::archive::Archive;
use crate::cache::Cache;
use crate::config::EffectiveConfig;
use crate::share::{HandlerId, Pool, Turns};

/// Few, so that no handler's jobs can queue much in Redis ahead of another's.
const STORE_CALLS_AT_ONCE: usize = 32;
/// Of compiles and top levels, which have a process or a thread each. Many, so that slow ones hold up no others.
const LOADS_AT_ONCE: usize = 30;
const WORKERS_OWN_BYTES: u64 = 64 << 20;

pub struct Runtime {
    pub layout: Layout,
    pub linker: Linker<State>,
    pub cache: Cache,
    /// Compiled code suits only a sandbox with the same value.
    pub compatibility: u64,
    pub archives: InUse<Archive>,
    pub ticker: Arc<Ticker>,
    pub cores: Turns,
    pub loads: Turns,
    /// The budget, less what the instance pool keeps resident.
    pub memory_for_jobs: u64,
    machine_memory: u64,
    memory_outside_tasks: u64,
    store_calls: Arc<Turns>,
    forbidden: Endpoints,
}

impl Runtime {
    pub fn new(instances: usize, memory_budget: u64, forbidden: Endpoints) -> Result<Self> {
        // A top level hands over to the next stage's instance before its own is dropped.
        let slots = instances + 2 * LOADS_AT_ONCE;
        let resident = engine::resident_per_slot(slots, memory_budget);
        let (engine, layout) = engine::for_running(slots, resident)?;
        Ok(Self {
            layout,
            linker: linker(&engine)?,
            cache: Cache::open()?,
            compatibility: engine::compatibility(&engine),
            archives: InUse::default(),
            ticker: Ticker::start(&engine)?,
            cores: Turns::new(std::thread::available_parallelism()?.get()),
            loads: Turns::new(LOADS_AT_ONCE),
            memory_for_jobs: memory_budget - (slots * resident) as u64,
            machine_memory: machine_memory(),
            memory_outside_tasks: WORKERS_OWN_BYTES + (slots * resident) as u64,
            store_calls: Arc::new(Turns::new(STORE_CALLS_AT_ONCE)),
            forbidden,
        })
    }

    /// The most memory that one task can be given.
    pub fn largest_share(&self) -> u64 {
        self.memory_for_jobs - Pool::reserve_of(self.memory_for_jobs)
    }

    /// Memory that the host itself uses for a task may also come from outside the budget. Charging the budget's part of the
    /// machine keeps the sum within the machine, however the rest is split between such tasks and jobs.
    pub fn charge_for_host_memory(&self, bytes: u64) -> u64 {
        let part = self.memory_for_jobs as f64 / self.memory_for_tasks() as f64;
        ((bytes as f64 * part.min(1.0)) as u64).min(self.largest_share())
    }

    /// The most that the host may use for one task.
    pub fn largest_host_task(&self) -> u64 {
        self.memory_for_tasks() - Pool::reserve_of(self.memory_for_tasks())
    }

    fn memory_for_tasks(&self) -> u64 {
        self.machine_memory.saturating_sub(self.memory_outside_tasks).max(self.machine_memory / 2)
    }

    pub fn resources(
        &self,
        handler: HandlerId,
        config: Arc<EffectiveConfig>,
        folder: Option<ScriptFolder>,
    ) -> Arc<HandlerResources> {
        let guard = Guard { config, forbidden: self.forbidden.clone() };
        Arc::new(HandlerResources::new(handler, guard, folder, self.store_calls.clone()))
    }
}
