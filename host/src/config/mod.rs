//! The two files that users write: `handler.toml` asks, and `jobcell.toml` grants.

mod blob;
mod cron;
mod effective;
mod file;
mod grants;
mod manifest;
mod network;
mod place;
mod policy_keys;
mod redis_url;
mod schedule;
mod secrets;
mod units;

pub use blob::{Blob, Blobs, Digest, Engine, MAX_BLOB_BYTES, MAX_COMPONENT_BYTES, Script};
pub use effective::{EffectiveConfig, Granted, GrantedFolder, NotProvided, Quotas};
pub use grants::{Folder, Grant, OperatorFile};
pub use manifest::{ClassPolicy, Isolation, Manifest, check_handler_name};
pub use network::{HostPattern, NetworkRules, Refusal};
pub use place::Place;
pub(crate) use policy_keys::with_policy_keys;
pub use redis_url::{RedisUrl, Sentinel};
pub use schedule::{Missed, Schedule, Timing};
pub use secrets::{Mask, SecretSource};
pub use units::{Period, Rate, Size};
