//! The handler's settings, and the secrets that the operator maps to it. They share one set of keys.

use std::io;

use crate::sys;

/// A setting or secret that may be missing.
pub fn get(key: &str) -> io::Result<Option<String>> {
    sys::setting(key)
}

/// A setting or secret that the job cannot do without.
pub fn require(key: &str) -> io::Result<String> {
    get(key)?.ok_or_else(|| {
        let fix = "add it to `settings` in handler.toml, or to `settings` or `secrets` in jobcell.toml";
        io::Error::new(io::ErrorKind::NotFound, format!("`{key}` is not set; {fix}"))
    })
}
