//! Handlers in Rust, built by Cargo.

use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::tools::{cannot_run, run};

const TARGET: &str = "wasm32-wasip2";

/// This runs the project's `build.rs` and macros, as Cargo always does. It gives the component's path.
pub fn build(dir: &Path) -> Result<PathBuf> {
    ensure!(!lacks_target(dir), "Rust's {TARGET} target is not installed; run `rustup target add {TARGET}`");
    component_from(&mut cargo_build(dir), dir)
}

pub fn add_target(dir: &Path) -> Result<()> {
    if !lacks_target(dir) {
        return Ok(());
    }
    eprintln!("fetching Rust's {TARGET} target");
    let added = run(Command::new("rustup").args(["target", "add", TARGET]).current_dir(dir));
    added.with_context(|| format!("cannot install Rust's {TARGET} target"))
}

pub fn cargo_build(dir: &Path) -> Command {
    let mut cargo = Command::new("cargo");
    // Run from inside the project, so that its rust-toolchain.toml and .cargo/config.toml apply.
    cargo
        .current_dir(dir)
        .args(["build", "--release", "--target", TARGET])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit());
    // A relative path was meant from here, not from there.
    if let Some(Ok(target_dir)) = env::var_os("CARGO_TARGET_DIR").map(path::absolute) {
        cargo.env("CARGO_TARGET_DIR", target_dir);
    }
    cargo
}

pub fn component_from(cargo: &mut Command, dir: &Path) -> Result<PathBuf> {
    let output = cargo.output().map_err(|error| cannot_run(cargo, error))?;
    ensure!(output.status.success(), "cannot build {}; cargo's errors are above", dir.display());

    let (messages, manifest) = (String::from_utf8_lossy(&output.stdout), dir.join("Cargo.toml"));
    component(&messages, &manifest).with_context(|| {
        format!("the build made no component; add `crate-type = [\"cdylib\"]` under `[lib]` in {}", manifest.display())
    })
}

/// Asks rustc, since not every Rust comes from rustup. When in doubt, the build gets to try.
fn lacks_target(dir: &Path) -> bool {
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .current_dir(dir)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output();
    output.is_ok_and(|output| {
        let libdir = String::from_utf8_lossy(&output.stdout);
        output.status.success() && !Path::new(libdir.trim_end()).exists()
    })
}

/// The part of Cargo's `compiler-artifact` message that we need.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    target: Target,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    crate_types: Vec<String>,
}

/// Finds the project's own library among all that was built: a dependency may be a cdylib too.
fn component(messages: &str, manifest: &Path) -> Option<PathBuf> {
    let manifest = fs::canonicalize(manifest).ok()?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .filter(|artifact| artifact.target.crate_types.iter().any(|t| t == "cdylib"))
        .filter(|artifact| fs::canonicalize(&artifact.manifest_path).is_ok_and(|m| m == manifest))
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|ext| ext == "wasm"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use tempfile::NamedTempFile;

    fn artifact(manifest: &Path, crate_type: &str, file: &str) -> String {
        let target = json!({"crate_types": [crate_type]});
        json!({"manifest_path": manifest, "target": target, "filenames": [file]}).to_string()
    }

    #[test]
    fn only_the_projects_own_cdylib_is_the_component() -> Result<()> {
        let (ours, theirs) = (NamedTempFile::new()?, NamedTempFile::new()?);
        let messages = [
            json!({"reason": "build-script-executed"}).to_string(),
            artifact(theirs.path(), "cdylib", "dependency.wasm"),
            artifact(ours.path(), "bin", "tool.wasm"),
            artifact(ours.path(), "cdylib", "handler.wasm"),
        ];
        let find = |messages: &[String]| component(&messages.join("\n"), ours.path());
        assert_eq!(find(&messages), Some("handler.wasm".into()));
        assert_eq!(find(&messages[..3]), None);
        Ok(())
    }
}
