//! Compiles, caches and runs a component of the host's own, to show that this machine can.

use std::sync::Arc;

use anyhow::Result;
use wasm_encoder::{
    CodeSection, Component, Function, FunctionSection, InstanceSection, MemorySection, MemoryType, Module, ModuleArg,
    ModuleSection, StartSection, TypeSection,
};
use wasmtime::Store;
use wasmtime::component::Linker;

use super::allotment::Payer;
use super::compiler::Input;
use super::runtime::Runtime;
use crate::config::Digest;

pub async fn run(runtime: &Arc<Runtime>) -> Result<()> {
    // A name of its own keeps an earlier trial's output from being used.
    let (digest, fetch) = (Digest::of(crate::job::random_uid().as_bytes()), async { Ok(component().into()) });
    let compiled = runtime.compiled(&digest, Input::Component, &Payer::default(), fetch, Runtime::open_component).await;
    runtime.evict(&[digest.as_str()].into());
    let engine = runtime.linker.engine();
    let mut store = Store::new(engine, ());
    store.set_epoch_deadline(u64::MAX / 2);
    Linker::new(engine).instantiate_async(&mut store, &compiled?.0).await?;
    Ok(())
}

/// It has a memory, and a start function that returns.
fn component() -> Vec<u8> {
    let (mut types, mut start, mut module) = (TypeSection::new(), Function::new([]), Module::new());
    types.ty().function([], []);
    start.instructions().end();
    let memory = MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None };
    module.section(&types).section(FunctionSection::new().function(0)).section(MemorySection::new().memory(memory));
    module.section(&StartSection { function_index: 0 }).section(CodeSection::new().function(&start));
    let mut component = Component::new();
    component.section(&ModuleSection(&module));
    component.section(InstanceSection::new().instantiate(0, [] as [(&str, ModuleArg); 0]));
    component.finish()
}
