//! Rewrites an engine so that its code is compiled once, and each script supplies only a memory.
//!
//! An engine arrives as a component of many core modules, a dozen for Python, and linking those would be most of the
//! cost of a job. It leaves as one module, with only the functions that can be reached, which imports its memory.
//!
//! | file | does |
//! | --- | --- |
//! | `module` | reads one core module |
//! | `graph` | links the modules, as instantiating the component would |
//! | `merge` | writes them out as one |
//! | `wrap` | puts the component back around it |
//!
//! Engines come from Redis, so this runs only in the compiler's process.

mod graph;
mod memory;
mod merge;
mod module;
mod wrap;

use anyhow::Result;

pub use self::memory::{CAPTURE_EXPORT, INITIALIZE_EXPORT, SNAPSHOT_IMPORT, snapshot_module};

use self::graph::Graph;

/// The engine with no memory of its own.
pub fn code(engine: &[u8]) -> Result<Vec<u8>> {
    let graph = Graph::of(engine)?;
    wrap::wrap(&graph, &merge::merge(&graph)?)
}

/// The memory that the engine starts with.
pub fn first_snapshot(engine: &[u8]) -> Result<Vec<u8>> {
    Ok(snapshot_module(&Graph::of(engine)?.memory))
}
