//! The two files that users write: `handler.toml` asks, and `jobcell.toml` grants.

mod component;
mod file;
mod grants;
mod manifest;
mod network;
mod schedule;
mod secrets;
mod terms;
mod units;

pub use component::{Digest, MAX_COMPONENT_BYTES};
pub use grants::{Folder, Grant, OperatorFile};
pub use manifest::{ClassPolicy, Isolation, Manifest, check_handler_name};
pub use network::{HostPattern, NetworkRules, Refusal};
pub use schedule::{Missed, Schedule, Timing};
pub use secrets::{Mask, SecretSource};
pub use terms::{Granted, Quotas, Terms};
pub use units::{Period, Rate, Size};
