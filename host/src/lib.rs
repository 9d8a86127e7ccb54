//! jobcell takes jobs from Redis and runs each in its own WebAssembly sandbox. This library pushes those jobs and reads
//! their results. With `default-features = false` it leaves the `jobcell` command out, and wasmtime with it.
//!
//! ```no_run
//! use jobcell::{NewJob, Queue, Redis};
//!
//! # async fn push() -> jobcell::Result<()> {
//! let redis = Redis::connect("redis://127.0.0.1:6379").await?;
//! let queue = Queue::open(&redis, "quiote_queue").await?;
//! queue.push(NewJob::new("greet", &serde_json::json!({ "name": "Ada" }))?).await?;
//! # Ok(()) }
//! ```

#![cfg_attr(not(feature = "internals"), warn(missing_docs))]
// The library alone uses only part of the store.
#![cfg_attr(not(feature = "runner"), allow(dead_code, unused_imports, unused_macros))]

mod client;
mod config;
mod error;
mod job;
mod store;
mod text;

#[cfg(feature = "runner")]
mod archive;
#[cfg(feature = "runner")]
mod cache;
#[cfg(feature = "runner")]
mod cli;
#[cfg(feature = "runner")]
mod ops;
#[cfg(feature = "runner")]
mod project;
#[cfg(feature = "runner")]
mod sandbox;
#[cfg(feature = "runner")]
mod share;
#[cfg(feature = "runner")]
mod throttle;
#[cfg(feature = "runner")]
mod web;
#[cfg(feature = "runner")]
mod worker;

#[cfg(feature = "runner")]
#[doc(hidden)]
pub use cli::main;
pub use client::{Consumer, Queue, Redis, Reservation};
pub use error::{Error, ErrorKind, Result};
pub use job::{Batch, Due, JobResult, Kind, NewJob};
pub use store::queue::{Driver, Durability, Pushed};

/// For jobcell's own tests of the store.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::config::{Missed, Schedule, Timing};
    pub use crate::job::*;
    pub use crate::store::Redis;
    pub use crate::store::queue::*;
}
