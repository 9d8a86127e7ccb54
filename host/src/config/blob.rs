//! How code is named: by its content, whether it is a component or a part of a script.

use std::fmt;

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

pub const MAX_COMPONENT_BYTES: u64 = 64 << 20;
pub const MAX_BLOB_BYTES: u64 = 256 << 20;

/// Names some stored bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

impl Blob {
    pub fn of(bytes: &[u8]) -> Self {
        Self { digest: Digest::of(bytes), size: bytes.len() as u64 }
    }
}

/// An interpreter that scripts share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Engine {
    /// A component of the world `jobcell:job/engine`, compressed.
    pub code: Blob,
    /// An archive of its standard library and the SDK.
    pub library: Blob,
}

/// What a script's source runs with. The archive of that source has it in [`Script::FILE_NAME`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Script {
    /// The file whose top level is run.
    pub entry: String,
    pub engine: Engine,
    pub packages: Option<Blob>,
}

impl Script {
    pub const FILE_NAME: &str = "script.json";

    /// The blobs that other scripts may have too.
    pub fn parts(&self) -> Vec<Blob> {
        [&self.engine.code, &self.engine.library].into_iter().chain(&self.packages).cloned().collect()
    }
}

/// Somewhere to get blobs from.
#[async_trait::async_trait]
pub trait Blobs: Sync {
    /// The bytes have been checked against the digest.
    async fn fetch(&self, blob: &Blob) -> Result<Bytes>;
}

/// A SHA-256, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// Names something by all that it is made from.
    pub fn of_inputs(inputs: &impl Serialize) -> Self {
        Self::of(&serde_json::to_vec(inputs).expect("inputs are plain data"))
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
