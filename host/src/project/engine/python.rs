//! The Python engine: componentize-py's CPython, with its standard library compiled to bytecode.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{Made, sdk, sources};
use crate::project::folder::Folder;
use crate::project::language::Runtime;
use crate::project::templates;
use crate::project::tools::{Tools, run};

const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";
pub const STEPS: &str = include_str!("python.rs");

pub fn make(tools: &Tools) -> Result<Made> {
    eprintln!("making the Python engine, once; this takes under a minute");
    let environment = tools.python_with(COMPONENTIZE_PY)?;
    let scratch = tools.scratch()?;
    let (source, component) = (scratch.path().join("source"), scratch.path().join("engine.wasm"));
    templates::write(&source, &sources(Runtime::Python))?;
    templates::write(&source.join("jobcell"), &sdk(Runtime::Python))?;

    for (module, step) in [("gather_library", "compiling Python's standard library"), ("exports", "linking Python")] {
        eprintln!("{step}");
        let mut command = Command::new(environment.join("bin/componentize-py"));
        // It adds the packages of the active environment, which must not be the user's.
        command.current_dir(&source).env("VIRTUAL_ENV", &environment).env_remove("PYTHONPATH");
        command.args(["--quiet", "--wit-path", "wit", "--world", "engine", "componentize", module]);
        run(command.args(["--python-path", ".", "--output"]).arg(&component))?;
    }
    let folder = Folder::open(&source.join("library"))?;
    let library = folder.read_all(folder.list("", |_, _| Ok(true))?, u64::MAX, "")?;
    Ok(Made { component: fs::read(component)?, library })
}
