//! Components, stored by digest as lists of chunks so that no call is large.

use anyhow::{Result, ensure};
use redis::cmd;

use super::{Registry, Version};
use crate::config::{Digest, MAX_COMPONENT_BYTES};

const CHUNK_BYTES: usize = 512 << 10;
/// How long an upload outlives a deploy that never committed it.
const UNCOMMITTED_SECONDS: u64 = 3600;

impl Registry {
    pub(super) fn component_key(&self, digest: &Digest) -> String {
        self.key(&format!("component:{digest}"))
    }

    pub async fn upload(&self, digest: &Digest, wasm: &[u8]) -> Result<()> {
        let key = self.component_key(digest);
        if self.redis.query(cmd("EXISTS").arg(&key)).await? {
            return Ok(());
        }
        let partial = self.key(&format!("upload:{}", crate::job::random_uid()));
        for chunk in wasm.chunks(CHUNK_BYTES) {
            self.redis.query::<()>(cmd("RPUSH").arg(&partial).arg(chunk)).await?;
            self.redis.query::<()>(cmd("EXPIRE").arg(&partial).arg(UNCOMMITTED_SECONDS)).await?;
        }
        // A plain RENAME would put this expiry on a copy that another deploy has just committed.
        self.redis.query::<()>(cmd("RENAMENX").arg(&partial).arg(&key)).await?;
        self.redis.query(cmd("UNLINK").arg(&partial)).await
    }

    pub async fn download(&self, version: &Version) -> Result<Vec<u8>> {
        let (key, mut wasm) = (self.component_key(&version.digest), Vec::new());
        let size = version.size.min(MAX_COMPONENT_BYTES);
        for index in 0..size.div_ceil(CHUNK_BYTES as u64) {
            let chunk: Option<Vec<u8>> = self.redis.query(cmd("LINDEX").arg(&key).arg(index)).await?;
            wasm.extend(chunk.unwrap_or_default());
        }
        ensure!(Digest::of(&wasm) == version.digest, "its component is missing from Redis or damaged; deploy it again");
        Ok(wasm)
    }
}
