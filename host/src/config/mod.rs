//! The two files that users write: `handler.toml` asks, and `jobcell.toml` grants.

mod component;
mod file;
mod grants;
mod manifest;
mod units;

pub use component::{Digest, MAX_COMPONENT_BYTES};
pub use grants::{Grant, OperatorFile, Terms};
pub use manifest::{ClassPolicy, Isolation, Manifest, check_handler_name};
pub use units::{Period, Size};
