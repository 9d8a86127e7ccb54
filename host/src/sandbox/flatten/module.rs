//! One core module, taken apart.

use std::collections::HashMap;

use anyhow::{Result, bail};
use wasmtime::wasmparser::{
    Data, Element, Export, FuncType, FunctionBody, Global, Import, KnownCustom, MemoryType, Name, Parser, Payload,
    Table,
};

#[derive(Default)]
pub struct Module<'a> {
    pub types: Vec<FuncType>,
    pub imports: Vec<Import<'a>>,
    /// The type of each of `bodies`.
    pub function_types: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub tables: Vec<Table<'a>>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    pub elements: Vec<Element<'a>>,
    pub data: Vec<Data<'a>>,
    pub function_names: HashMap<u32, &'a str>,
}

impl<'a> Module<'a> {
    pub fn parse(wasm: &'a [u8]) -> Result<Self> {
        let mut module = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(types) => module.types = all(types.into_iter_err_on_gc_types())?,
                Payload::ImportSection(imports) => module.imports = all(imports.into_imports())?,
                Payload::FunctionSection(types) => module.function_types = all(types)?,
                Payload::CodeSectionEntry(body) => module.bodies.push(body),
                Payload::TableSection(tables) => module.tables = all(tables)?,
                Payload::MemorySection(memories) => module.memories = all(memories)?,
                Payload::GlobalSection(globals) => module.globals = all(globals)?,
                Payload::ExportSection(exports) => module.exports = all(exports)?,
                Payload::StartSection { func, .. } => module.start = Some(func),
                Payload::ElementSection(elements) => module.elements = all(elements)?,
                Payload::DataSection(data) => module.data = all(data)?,
                Payload::TagSection(_) => bail!("it uses exceptions"),
                Payload::CustomSection(section) if let KnownCustom::Name(names) = section.as_known() => {
                    for names in names.into_iter().map_while(Result::ok) {
                        if let Name::Function(names) = names {
                            let names = names.into_iter().map_while(Result::ok);
                            module.function_names = names.map(|naming| (naming.index, naming.name)).collect();
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(module)
    }
}

pub fn all<T>(items: impl IntoIterator<Item = wasmtime::wasmparser::Result<T>>) -> Result<Vec<T>> {
    Ok(items.into_iter().collect::<Result<_, _>>()?)
}
