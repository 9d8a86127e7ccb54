//! Puts a component's own imports, types and exports back around its merged module.

use anyhow::{Result, anyhow};
use wasm_encoder::reencode::{ReencodeComponent, RoundtripReencoder};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, CodeSection, Component, ComponentAliasSection,
    ComponentExportKind, ComponentExportSection, ComponentImportSection, ComponentTypeRef, ComponentTypeSection,
    ComponentValType, CoreTypeSection, EntityType, ExportKind, ExportSection, FunctionSection, InstanceSection, Module,
    ModuleArg, ModuleSection, ModuleType, PrimitiveValType, TableSection, TypeSection, ValType,
};
use wasmtime::wasmparser;

use super::graph::{Function, FunctionId, Graph, HostCall, Outer};
use super::memory::{CAPTURE_EXPORT, INITIALIZE_EXPORT, SNAPSHOT_IMPORT, memory_type};
use super::merge::{Merged, allocator_table};

/// The core instances, in the order in which they are made.
const SNAPSHOT: u32 = 0;
const ALLOCATORS: u32 = 1;
const HOST: u32 = 2;
const MAIN: u32 = 3;

pub fn wrap(graph: &Graph, merged: &Merged) -> Result<Vec<u8>> {
    let mut writer = Writer::default();
    let first_lift = graph.outer.iter().position(|outer| matches!(outer, Outer::Lift { .. }));
    for (position, outer) in graph.outer.iter().enumerate() {
        // By now every import has been declared.
        if Some(position) == first_lift {
            writer.instantiate(graph, merged);
        }
        match outer {
            Outer::Section(section) => drop(writer.component.section(section)),
            Outer::Alias(alias) => {
                let alias = RoundtripReencoder.component_alias(alias.clone()).map_err(|error| anyhow!("{error}"))?;
                writer.component.section(ComponentAliasSection::new().alias(alias));
            }
            Outer::Lift { function, ty, options } => {
                let options = encode(options, |id| writer.function(MAIN, &id.to_string()));
                writer.lift(&function.to_string(), *ty, options);
            }
        }
    }
    writer.add_exports(graph);
    Ok(writer.component.finish())
}

#[derive(Default)]
struct Writer {
    component: Component,
    core_functions: u32,
}

impl Writer {
    fn next_function(&mut self) -> u32 {
        self.core_functions += 1;
        self.core_functions - 1
    }

    fn alias(&mut self, instance: u32, kind: ExportKind, name: &str) {
        self.component.section(ComponentAliasSection::new().alias(Alias::CoreInstanceExport { instance, kind, name }));
    }

    fn function(&mut self, instance: u32, name: &str) -> u32 {
        self.alias(instance, ExportKind::Func, name);
        self.next_function()
    }

    fn lift(&mut self, name: &str, ty: u32, options: Vec<CanonicalOption>) {
        let function = self.function(MAIN, name);
        self.component.section(CanonicalFunctionSection::new().lift(function, ty, options));
    }

    fn instantiate(&mut self, graph: &Graph, merged: &Merged) {
        let mut types = CoreTypeSection::new();
        types.ty().module(ModuleType::new().export("memory", EntityType::Memory(memory_type(&graph.memory))));
        self.component.section(&types);
        self.component.section(ComponentImportSection::new().import(SNAPSHOT_IMPORT, ComponentTypeRef::Module(0)));
        self.component.section(&ModuleSection(&allocator_module(merged))).section(&ModuleSection(&merged.module));
        let nothing: [(&str, ModuleArg); 0] = [];
        self.component.section(InstanceSection::new().instantiate(0, nothing).instantiate(1, nothing));
        self.alias(SNAPSHOT, ExportKind::Memory, "memory");

        let mut host = Vec::new();
        for &id in &merged.host_calls {
            let mut section = CanonicalFunctionSection::new();
            match &graph.functions[id] {
                Function::Host { call: HostCall::Lower { function, options }, .. } => {
                    section.lower(*function, encode(options, |id| self.function(ALLOCATORS, &id.to_string())))
                }
                Function::Host { call: HostCall::DropResource(ty), .. } => section.resource_drop(*ty),
                Function::Defined { .. } => unreachable!("only host calls are imported"),
            };
            self.component.section(&section);
            host.push((id.to_string(), ExportKind::Func, self.next_function()));
        }
        let args = [("snapshot", SNAPSHOT), ("allocators", ALLOCATORS), ("host", HOST)];
        let args = args.map(|(name, instance)| (name, ModuleArg::Instance(instance)));
        self.component.section(InstanceSection::new().export_items(host).instantiate(2, args));
    }

    fn add_exports(&mut self, graph: &Graph) {
        let (bytes, no_params) = (graph.type_count, [] as [(&str, ComponentValType); 0]);
        let mut types = ComponentTypeSection::new();
        types.defined_type().list(PrimitiveValType::U8);
        types.function().params(no_params).result(None);
        types.function().params(no_params).result(Some(ComponentValType::Type(bytes)));
        self.component.section(&types);
        self.lift(INITIALIZE_EXPORT, bytes + 1, Vec::new());
        self.lift(CAPTURE_EXPORT, bytes + 2, vec![CanonicalOption::Memory(0)]);
        let mut exports = ComponentExportSection::new();
        for (function, name) in (graph.function_count..).zip([INITIALIZE_EXPORT, CAPTURE_EXPORT]) {
            exports.export(name, ComponentExportKind::Func, function, None);
        }
        self.component.section(&exports);
    }
}

fn encode(
    options: &[wasmparser::CanonicalOption],
    mut function: impl FnMut(FunctionId) -> u32,
) -> Vec<CanonicalOption> {
    let encode = |option: &wasmparser::CanonicalOption| match *option {
        wasmparser::CanonicalOption::Memory(_) => CanonicalOption::Memory(0),
        wasmparser::CanonicalOption::Realloc(id) => CanonicalOption::Realloc(function(id as FunctionId)),
        wasmparser::CanonicalOption::PostReturn(id) => CanonicalOption::PostReturn(function(id as FunctionId)),
        _ => CanonicalOption::UTF8,
    };
    options.iter().map(encode).collect()
}

/// The main module imports the host's calls, and those need its allocators. These stand-ins break that circle.
fn allocator_module(merged: &Merged) -> Module {
    let (mut types, mut functions, mut tables) = (TypeSection::new(), FunctionSection::new(), TableSection::new());
    let (mut exports, mut code) = (ExportSection::new(), CodeSection::new());
    types.ty().function([ValType::I32; 4], [ValType::I32]);
    tables.table(allocator_table(merged.allocators.len()));
    exports.export("table", ExportKind::Table, 0);
    for (slot, id) in (0..).zip(&merged.allocators) {
        let mut function = wasm_encoder::Function::new([]);
        let mut body = function.instructions();
        body.local_get(0).local_get(1).local_get(2).local_get(3).i32_const(slot).call_indirect(0, 0).end();
        functions.function(0);
        code.function(&function);
        exports.export(&id.to_string(), ExportKind::Func, slot.cast_unsigned());
    }
    let mut module = Module::new();
    module.section(&types).section(&functions).section(&tables).section(&exports).section(&code);
    module
}
