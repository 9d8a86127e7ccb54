//! How a component is named, and how large it may be.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

pub const MAX_COMPONENT_BYTES: u64 = 64 << 20;

/// The SHA-256 of a component, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    pub fn of(wasm: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(wasm)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A digest from Redis becomes part of a file name.
impl TryFrom<String> for Digest {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        ensure!(text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit()), "not a SHA-256 digest");
        Ok(Self(text))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}
