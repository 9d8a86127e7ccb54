//! Compiles in a child process, so that a component made to exhaust the compiler costs only its own deploy.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;
use wasmtime::Engine;

use super::engine::{self, Layout};
use super::flatten;
use crate::archive;
use crate::text::{OneLine, clip};

const MAX_TIME: Duration = Duration::from_mins(5);
const MAX_MEMORY_BYTES: u64 = 4 << 30;
const MAX_OUTPUT_BYTES: u64 = 1 << 30;

/// Two, so that one slow compile does not hold up every deploy.
static COMPILERS: Semaphore = Semaphore::const_new(2);

/// What the compiler is given, and so what it makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Input {
    #[default]
    Component,
    /// From an engine, a component that imports its memory.
    EngineCode,
    /// From an engine, a module with the memory that it starts with.
    EngineMemory,
}

impl Input {
    pub fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().to_owned()
    }
}

pub async fn compile(wasm: &[u8], input: Input, layout: Layout, output: File) -> Result<()> {
    let _permit = COMPILERS.acquire().await?;
    // On Linux this is still the running binary after an upgrade has replaced its file.
    let this_program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut child = Command::new(this_program)
        .args(["compile", &input.name()])
        .args((layout == Layout::Compact).then_some("--compact"))
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(output)
        .stderr(Stdio::piped())
        // Keeps a Ctrl-C that is meant for the worker from failing the compile.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .context("cannot start the compiler")?;
    let mut input = child.stdin.take().context("the compiler has no input")?;
    let finish = async {
        // If the child dies early, its status says more than the broken pipe would.
        let _ = input.write_all(wasm).await;
        drop(input);
        child.wait_with_output().await
    };
    let Ok(ended) = tokio::time::timeout(MAX_TIME, finish).await else {
        bail!("compiling the component took over five minutes; make it smaller");
    };
    let ended = ended?;
    match ended.status.code() {
        Some(0) => Ok(()),
        Some(1) => {
            let reason = String::from_utf8_lossy(&ended.stderr);
            let reason = clip(reason.trim().trim_start_matches("error: "), 1000);
            bail!("the component does not compile: {}; build it again", OneLine(&reason))
        }
        _ => bail!(
            "the compiler was stopped ({}), most likely by its 4 GiB memory limit; make the component smaller",
            ended.status
        ),
    }
}

/// The child's side: wasm on stdin, compiled code on stdout.
pub fn compile_as_child(input: Input, compact: bool) -> Result<()> {
    let cpu_seconds = MAX_TIME.as_secs() * std::thread::available_parallelism()?.get() as u64;
    let limits = [
        (Resource::Data, MAX_MEMORY_BYTES),
        (Resource::Fsize, MAX_OUTPUT_BYTES),
        (Resource::Cpu, cpu_seconds),
        (Resource::Core, 0),
    ];
    for (resource, limit) in limits {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |inherited| inherited.min(limit)));
        // macOS refuses a data limit, and the time limit still holds there.
        let _ = setrlimit(resource, Rlimit { current: limit, maximum: limit });
    }
    // Running jobs come first, for the CPU and with the kernel's out-of-memory killer.
    let _ = rustix::process::nice(10);
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");

    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    if input != Input::Component {
        archive::decompress(&std::mem::take(&mut wasm), &mut wasm)?;
    }
    let engine = Engine::new(&engine::config(if compact { Layout::Compact } else { Layout::Pooled }))?;
    let compiled = match input {
        Input::Component => engine.precompile_component(&wasm)?,
        Input::EngineCode => engine.precompile_component(&flatten::code(&wasm)?)?,
        Input::EngineMemory => engine.precompile_module(&flatten::first_snapshot(&wasm)?)?,
    };
    let mut output = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(&compiled)?;
    Ok(output.sync_all()?)
}
