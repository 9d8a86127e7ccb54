//! State that a later attempt can read, so that a long job resumes after a failure, a crash or a deploy.
//!
//! ```
//! use jobcell_guest::checkpoint;
//!
//! let first: u32 = checkpoint::load()?.unwrap_or(0);
//! for page in first..10 {
//!     checkpoint::save(&(page + 1))?;
//! }
//! # std::io::Result::Ok(())
//! ```

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys;

/// What this job last saved. It fails if that does not fit `T`, as when a deploy has changed the type.
pub fn load<T: DeserializeOwned>() -> io::Result<Option<T>> {
    let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, format!("invalid checkpoint: {error}"));
    sys::checkpoint().map(|json| serde_json::from_str(&json).map_err(invalid)).transpose()
}

/// Saves up to 1 MiB of JSON. It is in Redis when this returns, and is deleted when the job ends.
pub fn save(state: &impl Serialize) -> io::Result<()> {
    sys::save_checkpoint(&serde_json::to_string(state)?);
    Ok(())
}
