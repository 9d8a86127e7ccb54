//! Components and the parts of scripts, stored by digest as lists of chunks so that no call is large.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use bytes::Bytes;
use redis::cmd;
use serde_json::json;

use super::Registry;
use crate::config::{Blob, Blobs, Digest, Engine, MAX_BLOB_BYTES};
use crate::store::script::Script;

static UPLOAD: LazyLock<Script> = LazyLock::new(|| Script::once(&[include_str!("lua/upload.lua")]));

const CHUNK_BYTES: usize = 512 << 10;
/// How long an upload outlives a deploy that never committed it.
const UNCOMMITTED_SECONDS: u64 = 3600;

impl Registry {
    pub(super) fn blob_key(&self, digest: &Digest) -> String {
        self.key(&format!("component:{digest}"))
    }

    /// A copy of the wrong length does not count, so that deploying again mends it.
    async fn has(&self, blob: &Blob) -> Result<bool> {
        let chunks: u64 = self.redis.query(cmd("LLEN").arg(self.blob_key(&blob.digest))).await?;
        Ok(chunks > 0 && chunks == blob.size.div_ceil(CHUNK_BYTES as u64))
    }

    /// Fetches and stores the blob, unless it is here already.
    pub async fn upload(&self, blob: &Blob, from: &dyn Blobs) -> Result<()> {
        if self.has(blob).await? {
            return Ok(());
        }
        let keys = [self.key(&format!("upload:{}", crate::job::random_uid())), self.blob_key(&blob.digest)];
        let bytes = from.fetch(blob).await?;
        let chunks = bytes.len().div_ceil(CHUNK_BYTES);
        for (index, chunk) in bytes.chunks(CHUNK_BYTES).enumerate() {
            let mut call = self.call(&keys);
            call.blob(bytes.slice_ref(chunk));
            let request = json!({ "index": index, "chunks": chunks, "keep": UNCOMMITTED_SECONDS });
            call.run::<()>(&self.redis, &UPLOAD, &request).await?;
        }
        Ok(())
    }

    /// The blobs that a script shares with others. A component has none.
    pub(super) async fn parts_of(&self, digest: &Digest) -> Result<Vec<Digest>> {
        let parts: Option<String> = self.redis.query(cmd("HGET").arg(self.key("parts")).arg(digest.as_str())).await?;
        parts.unwrap_or_default().split_whitespace().map(|part| part.to_owned().try_into()).collect()
    }

    /// The engine that someone made by this recipe, if it is still here.
    pub async fn engine(&self, recipe: &str) -> Result<Option<Engine>> {
        let json: Option<String> = self.redis.query(cmd("HGET").arg(self.key("engines")).arg(recipe)).await?;
        let Some(engine) = json.and_then(|json| serde_json::from_str::<Engine>(&json).ok()) else { return Ok(None) };
        Ok((self.has(&engine.code).await? && self.has(&engine.library).await?).then_some(engine))
    }

    /// Two builds by one recipe differ in their bytes, so later deploys take this one.
    pub async fn offer_engine(&self, recipe: &str, engine: &Engine) -> Result<()> {
        self.redis.query(cmd("HSET").arg(self.key("engines")).arg(recipe).arg(serde_json::to_string(engine)?)).await
    }
}

#[async_trait::async_trait]
impl Blobs for Registry {
    async fn fetch(&self, blob: &Blob) -> Result<Bytes> {
        let (key, mut bytes) = (self.blob_key(&blob.digest), Vec::new());
        for index in 0..blob.size.min(MAX_BLOB_BYTES).div_ceil(CHUNK_BYTES as u64) {
            let chunk: Option<Vec<u8>> = self.redis.query(cmd("LINDEX").arg(&key).arg(index)).await?;
            bytes.extend(chunk.unwrap_or_default());
        }
        ensure!(Digest::of(&bytes) == blob.digest, "its code is missing from Redis or damaged; deploy it again");
        Ok(bytes.into())
    }
}
