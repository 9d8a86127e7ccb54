//! The module that holds a script's memory, and the names by which the engine and the host reach it.

use wasm_encoder::{ConstExpr, DataSection, ExportKind, ExportSection, MemorySection, MemoryType, Module};

/// The component's import of a module from [`snapshot_module`].
pub const SNAPSHOT_IMPORT: &str = "snapshot";
/// An export that runs the modules' start functions. Only the first snapshot needs it.
pub const INITIALIZE_EXPORT: &str = "initialize";
/// An export that has the C library forget its handles, and gives all of memory.
pub const CAPTURE_EXPORT: &str = "capture";

pub const PAGE_BYTES: usize = 64 << 10;

pub fn memory_type(contents: &[u8]) -> MemoryType {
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
