//! The two files that users write: `handler.toml` asks, and `jobcell.toml` grants.

mod blob;
mod file;
mod grants;
mod manifest;
mod network;
mod place;
mod schedule;
mod secrets;
mod terms;
mod units;

pub use blob::{Blob, Blobs, Digest, Engine, MAX_BLOB_BYTES, MAX_COMPONENT_BYTES, Script};
pub use grants::{Folder, Grant, OperatorFile};
pub use manifest::{ClassPolicy, Isolation, Manifest, check_handler_name};
pub use network::{HostPattern, NetworkRules, Refusal};
pub use place::Place;
pub use schedule::{Missed, Schedule, Timing};
pub use secrets::{Mask, SecretSource};
pub use terms::{Granted, GrantedFolder, Quotas, Terms};
pub use units::{Period, Rate, Size};
