//! Write jobcell handlers in Rust.
//!
//! A handler is a plain function from a serde type to a [`Result`]. [`handlers!`] gives each one
//! its job class, and makes the crate a component.
//!
//! ```
//! use jobcell_guest::{Failure, Result, json};
//!
//! jobcell_guest::handlers! {
//!     "port.parse" => parse,
//! }
//!
//! #[derive(serde::Deserialize)]
//! struct Params {
//!     port: String,
//! }
//!
//! fn parse(params: Params) -> Result<u16> {
//!     // A bare `?` would retry the job, and no retry can mend this one.
//!     params.port.parse().map_err(Failure::discard)
//! }
//!
//! # fn main() {
//! assert_eq!(HANDLERS.call("port.parse", json!({"port": "6379"})), Ok(json!(6379)));
//! # }
//! ```
//!
//! A job reaches the world through [`http`], [`net`], [`settings`], [`kv`], [`push`], [`checkpoint`],
//! [`progress`] and [`log`]. A component imports only those that it calls. Their errors are
//! [`std::io::Error`]s, so `?` retries the job. In native tests, [`testing`] stands in for the worker.

#![warn(missing_docs)]

#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod bindings;
pub mod checkpoint;
mod failure;
mod follow_up;
mod handler;
pub mod http;
mod job;
pub mod kv;
pub mod log;
pub mod net;
mod router;
pub mod settings;
#[cfg_attr(target_family = "wasm", path = "sys/wasm/mod.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "sys/native.rs")]
mod sys;
pub mod testing;

pub use failure::{Failure, Result};
pub use follow_up::{FollowUp, push, push_batch};
pub use handler::Handler;
pub use job::Job;
pub use router::Router;
pub use serde_json::{Value, json};

/// Says how far the job has got, for `jobs show` and `push --wait`. It is cheap: only the latest report is sent.
pub fn progress(done: u64, total: impl Into<Option<u64>>, note: &str) {
    sys::progress(done, total.into(), note);
}

/// Serves each job class with a [`Handler`], and exports them as a component. Use it once a crate.
///
/// A class that ends in `*` is a prefix. An exact class beats the longest prefix, and a leading
/// backslash is ignored. The routes are left in a [`Router`] named `HANDLERS`, for tests to call.
#[macro_export]
macro_rules! handlers {
    ($($class:expr => $handler:expr),+ $(,)?) => {
        /// The job classes that this component serves.
        pub static HANDLERS: $crate::Router = $crate::Router::new(&[
            $(($class, |job| $crate::Handler::handle(&$handler, job))),+
        ]);

        #[cfg(target_family = "wasm")]
        const _: () = {
            struct Component;

            impl $crate::bindings::Routed for Component {
                const ROUTER: &$crate::Router = &HANDLERS;
            }

            type Export = $crate::bindings::Export<Component>;
            $crate::bindings::export!(Export with_types_in $crate::bindings);
        };
    };
}
