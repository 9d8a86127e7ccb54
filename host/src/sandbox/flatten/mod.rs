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
mod merge;
mod module;
mod wrap;

use anyhow::Result;
use wasm_encoder::{ConstExpr, DataSection, ExportKind, ExportSection, MemorySection, MemoryType, Module};

use self::graph::Graph;

/// The component's import of a module from [`snapshot_module`].
pub const SNAPSHOT_IMPORT: &str = "snapshot";
/// An export that runs the modules' start functions. Only the first snapshot needs it.
pub const INITIALIZE_EXPORT: &str = "initialize";
/// An export that has the C library forget its handles, and gives all of memory.
pub const CAPTURE_EXPORT: &str = "capture";

const PAGE_BYTES: usize = 64 << 10;

/// The engine with no memory of its own.
pub fn code(engine: &[u8]) -> Result<Vec<u8>> {
    let graph = Graph::of(engine)?;
    wrap::wrap(&graph, &merge::merge(&graph)?)
}

/// The memory that the engine starts with.
pub fn first_snapshot(engine: &[u8]) -> Result<Vec<u8>> {
    Ok(snapshot_module(&Graph::of(engine)?.memory))
}

fn memory_type(contents: &[u8]) -> MemoryType {
    let minimum = (contents.len() / PAGE_BYTES) as u64;
    MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None }
}

/// A module with no code, which exports a memory with these contents.
pub fn snapshot_module(memory: &[u8]) -> Vec<u8> {
    let mut memories = MemorySection::new();
    memories.memory(memory_type(memory));
    let mut exports = ExportSection::new();
    exports.export("memory", ExportKind::Memory, 0);
    // One segment, zeros and all: Wasmtime would copy a large sparse image for each job, and maps a dense one.
    let mut data = DataSection::new();
    data.active(0, &ConstExpr::i32_const(0), memory.iter().copied());
    let mut module = Module::new();
    module.section(&memories).section(&exports).section(&data);
    module.finish()
}
