//! All that touches Redis. Nothing here knows of WebAssembly.

mod address;
mod connection;
mod counters;
mod diagnosis;
pub mod queue;
mod receipts;
pub mod registry;
mod script;
mod server_info;
mod subscription;
mod topology;

pub use address::Address;
pub use connection::Redis;
pub use queue::Queue;
pub use registry::Registry;
pub use server_info::{Eviction, ServerInfo};

/// The version of every key that jobcell stores. Data in a later format is refused.
pub const FORMAT: u32 = 1;
