//! All that touches wasmtime. Nothing here knows of Redis.

mod budget;
mod cache;
mod code;
mod compiler;
mod diagnosis;
mod engine;
mod http;
mod instance;
mod journal;
mod limiter;
mod program;
mod state;
mod supervisor;
mod ticker;

use std::sync::Arc;

use anyhow::Result;
use wasmtime::component::Linker;

pub use budget::machine_memory;
pub use code::{Code, read_component};
pub use compiler::compile_as_child;
pub use engine::has_fast_reset;
pub use program::Program;
pub use supervisor::Turns;

use self::budget::Budget;
use self::cache::Cache;
use self::engine::Layout;
use self::state::State;
use self::ticker::Ticker;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "jobcell:job/handler",
        ownership: Borrowing { duplicate_if_necessary: false },
        exports: { default: async },
    });
}

/// How many instances may wait to be reused, over all handlers.
const IDLE_INSTANCES: usize = 32;

pub struct Sandbox {
    layout: Layout,
    linker: Linker<State>,
    cache: Cache,
    budget: Arc<Budget>,
    ticker: Arc<Ticker>,
    idle: program::IdleInstances,
}

impl Sandbox {
    /// Makes room for `concurrency` jobs at once, which together may use `memory_budget` bytes.
    pub fn new(concurrency: usize, memory_budget: u64) -> Result<Arc<Self>> {
        let slots = concurrency + IDLE_INSTANCES;
        let resident = engine::resident_per_slot(slots, memory_budget);
        let (engine, layout) = engine::for_running(slots, resident)?;
        Ok(Arc::new(Self {
            layout,
            linker: state::linker(&engine)?,
            cache: Cache::open(&engine)?,
            budget: Arc::new(Budget::new(memory_budget - (slots * resident) as u64)),
            ticker: Ticker::start(&engine)?,
            idle: program::IdleInstances::default(),
        }))
    }

    /// A sandbox for checking a component, or for running one job.
    pub fn single() -> Result<Arc<Self>> {
        Self::new(1, machine_memory())
    }

    /// The largest memory limit that the budget has room for.
    pub fn largest_job(&self) -> u64 {
        self.budget.total
    }

    /// Whether instances come from the pool, which is several times faster than mapping each anew.
    pub fn is_pooled(&self) -> bool {
        self.layout == Layout::Pooled
    }
}
