//! Compiles in a child process, so that a component made to exhaust the compiler costs only its own deploy.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use wasmtime::Engine;

use super::allotment::Payer;
use super::engine::{self, Layout};
use super::flatten;
use super::runtime::Runtime;
use crate::archive;
use crate::config::Size;
use crate::text::{OneLine, clip};

const MAX_CPU_TIME: Duration = Duration::from_mins(10);
/// Generous, since a compile gives way to jobs and shares the rest with other compiles.
const MAX_WALL_TIME: Duration = Duration::from_hours(1);
const TOO_SLOW: &str = "compiling the component took over ten minutes; make it smaller";
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
const MAX_MEMORY_BYTES: u64 = 4 << 30;
const BASE_MEMORY_BYTES: u64 = 128 << 20;
const MEMORY_PER_WASM_BYTE: u64 = 48;
const MEMORY_PER_THREAD: u64 = 64 << 20;
const ENGINE_COMPRESSION: u64 = 3;
/// The exit status of a child whose output could not be kept, which is no fault of the component's.
const CANNOT_WRITE: i32 = 74;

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

/// It gets the memory that most components of its size need, and if that is too little, all that can be had.
pub async fn compile(runtime: &Runtime, wasm: &[u8], input: Input, payer: &Payer, output: &File) -> Result<()> {
    let most = runtime.largest_host_task().min(MAX_MEMORY_BYTES);
    let wasm_bytes = wasm.len() as u64 * if input == Input::Component { 1 } else { ENGINE_COMPRESSION };
    let mut memory = (BASE_MEMORY_BYTES + wasm_bytes * MEMORY_PER_WASM_BYTE).min(most);
    loop {
        let allotment = (payer.allot)();
        allotment.wait_for(runtime.charge_for_host_memory(memory)).await;
        output.set_len(0).and_then(|()| { output }.rewind())?;
        match run_child(runtime, wasm, input, memory, output.try_clone()?).await? {
            None => return Ok(()),
            Some(status) if status.signal() == Some(libc::SIGXCPU) => bail!(TOO_SLOW),
            Some(status) if memory == most => bail!(
                "the compiler was stopped ({status}), most likely by its {} memory limit; make the component smaller{}",
                Size(most >> 20 << 20),
                if most < MAX_MEMORY_BYTES { ", or give this machine more memory" } else { "" }
            ),
            Some(_) => memory = (memory * 4).min(most),
        }
    }
}

/// Returns how the child ended, if a limit stopped it.
async fn run_child(
    runtime: &Runtime,
    wasm: &[u8],
    input: Input,
    memory: u64,
    output: File,
) -> Result<Option<ExitStatus>> {
    // On Linux this is still the running binary after an upgrade has replaced its file.
    let this_program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let threads = std::thread::available_parallelism()?.get().min((memory / MEMORY_PER_THREAD).max(1) as usize);
    let mut child = Command::new(this_program)
        .args(["compile", &input.name(), "--memory", &memory.to_string()])
        .args((runtime.layout == Layout::Compact).then_some("--compact"))
        .env_clear()
        .env("RAYON_NUM_THREADS", threads.to_string())
        // The allocator would otherwise map a gigabyte at a time, which counts against the limit.
        .env("MIMALLOC_ARENA_RESERVE", "32MiB")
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
    let ended = tokio::time::timeout(MAX_WALL_TIME, finish).await.context(TOO_SLOW)??;
    let reason = String::from_utf8_lossy(&ended.stderr);
    let reason = OneLine(&clip(reason.trim().trim_start_matches("error: "), 1000)).to_string();
    match ended.status.code() {
        Some(0) => Ok(None),
        Some(CANNOT_WRITE) => Err(runtime.cache.cannot_write(anyhow::Error::msg(reason))),
        Some(1) => bail!("the component does not compile: {reason}; build it again"),
        _ => Ok(Some(ended.status)),
    }
}

/// The child's side: wasm on stdin, compiled code on stdout.
pub fn compile_as_child(input: Input, compact: bool, memory: u64) -> Result<()> {
    let limits = [
        (Resource::Data, memory),
        (Resource::Fsize, MAX_OUTPUT_BYTES),
        (Resource::Cpu, MAX_CPU_TIME.as_secs()),
        (Resource::Core, 0),
    ];
    for (resource, limit) in limits {
        let maximum = getrlimit(resource).maximum;
        // macOS refuses a data limit, and the time limit still holds there.
        let _ = setrlimit(resource, Rlimit { current: Some(maximum.unwrap_or(limit).min(limit)), maximum });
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
    if let Err(error) = output.write_all(&compiled).and_then(|()| output.sync_all()) {
        eprintln!("{error}");
        std::process::exit(CANNOT_WRITE);
    }
    Ok(())
}
