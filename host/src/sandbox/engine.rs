//! Wasmtime's settings.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;

use anyhow::Result;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Strategy, WasmBacktraceDetails};

/// Per component. Python links a few dozen modules, and a composed component has several memories.
pub const MAX_CORE_INSTANCES: usize = 200;
pub const MAX_MEMORIES: usize = 4;
pub const MAX_TABLES: usize = 16;
const MAX_TABLE_ELEMENTS: usize = 200_000;
/// At 4 GiB each, this many fill half of the 128 TiB that a process can address.
const MAX_POOLED_MEMORIES: usize = 16_000;
/// An interpreter takes about 600 bytes of this for each call that a script makes.
const WASM_STACK_BYTES: usize = 4 << 20;
const HOST_STACK_BYTES: usize = 1536 << 10;

/// How guest memory is laid out. Compiled code depends on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// 4 GiB of address space a slot, which needs no bounds checks.
    Pooled,
    /// For a process whose address space is limited.
    Compact,
}

/// Whether the kernel can say which pages a job dirtied (Linux 6.7 and later).
pub fn has_fast_reset() -> bool {
    PoolingAllocationConfig::is_pagemap_scan_available()
}

/// How much of a slot stays in RAM between jobs. Clearing it is cheaper than faulting it in again,
/// but without the kernel's help all of it must be cleared.
pub fn resident_per_slot(slots: usize, memory_budget: u64) -> usize {
    let useful = if has_fast_reset() { 2 << 20 } else { 64 << 10 };
    let affordable = usize::try_from(memory_budget / 4).unwrap_or(usize::MAX) / slots;
    useful.min(affordable) & !0xffff
}

pub fn config(layout: Layout) -> Config {
    let mut config = Config::new();
    config
        .strategy(Strategy::Cranelift)
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK_BYTES)
        .async_stack_size(WASM_STACK_BYTES + HOST_STACK_BYTES)
        .wasm_backtrace_max_frames(NonZeroUsize::new(32))
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .native_unwind_info(false)
        .wasm_memory64(false)
        // Wasmtime does not cap the fibers that a concurrent guest can take.
        .concurrency_support(false);
    if layout == Layout::Compact {
        config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    }
    config
}

pub fn compatibility(engine: &Engine) -> u64 {
    let mut hasher = DefaultHasher::new();
    (engine.precompile_compatibility_hash(), env!("CARGO_PKG_VERSION")).hash(&mut hasher);
    hasher.finish()
}

pub fn for_running(slots: usize, resident: usize) -> Result<(Engine, Layout)> {
    let mut pooled = config(Layout::Pooled);
    pooled.allocation_strategy(pool(slots, resident));
    match Engine::new(&pooled) {
        Ok(engine) => Ok((engine, Layout::Pooled)),
        Err(error) => {
            tracing::debug!("cannot reserve the instance pool: {error:#}");
            Ok((Engine::new(&config(Layout::Compact))?, Layout::Compact))
        }
    }
}

/// Sized so that every slot can hold the largest component allowed, and none can drain the pool.
fn pool(slots: usize, resident: usize) -> PoolingAllocationConfig {
    let count = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(count(slots))
        .total_stacks(count(slots))
        .total_core_instances(count(slots * MAX_CORE_INSTANCES))
        .total_memories(count((slots * MAX_MEMORIES).min(MAX_POOLED_MEMORIES.max(slots))))
        .total_tables(count(slots * MAX_TABLES))
        .max_core_instances_per_component(count(MAX_CORE_INSTANCES))
        .max_memories_per_component(count(MAX_MEMORIES))
        .max_memories_per_module(count(MAX_MEMORIES))
        .max_tables_per_component(count(MAX_TABLES))
        .max_tables_per_module(count(MAX_TABLES))
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instance_size(4 << 20)
        .max_component_instance_size(8 << 20)
        .max_unused_warm_slots(count(slots.min(64)))
        .linear_memory_keep_resident(resident)
        .table_keep_resident(resident.min(64 << 10))
        .pagemap_scan(Enabled::Auto);
    pool
}
