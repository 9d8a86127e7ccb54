//! All that touches wasmtime. Nothing here knows of Redis.

mod account;
mod budget;
mod cached;
mod clock;
mod code;
mod compiler;
mod context;
mod diagnosis;
mod engine;
mod filesystem;
mod flatten;
mod guard;
mod http;
mod in_use;
mod instance;
mod journal;
mod key_value;
mod limiter;
mod local;
mod program;
mod script;
mod script_folder;
mod settings;
mod sockets;
mod state;
mod supervisor;
mod ticker;

use std::sync::Arc;

use anyhow::Result;
use wasmtime::component::Linker;

pub use budget::machine_memory;
pub use code::Code;
pub use compiler::{Input, compile_as_child};
pub use engine::has_fast_reset;
pub use local::LocalServices;
pub use program::Program;
pub use script::Owner;
pub use state::Attempt;
pub use supervisor::Turns;

use self::budget::Budget;
use self::engine::Layout;
use self::in_use::InUse;
use self::state::State;
use self::ticker::Ticker;
use crate::archive::Archive;
use crate::cache::Cache;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "package jobcell:host; world guest {
            include jobcell:job/capable-handler@0.1.0;
            import jobcell:job/traps@0.1.0;
            export jobcell:job/script@0.1.0;
        }",
        imports: { "wasi:config": trappable, default: async | trappable },
        with: { "wasi:keyvalue/store.bucket": super::key_value::Bucket },
        ownership: Borrowing { duplicate_if_necessary: false },
        exports: { default: async },
    });
}

/// Gives the addresses that no guest may connect to.
pub type Endpoints = Arc<dyn Fn() -> Vec<std::net::SocketAddr> + Send + Sync>;

/// How many instances may wait to be reused, over all handlers.
const IDLE_INSTANCES: usize = 32;

pub struct Sandbox {
    layout: Layout,
    linker: Linker<State>,
    cache: Cache,
    /// Compiled code suits only a sandbox with the same value.
    compatibility: u64,
    archives: InUse<Archive>,
    interpreters: InUse<script::Interpreter>,
    budget: Arc<Budget>,
    ticker: Arc<Ticker>,
    idle: program::IdleInstances,
    forbidden: Endpoints,
}

impl Sandbox {
    /// Makes room for `concurrency` jobs at once, which together may use `memory_budget` bytes.
    pub fn new(concurrency: usize, memory_budget: u64, forbidden: Endpoints) -> Result<Arc<Self>> {
        let slots = concurrency + IDLE_INSTANCES;
        let resident = engine::resident_per_slot(slots, memory_budget);
        let (engine, layout) = engine::for_running(slots, resident)?;
        Ok(Arc::new(Self {
            layout,
            linker: state::linker(&engine)?,
            cache: Cache::open()?,
            compatibility: engine::compatibility(&engine),
            archives: InUse::default(),
            interpreters: InUse::default(),
            budget: Arc::new(Budget::new(memory_budget - (slots * resident) as u64)),
            ticker: Ticker::start(&engine)?,
            idle: program::IdleInstances::default(),
            forbidden,
        }))
    }

    /// A sandbox for checking a component, or for running one job.
    pub fn single() -> Result<Arc<Self>> {
        Self::new(1, machine_memory(), Arc::new(Vec::new))
    }

    /// The largest memory limit that the budget has room for.
    pub fn largest_job(&self) -> u64 {
        self.budget.total
    }

    /// How many bytes of snapshots may be loaded at once. Those cannot leave the cache, which needs room for others.
    pub fn room_for_snapshots(&self) -> u64 {
        self.cache.limit() / 2
    }

    /// Whether instances come from the pool, which is several times faster than mapping each anew.
    pub fn is_pooled(&self) -> bool {
        self.layout == Layout::Pooled
    }
}
