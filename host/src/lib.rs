//! jobcell takes jobs from Redis and runs each in its own WebAssembly sandbox.
//!
//! | module | holds |
//! | --- | --- |
//! | [`job`] | entries, policies, outcomes, and the rule that turns an outcome into a settlement |
//! | [`config`] | what a handler asks for, and what the operator grants |
//! | [`store`] | all that touches Redis |
//! | `sandbox` | all that touches wasmtime |
//! | `worker` | the loops that join the two |
//! | `ops` | what an operator asks for |
//! | `project` | a handler's source folder |
//! | `web` | the dashboard, metrics and health checks |
//! | `cli` | the `jobcell` command |
//!
//! With `default-features = false` only the first three are built, which is all that a producer needs:
//!
//! ```no_run
//! use jobcell::{NewJob, Queue, Redis};
//!
//! # async fn push() -> anyhow::Result<()> {
//! let redis = Redis::connect("redis://127.0.0.1:6379").await?;
//! let queue = Queue::open(&redis, "quiote_queue").await?;
//! queue.push(NewJob::new("greet", &serde_json::json!({ "name": "Ada" }))?).await?;
//! # Ok(()) }
//! ```

pub mod config;
pub mod job;
pub mod store;
pub mod text;

#[cfg(feature = "runner")]
mod archive;
#[cfg(feature = "runner")]
mod cache;
#[cfg(feature = "runner")]
pub mod cli;
#[cfg(feature = "runner")]
pub mod ops;
#[cfg(feature = "runner")]
pub mod project;
#[cfg(feature = "runner")]
pub mod sandbox;
#[cfg(feature = "runner")]
mod throttle;
#[cfg(feature = "runner")]
pub mod web;
#[cfg(feature = "runner")]
pub mod worker;

pub use job::{JobResult, NewJob};
pub use store::{Queue, Redis};
