//! A component's core instances with every import resolved, and its tables and memory filled.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use wasm_encoder::RawSection;
use wasmtime::wasmparser::{
    self, CanonicalFunction, CanonicalOption, ComponentAlias, ConstExpr, DataKind, ElementItems, ElementKind,
    ExternalKind, FuncType, FunctionBody, GlobalType, Operator, Parser, Payload, TableType, TypeRef, Validator,
};

use super::memory::PAGE_BYTES;
use super::module::{Module, all};

/// These index the lists of the whole [`Graph`].
pub type FunctionId = usize;
pub type TableId = usize;
pub type GlobalId = usize;

/// Exported by wasi-libc, to close every descriptor and forget the preopened folders.
const LIBC_RESET: &str = "__wasilibc_reset_preopens";

#[derive(Default)]
pub struct Graph<'a> {
    pub functions: Vec<Function<'a>>,
    pub tables: Vec<Table>,
    pub globals: Vec<Global>,
    pub memory: Vec<u8>,
    pub instances: Vec<Instance<'a>>,
    pub start_functions: Vec<FunctionId>,
    pub libc_reset: Option<FunctionId>,
    /// All of the component that is not core WebAssembly, in order.
    pub outer: Vec<Outer<'a>>,
    pub type_count: u32,
    pub function_count: u32,
}

pub enum Function<'a> {
    Defined {
        instance: usize,
        ty: FuncType,
        body: FunctionBody<'a>,
        name: Option<&'a str>,
    },
    /// A call out of the component. Its type is known once a module imports it.
    Host {
        call: HostCall,
        ty: Option<FuncType>,
    },
}

/// Functions in `options` are given by their [`FunctionId`].
pub enum HostCall {
    Lower { function: u32, options: Vec<CanonicalOption> },
    DropResource(u32),
}

pub enum Outer<'a> {
    Section(RawSection<'a>),
    Alias(ComponentAlias<'a>),
    Lift { function: FunctionId, ty: u32, options: Vec<CanonicalOption> },
}

pub struct Table {
    pub ty: TableType,
    pub elements: BTreeMap<u32, FunctionId>,
}

pub struct Global {
    pub ty: GlobalType,
    pub value: i64,
}

pub struct Instance<'a> {
    pub module: Rc<Module<'a>>,
    pub scope: Scope,
}

/// What the indices of a module, or of the component, refer to. There is only one memory.
#[derive(Default)]
pub struct Scope {
    pub functions: Vec<FunctionId>,
    pub tables: Vec<TableId>,
    pub globals: Vec<GlobalId>,
}

#[derive(Clone, Copy)]
enum Item {
    Function(FunctionId),
    Table(TableId),
    Global(GlobalId),
    Memory,
}

type Exports<'a> = HashMap<&'a str, Item>;

impl Scope {
    fn add(&mut self, item: Item) {
        match item {
            Item::Function(id) => self.functions.push(id),
            Item::Table(id) => self.tables.push(id),
            Item::Global(id) => self.globals.push(id),
            Item::Memory => {}
        }
    }

    fn exports<'a>(&self, exports: &[wasmparser::Export<'a>]) -> Exports<'a> {
        let item = |kind, index: usize| match kind {
            ExternalKind::Table => Item::Table(self.tables[index]),
            ExternalKind::Global => Item::Global(self.globals[index]),
            ExternalKind::Memory => Item::Memory,
            _ => Item::Function(self.functions[index]),
        };
        exports.iter().map(|export| (export.name, item(export.kind, export.index as usize))).collect()
    }

    fn resolve(&self, options: &[CanonicalOption]) -> Result<Vec<CanonicalOption>> {
        let id = |index: u32| u32::try_from(self.functions[index as usize]);
        let resolve = |option: &CanonicalOption| match *option {
            CanonicalOption::UTF8 => Ok(CanonicalOption::UTF8),
            CanonicalOption::Memory(_) => Ok(CanonicalOption::Memory(0)),
            CanonicalOption::Realloc(index) => Ok(CanonicalOption::Realloc(id(index)?)),
            CanonicalOption::PostReturn(index) => Ok(CanonicalOption::PostReturn(id(index)?)),
            other => bail!("it uses the option {other:?}"),
        };
        options.iter().map(resolve).collect()
    }
}

impl<'a> Graph<'a> {
    pub fn of(component: &'a [u8]) -> Result<Self> {
        // What follows trusts every index.
        let types = Validator::new().validate_all(component)?;
        let (type_count, function_count) =
            (types.as_ref().component_type_count(), types.as_ref().component_function_count());
        let mut graph = Self { type_count, function_count, ..Self::default() };
        let (mut modules, mut instances, mut scope) = (Vec::new(), Vec::<Exports>::new(), Scope::default());
        for payload in own_sections(component)? {
            let (id, range) = payload.as_section().context("it has an unknown section")?;
            match payload {
                Payload::ModuleSection { .. } => modules.push(Rc::new(Module::parse(&component[range])?)),
                Payload::InstanceSection(section) => {
                    for instance in section {
                        instances.push(match instance? {
                            wasmparser::Instance::FromExports(exports) => scope.exports(&exports),
                            wasmparser::Instance::Instantiate { module_index, args } => {
                                let args = args.iter().map(|arg| (arg.name, &instances[arg.index as usize])).collect();
                                let module = modules.get(module_index as usize).context("it imports a module")?;
                                graph.instantiate(module, &args)?
                            }
                        });
                    }
                }
                Payload::ComponentAliasSection(section) => {
                    for alias in section {
                        match alias? {
                            ComponentAlias::CoreInstanceExport { instance_index, name, .. } => {
                                scope.add(instances[instance_index as usize][name]);
                            }
                            alias => graph.outer.push(Outer::Alias(alias)),
                        }
                    }
                }
                Payload::ComponentCanonicalSection(section) => {
                    all(section)?.into_iter().try_for_each(|function| graph.add_canonical(function, &mut scope))?;
                }
                Payload::CustomSection(_) => {}
                _ => graph.outer.push(Outer::Section(RawSection { id, data: &component[range] })),
            }
        }
        Ok(graph)
    }

    fn add_canonical(&mut self, function: CanonicalFunction, scope: &mut Scope) -> Result<()> {
        let call = match function {
            CanonicalFunction::Lift { core_func_index, type_index, options } => {
                let (function, options) = (scope.functions[core_func_index as usize], scope.resolve(&options)?);
                self.outer.push(Outer::Lift { function, ty: type_index, options });
                return Ok(());
            }
            CanonicalFunction::Lower { func_index, options } => {
                HostCall::Lower { function: func_index, options: scope.resolve(&options)? }
            }
            CanonicalFunction::ResourceDrop { resource } => HostCall::DropResource(resource),
            other => bail!("it uses {other:?}"),
        };
        scope.functions.push(push(&mut self.functions, Function::Host { call, ty: None }));
        Ok(())
    }

    fn instantiate(&mut self, module: &Rc<Module<'a>>, args: &HashMap<&str, &Exports>) -> Result<Exports<'a>> {
        let mut scope = Scope::default();
        for import in &module.imports {
            let item = args[import.module][import.name];
            if let (Item::Function(id), TypeRef::Func(index)) = (item, import.ty)
                && let Function::Host { ty, .. } = &mut self.functions[id]
            {
                *ty = Some(module.types[index as usize].clone());
            }
            scope.add(item);
        }
        self.define(module, &mut scope)?;
        self.fill(module, &scope)?;
        self.start_functions.extend(module.start.map(|index| scope.functions[index as usize]));
        let exports = scope.exports(&module.exports);
        if let Some(&Item::Function(id)) = exports.get(LIBC_RESET) {
            self.libc_reset = Some(id);
        }
        self.instances.push(Instance { module: module.clone(), scope });
        Ok(exports)
    }

    fn define(&mut self, module: &Module<'a>, scope: &mut Scope) -> Result<()> {
        for (&ty, body) in module.function_types.iter().zip(&module.bodies) {
            let name = module.function_names.get(&u32::try_from(scope.functions.len())?).copied();
            let (instance, ty, body) = (self.instances.len(), module.types[ty as usize].clone(), body.clone());
            scope.functions.push(push(&mut self.functions, Function::Defined { instance, ty, body, name }));
        }
        for table in &module.tables {
            scope.tables.push(push(&mut self.tables, Table { ty: table.ty, elements: BTreeMap::new() }));
        }
        for global in &module.globals {
            let value = self.evaluate(&global.init_expr, scope)?;
            scope.globals.push(push(&mut self.globals, Global { ty: global.ty, value }));
        }
        for memory in &module.memories {
            ensure!(self.memory.is_empty(), "it has more than one memory");
            self.memory = vec![0; usize::try_from(memory.initial)? * PAGE_BYTES];
        }
        Ok(())
    }

    fn fill(&mut self, module: &Module, scope: &Scope) -> Result<()> {
        for element in &module.elements {
            let ElementKind::Active { table_index, offset_expr } = &element.kind else { continue };
            let ElementItems::Functions(functions) = element.items.clone() else {
                bail!("it fills a table from expressions")
            };
            let offset = u32::try_from(self.evaluate(offset_expr, scope)?)?;
            let functions = all(functions)?.into_iter().map(|index| scope.functions[index as usize]);
            self.tables[scope.tables[table_index.unwrap_or(0) as usize]].elements.extend((offset..).zip(functions));
        }
        for segment in &module.data {
            let DataKind::Active { offset_expr, .. } = &segment.kind else { continue };
            let offset = usize::try_from(self.evaluate(offset_expr, scope)?)?;
            let place = self.memory.get_mut(offset..offset + segment.data.len());
            place.context("it has data outside its memory")?.copy_from_slice(segment.data);
        }
        Ok(())
    }

    /// Linkers write only sums of constants and globals.
    fn evaluate(&self, expression: &ConstExpr, scope: &Scope) -> Result<i64> {
        let term = |operator| match operator {
            Operator::I32Const { value } => Ok(value.into()),
            Operator::I64Const { value } => Ok(value),
            Operator::GlobalGet { global_index } => Ok(self.globals[scope.globals[global_index as usize]].value),
            Operator::I32Add | Operator::End => Ok(0),
            other => bail!("it has {other:?} in a constant"),
        };
        all(expression.get_operators_reader())?.into_iter().map(term).sum()
    }
}

fn push<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

/// Leaves out those of the modules and components within.
fn own_sections(component: &[u8]) -> Result<Vec<Payload<'_>>> {
    let (mut depth, mut sections) = (0, Vec::new());
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            section if depth == 1 => sections.push(section),
            _ => {}
        }
    }
    Ok(sections)
}
