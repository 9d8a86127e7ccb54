//! Writes all that a component's exports can reach as one core module.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexSet;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, Elements, EntityType, ExportKind, ExportSection, FunctionSection,
    GlobalSection, ImportSection, Instruction, MemArg, Module, NameMap, NameSection, RefType, TableSection, TableType,
    TypeSection,
};
use wasmtime::wasmparser::{CanonicalOption, FuncType, FunctionBody, Operator, ValType};

use super::graph::{Function, FunctionId, GlobalId, Graph, HostCall, Instance, Outer, TableId};
use super::memory::{CAPTURE_EXPORT, INITIALIZE_EXPORT, PAGE_BYTES, memory_type};
use super::module::all;

/// It imports `snapshot.memory`, `allocators.table`, and each of `host_calls` from `host`, under its id.
/// It exports each function that the component lifts, under its id.
pub struct Merged {
    pub module: Module,
    pub host_calls: Vec<FunctionId>,
    /// What the host calls allocate with. The module puts them in the table that it imports, in this order.
    pub allocators: IndexSet<FunctionId>,
}

pub fn allocator_table(allocators: usize) -> TableType {
    let minimum = allocators as u64;
    TableType { element_type: RefType::FUNCREF, table64: false, minimum, maximum: Some(minimum), shared: false }
}

pub fn merge(graph: &Graph) -> Result<Merged> {
    let mut exported = BTreeSet::new();
    for outer in &graph.outer {
        if let Outer::Lift { function, options, .. } = outer {
            exported.extend(functions_in(options).chain([*function]));
        }
    }
    let roots = exported.iter().chain(&graph.start_functions).chain(&graph.libc_reset);
    let mut merger = Merger::new(graph, roots.copied().collect());
    merger.find_reachable()?;
    // Imports are numbered first.
    merger.functions.sort_by_key(|&id| matches!(graph.functions[id], Function::Defined { .. }));
    merger.globals.retain(|id| merger.written.contains(id));
    merger.knows_all_writes = true;
    merger.write(&exported)
}

fn functions_in(options: &[CanonicalOption]) -> impl Iterator<Item = FunctionId> {
    options.iter().filter_map(|option| match *option {
        CanonicalOption::Realloc(id) | CanonicalOption::PostReturn(id) => Some(id as FunctionId),
        _ => None,
    })
}

/// Each set is in the order of the new module's indices, and grows as code that names more is rewritten.
struct Merger<'a> {
    graph: &'a Graph<'a>,
    types: IndexSet<FuncType>,
    functions: IndexSet<FunctionId>,
    tables: IndexSet<TableId>,
    globals: IndexSet<GlobalId>,
    allocators: IndexSet<FunctionId>,
    written: HashSet<GlobalId>,
    knows_all_writes: bool,
    /// Whose code is being rewritten.
    instance: usize,
}

fn index(position: usize) -> u32 {
    u32::try_from(position).expect("a module has far fewer")
}

impl<'a> Merger<'a> {
    fn new(graph: &'a Graph, functions: IndexSet<FunctionId>) -> Self {
        let (types, tables, globals, allocators, written) = Default::default();
        Self { graph, types, functions, tables, globals, allocators, written, knows_all_writes: false, instance: 0 }
    }

    fn find_reachable(&mut self) -> Result<()> {
        let (mut next_function, mut next_table) = (0, 0);
        while let Some(&id) = self.functions.get_index(next_function) {
            match &self.graph.functions[id] {
                Function::Defined { instance, body, .. } => drop(self.rewrite(*instance, body)?),
                Function::Host { call: HostCall::Lower { options, .. }, .. } => {
                    self.allocators.extend(functions_in(options));
                    self.functions.extend(functions_in(options));
                }
                Function::Host { .. } => {}
            }
            for &table in &self.tables[next_table..] {
                self.functions.extend(self.graph.tables[table].elements.values());
            }
            (next_function, next_table) = (next_function + 1, self.tables.len());
        }
        Ok(())
    }

    fn current(&self) -> &'a Instance<'a> {
        &self.graph.instances[self.instance]
    }

    fn function(&mut self, id: FunctionId) -> u32 {
        index(self.functions.insert_full(id).0)
    }

    fn signature(&mut self, ty: &FuncType) -> u32 {
        index(self.types.insert_full(ty.clone()).0)
    }

    fn rewrite(&mut self, instance: usize, body: &FunctionBody) -> Result<wasm_encoder::Function> {
        self.instance = instance;
        let mut function = self.new_function_with_parsed_locals(body).map_err(plain)?;
        let mut operators = all(body.get_operators_reader()?)?.into_iter().peekable();
        while let Some(operator) = operators.next() {
            let instruction = match (&operator, operators.peek()) {
                // How modules that import each other call each other. No table changes, so the callee is known.
                (&Operator::I32Const { value }, Some(&Operator::CallIndirect { table_index, .. }))
                    if let Some(callee) = self.element(table_index, value) =>
                {
                    operators.next();
                    Instruction::Call(self.function(callee))
                }
                // The addresses of shared libraries' symbols, which were fixed when the engine was linked.
                (&Operator::GlobalGet { global_index }, _) if let Some(value) = self.constant(global_index) => value,
                (&Operator::GlobalSet { global_index }, _) => {
                    self.written.insert(self.current().scope.globals[global_index as usize]);
                    self.instruction(operator).map_err(plain)?
                }
                (Operator::TableSet { .. } | Operator::TableGrow { .. } | Operator::TableFill { .. }, _)
                | (Operator::TableCopy { .. } | Operator::TableInit { .. } | Operator::MemoryInit { .. }, _) => {
                    bail!("it uses {operator:?}")
                }
                _ => self.instruction(operator).map_err(plain)?,
            };
            function.instruction(&instruction);
        }
        Ok(function)
    }

    fn element(&self, table: u32, slot: i32) -> Option<FunctionId> {
        self.graph.tables[self.current().scope.tables[table as usize]].elements.get(&slot.cast_unsigned()).copied()
    }

    fn constant(&self, global: u32) -> Option<Instruction<'static>> {
        let id = self.current().scope.globals[global as usize];
        (self.knows_all_writes && !self.written.contains(&id)).then(|| self.first_value(id))
    }

    fn first_value(&self, id: GlobalId) -> Instruction<'static> {
        let global = &self.graph.globals[id];
        match global.ty.content_type {
            ValType::I64 => Instruction::I64Const(global.value),
            _ => Instruction::I32Const(global.value as i32),
        }
    }

    fn write(mut self, exported: &BTreeSet<FunctionId>) -> Result<Merged> {
        let (graph, mut host_calls) = (self.graph, Vec::new());
        let (mut imports, mut functions, mut code, mut function_names) =
            (ImportSection::new(), FunctionSection::new(), CodeSection::new(), NameMap::new());
        imports.import("snapshot", "memory", memory_type(&graph.memory));
        imports.import("allocators", "table", allocator_table(self.allocators.len()));
        for (position, id) in self.functions.clone().into_iter().enumerate() {
            match &graph.functions[id] {
                Function::Host { ty, .. } => {
                    let ty = self.signature(ty.as_ref().context("it exports one of its own imports")?);
                    imports.import("host", &id.to_string(), EntityType::Function(ty));
                    host_calls.push(id);
                }
                Function::Defined { instance, ty, body, name } => {
                    functions.function(self.signature(ty));
                    code.function(&self.rewrite(*instance, body)?);
                    name.iter().for_each(|name| function_names.append(index(position), name));
                }
            }
        }

        let mut exports = ExportSection::new();
        for &id in exported {
            exports.export(&id.to_string(), ExportKind::Func, self.function(id));
        }
        let added =
            [(INITIALIZE_EXPORT, vec![], self.initialize()), (CAPTURE_EXPORT, vec![ValType::I32], self.capture())];
        for (offset, (name, results, function)) in added.into_iter().enumerate() {
            functions.function(self.signature(&FuncType::new([], results)));
            code.function(&function);
            exports.export(name, ExportKind::Func, index(self.functions.len() + offset));
        }

        let (tables, elements) = self.tables()?;
        let mut globals = GlobalSection::new();
        for id in self.globals.clone() {
            let ty = self.global_type(graph.globals[id].ty).map_err(plain)?;
            globals.global(ty, &ConstExpr::extended([self.first_value(id)]));
        }
        let mut types = TypeSection::new();
        for ty in self.types.clone() {
            types.ty().func_type(&self.func_type(ty).map_err(plain)?);
        }
        let mut names = NameSection::new();
        names.functions(&function_names);
        let mut module = Module::new();
        module.section(&types).section(&imports).section(&functions).section(&tables).section(&globals);
        module.section(&exports).section(&elements).section(&code).section(&names);
        Ok(Merged { module, host_calls, allocators: self.allocators })
    }

    fn tables(&mut self) -> Result<(TableSection, ElementSection)> {
        let (mut tables, mut elements) = (TableSection::new(), ElementSection::new());
        for (position, id) in self.tables.clone().into_iter().enumerate() {
            let table = &self.graph.tables[id];
            // Wasmtime knows that a table of fixed size cannot move.
            tables.table(TableType { maximum: Some(table.ty.initial), ..self.table_type(table.ty).map_err(plain)? });
            for run in Vec::from_iter(&table.elements).chunk_by(|(a, _), (b, _)| **a + 1 == **b) {
                let functions: Vec<_> = run.iter().map(|(_, id)| self.function(**id)).collect();
                let offset = ConstExpr::i32_const(run[0].0.cast_signed());
                elements.active(Some(index(position + 1)), &offset, Elements::Functions(functions.into()));
            }
        }
        // Last, since Wasmtime fills tables lazily only up to the first segment for an imported one.
        let allocators: Vec<_> = self.allocators.clone().into_iter().map(|id| self.function(id)).collect();
        elements.active(Some(0), &ConstExpr::i32_const(0), Elements::Functions(allocators.into()));
        Ok((tables, elements))
    }

    fn initialize(&mut self) -> wasm_encoder::Function {
        let mut function = wasm_encoder::Function::new([]);
        for &id in &self.graph.start_functions {
            function.instructions().call(self.function(id));
        }
        function.instructions().end();
        function
    }

    /// Returns a list of all of memory. Its address and length go at address 0, where nothing lives.
    fn capture(&mut self) -> wasm_encoder::Function {
        let mut function = wasm_encoder::Function::new([]);
        let mut body = function.instructions();
        if let Some(id) = self.graph.libc_reset {
            body.call(self.function(id));
        }
        let at = |offset| MemArg { offset, align: 2, memory_index: 0 };
        body.i32_const(0).i32_const(0).i32_store(at(0));
        body.i32_const(0).memory_size(0).i32_const(PAGE_BYTES as i32).i32_mul().i32_store(at(4));
        body.i32_const(0).end();
        function
    }
}

type Renumbered = Result<u32, reencode::Error>;

impl Reencode for Merger<'_> {
    type Error = std::convert::Infallible;

    fn type_index(&mut self, ty: u32) -> Renumbered {
        Ok(self.signature(&self.current().module.types[ty as usize]))
    }

    fn function_index(&mut self, function: u32) -> Renumbered {
        Ok(self.function(self.current().scope.functions[function as usize]))
    }

    /// The first table is that of the allocators.
    fn table_index(&mut self, table: u32) -> Renumbered {
        Ok(index(self.tables.insert_full(self.current().scope.tables[table as usize]).0 + 1))
    }

    fn global_index(&mut self, global: u32) -> Renumbered {
        Ok(index(self.globals.insert_full(self.current().scope.globals[global as usize]).0))
    }

    fn memory_index(&mut self, _: u32) -> Renumbered {
        Ok(0)
    }
}

fn plain(error: reencode::Error) -> anyhow::Error {
    anyhow!("{error}")
}
