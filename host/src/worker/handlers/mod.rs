//! The handlers that this worker knows of, and their versions.

mod canary;
mod catalog;
mod version;

pub use canary::judge_canaries;
pub use catalog::{Catalog, Handler};
pub use version::LoadedVersion;
