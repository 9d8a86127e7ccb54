//! Lines in the worker's log, tagged with the job.
//!
//! ```
//! jobcell_guest::log::warn(format_args!("skipped {} rows", 3));
//! ```

use std::fmt::Display;

use crate::sys;

/// How much a line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Logs a detail, which a worker shows only when asked to.
pub fn debug(message: impl Display) {
    sys::log(Level::Debug, &message.to_string());
}

/// Logs something that happened.
pub fn info(message: impl Display) {
    sys::log(Level::Info, &message.to_string());
}

/// Logs something that may need attention.
pub fn warn(message: impl Display) {
    sys::log(Level::Warn, &message.to_string());
}

/// Logs something that went wrong. It does not fail the job.
pub fn error(message: impl Display) {
    sys::log(Level::Error, &message.to_string());
}
