//! All that touches wasmtime. Nothing here knows of Redis.
//!
//! | files | do |
//! | --- | --- |
//! | `host`, `runtime`, `engine` | hold what all handlers share |
//! | `cached`, `compiler`, `code`, `script`, `flatten` | turn a stored version into code |
//! | `program`, `instance`, `state` | run a job on that code |
//! | `supervisor`, `meter`, `limiter`, `quota_meter` | keep it within its limits, and within its `allotment` of the worker |
//! | `linker`, and a file for each interface | give it what it may import |

mod allotment;
mod bindings;
mod cached;
mod clock;
mod code;
mod compiler;
mod context;
mod diagnosis;
mod engine;
mod filesystem;
mod flatten;
mod guard;
mod host;
mod http;
mod http_client;
mod in_use;
mod instance;
mod instance_context;
mod key_value;
mod limiter;
mod linker;
mod local;
mod machine;
mod meter;
mod name_fence;
mod output_log;
mod program;
mod proxy;
mod quota_meter;
mod resources;
mod runtime;
mod script;
mod script_folder;
mod settings;
mod socket_rules;
mod sockets;
mod state;
mod stdout;
mod supervisor;
mod ticker;
mod trial;

pub use allotment::{Allotment, Payer, Unshared};
pub use code::Code;
pub use compiler::{Input, compile_as_child};
pub use engine::has_fast_reset;
pub use host::Sandbox;
pub use local::LocalServices;
pub use machine::machine_memory;
pub use program::Program;
pub use script::Owner;
pub use state::Attempt;
