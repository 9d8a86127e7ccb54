//! The JavaScript engine: QuickJS in a Rust crate, and a library of the web's and Node's interfaces.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Made, sdk, sources};
use crate::project::folder::{Entry, Folder};
use crate::project::language::Runtime;
use crate::project::tools::{Tools, run};
use crate::project::{rust, templates};

/// Zig's is a C compiler for WASI that needs no root.
const ZIG: &str = "ziglang==0.17.1";
/// Half a MiB more than the engine lets a script's calls take.
const STACK_BYTES: u32 = 2 << 20;
pub const STEPS: &str = include_str!("js.rs");

pub fn make(tools: &Tools) -> Result<Made> {
    eprintln!("making the JavaScript engine, once; this takes a few minutes");
    // Always the same folder, so that Cargo can reuse its work where CARGO_TARGET_DIR keeps it.
    let (source, files) = (tools.folder().join("js-engine"), sources(Runtime::Js));
    rust::add_target(tools.folder())?;
    templates::write(&source, &files)?;
    let component = compile(tools, &source)?;

    eprintln!("fetching the engine's library");
    run(Command::new("npm")
        .args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"])
        .current_dir(&source))?;
    let folder = Folder::open(&source)?;
    let is_wanted = |path: &str, entry| {
        Ok(entry == Entry::Folder || [".js", ".mjs", ".cjs", ".json"].iter().any(|ending| path.ends_with(ending)))
    };
    let mut library =
        templates::under("node_modules", folder.read_all(folder.list("node_modules", is_wanted)?, u64::MAX, "")?);
    library.extend(files.into_iter().filter(|(path, _)| path.starts_with("lib/") || path == "package.json"));
    library.extend(templates::under("sdk", sdk(Runtime::Js)));
    Ok(Made { component, library })
}

fn compile(tools: &Tools, source: &Path) -> Result<Vec<u8>> {
    let (python, scratch) = (tools.python_with(ZIG)?.join("bin/python"), tools.scratch()?);
    let mut cargo = rust::cargo_build(source);
    for (variable, tool) in [("CC", "cc -target wasm32-wasi -O3"), ("AR", "ar")] {
        let script = source.join(format!("zig-{variable}"));
        fs::write(&script, format!("#!/bin/sh\nexec \"$ZIG_PYTHON\" -I -m ziglang {tool} \"$@\"\n"))?;
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
        cargo.env(format!("{variable}_wasm32_wasip2"), script);
    }
    cargo
        .env("ZIG_PYTHON", python)
        .env("ZIG_GLOBAL_CACHE_DIR", scratch.path())
        .env("ZIG_LOCAL_CACHE_DIR", scratch.path());
    cargo.env("RQUICKJS_SYS_NO_WASI_SDK", "1").env("CRATE_CC_NO_DEFAULTS", "1").env_remove("CFLAGS");
    cargo.env("CARGO_ENCODED_RUSTFLAGS", format!("-Clink-arg=-zstack-size={STACK_BYTES}")).arg("--locked");
    if std::env::var_os("CARGO_TARGET_DIR").is_none() {
        cargo.env("CARGO_TARGET_DIR", scratch.path().join("target"));
    }
    eprintln!("compiling QuickJS");
    let component = rust::component_from(&mut cargo, source)?;
    fs::read(&component).with_context(|| format!("cannot read {}", component.display()))
}
