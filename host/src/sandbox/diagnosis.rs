//! Turns a trap into a failure that names its cause.

use std::fmt::{self, Write};

use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi_http::FieldMapError;

use crate::job::{Failure, Kind};
use crate::text::clip;

/// A limit that jobcell enforces by trapping.
#[derive(Debug)]
pub struct Breach(pub Kind, pub String);

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Breach {}

/// Stops a job because its services failed, which is not its fault.
#[derive(Debug)]
pub struct StoreTrouble(pub anyhow::Error);

impl fmt::Display for StoreTrouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "its store failed: {:#}", self.0)
    }
}

impl std::error::Error for StoreTrouble {}

pub fn diagnose(error: &wasmtime::Error, output: &str) -> Failure {
    let (kind, message) = cause(error, output);
    let backtrace = error.downcast_ref::<WasmBacktrace>().map(frames).unwrap_or_default();
    Failure { backtrace, ..Failure::new(kind, &message) }
}

fn cause(error: &wasmtime::Error, output: &str) -> (Kind, String) {
    // Wasmtime has no public types for these limits, so they are known by their words.
    const QUOTAS: [(&str, &str); 3] = [
        ("fuel allocated for hostcalls", "passed too much data to the host at once; a result may be 1MiB"),
        ("handle limit exceeded", "holds too many resource handles"),
        ("exceeds limit", "asked for too many random bytes at once"),
    ];
    let root = error.root_cause().to_string();
    if let Some(Breach(kind, message)) = error.downcast_ref() {
        (*kind, message.clone())
    } else if let Some(I32Exit(status)) = error.downcast_ref() {
        (Kind::Trap, format!("exited with status {status} before the job ended"))
    } else if overflowed_a_stack(error) {
        (Kind::Stack, "overflowed its stack".to_owned())
    } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
        (Kind::Quota, "holds too many open resources".to_owned())
    } else if error.is::<FieldMapError>() {
        (Kind::Quota, "set more than 32KiB of HTTP headers".to_owned())
    } else if error.is::<Trap>() {
        (Kind::Trap, panic_message(output).unwrap_or(root))
    } else if let Some((_, message)) = QUOTAS.iter().find(|(words, _)| root.contains(words)) {
        (Kind::Quota, (*message).to_owned())
    } else {
        (Kind::Trap, root)
    }
}

/// Compilers keep a second stack at the start of a guest's memory, which overflows to just below address zero.
fn overflowed_a_stack(error: &wasmtime::Error) -> bool {
    let is_below_zero = |cause: String| {
        let address = cause.strip_prefix("memory fault at wasm address 0x")?.split(' ').next()?;
        Some((0xfff0_0000..=0xffff_ffff).contains(&u64::from_str_radix(address, 16).ok()?))
    };
    error.downcast_ref() == Some(&Trap::StackOverflow)
        || error.chain().any(|cause| is_below_zero(cause.to_string()) == Some(true))
}

/// A Rust guest prints its panic and then traps with `unreachable`, which says nothing.
fn panic_message(output: &str) -> Option<String> {
    let (place, text) = output[output.rfind("panicked at ")?..].split_once('\n')?;
    let text = text.split("\nnote: run with").next()?;
    Some(format!("{place} {}", text.trim()))
}

fn frames(backtrace: &WasmBacktrace) -> String {
    let mut text = String::new();
    for (depth, frame) in backtrace.frames().iter().enumerate() {
        let mut name = String::new();
        let _ = match frame.func_name() {
            Some(mangled) => write!(name, "{:#}", rustc_demangle::demangle(&clip(mangled, 1000))),
            None => write!(name, "function {}", frame.func_index()),
        };
        let _ = writeln!(text, "{depth:>2}: {}", clip(&name, 200));
    }
    text
}
