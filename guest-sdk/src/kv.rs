//! The handler's own key-value store. A write takes effect at once, and stays if the attempt fails.
//!
//! ```
//! use jobcell_guest::kv;
//!
//! kv::increment("visits", 2)?;
//! assert_eq!(kv::get("visits")?, Some(2));
//! # std::io::Result::Ok(())
//! ```

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys;

/// Reads a value as JSON.
pub fn get<T: DeserializeOwned>(key: &str) -> io::Result<Option<T>> {
    let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, format!("invalid value at `{key}`: {error}"));
    get_bytes(key)?.map(|json| serde_json::from_slice(&json).map_err(invalid)).transpose()
}

/// Writes a value as JSON.
pub fn set(key: &str, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    set_bytes(key, &serde_json::to_vec(value)?)
}

/// Reads a value as it is.
pub fn get_bytes(key: &str) -> io::Result<Option<Vec<u8>>> {
    sys::kv_get(key)
}

/// Writes a value as it is.
pub fn set_bytes(key: &str, value: &[u8]) -> io::Result<()> {
    sys::kv_set(key, value)
}

/// Removes a key, if it is there.
pub fn delete(key: &str) -> io::Result<()> {
    sys::kv_delete(key)
}

/// Adds to a counter in one atomic step, and returns the sum. A missing key counts as 0.
pub fn increment(key: &str, delta: u64) -> io::Result<u64> {
    sys::kv_increment(key, delta)
}

/// Every key, in order.
pub fn keys() -> io::Result<Vec<String>> {
    sys::kv_keys()
}
