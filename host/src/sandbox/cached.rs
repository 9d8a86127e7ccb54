//! What the sandbox makes of a blob and keeps in the cache. Each entry's name starts with the blob's digest.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use tokio::task::spawn_blocking;
use wasmtime::component::Component;

use super::allotment::Payer;
use super::compiler::{self, Input};
use super::runtime::Runtime;
use crate::archive::{self, Archive};
use crate::cache::BOOT;
use crate::config::Digest;

fn archive_name(digest: &Digest) -> String {
    format!("{digest}-{}.tar", *BOOT)
}

impl Runtime {
    fn compiled_name(&self, digest: &Digest, input: Input) -> String {
        format!("{digest}-{}-{:016x}.cwasm", input.name(), self.compatibility)
    }

    /// `None` if the cache has neither a script's source nor a component with this digest.
    pub(super) fn cached_as_script(&self, digest: &Digest) -> Option<bool> {
        let has = |name: String| self.cache.folder().join(name).exists();
        has(archive_name(digest)).then_some(true).or(has(self.compiled_name(digest, Input::Component)).then_some(false))
    }

    /// Opens the compiler's output with `open`. If the cache has none that opens, it compiles what `fetch` gives.
    pub(super) async fn compiled<T: Send + 'static>(
        self: &Arc<Self>,
        digest: &Digest,
        input: Input,
        payer: &Payer,
        fetch: impl Future<Output = Result<Bytes>>,
        open: fn(&Self, &str) -> Result<T>,
    ) -> Result<T> {
        let name = self.compiled_name(digest, input);
        let open = || async {
            let (runtime, name) = (self.clone(), name.clone());
            spawn_blocking(move || open(&runtime, &name)).await?
        };
        let _alone = self.cache.lock(&name).await;
        if let Ok(opened) = open().await {
            return Ok(opened);
        }
        let turn = self.loads.take(payer.handler).await;
        let (wasm, output) = (fetch.await?, self.cache.temporary()?);
        compiler::compile(self, &wasm, input, payer, output.as_file()).await?;
        drop(turn);
        let (runtime, kept_as) = (self.clone(), name.clone());
        let _kept = spawn_blocking(move || runtime.cache.keep(&kept_as, output)).await??;
        open().await.context("the component is more than a job may be given")
    }

    /// Also returns its entry in the cache.
    pub(super) fn open_component(&self, name: &str) -> Result<(Component, File)> {
        let (entry, engine) = (self.cache.get(name)?, self.linker.engine());
        // SAFETY: only this user can write to the cache, and what has such a name there is our compiler's output.
        let component = match self.cache.can_map_code() {
            true => unsafe { Component::deserialize_file(engine, self.cache.folder().join(name)) },
            false => unsafe { Component::deserialize(engine, archive::map(&entry)?) },
        };
        Ok((component?, entry))
    }

    pub(super) async fn archive(
        self: &Arc<Self>,
        digest: &Digest,
        fetch: impl Future<Output = Result<Bytes>>,
    ) -> Result<Arc<Archive>> {
        let load = async {
            let (runtime, name) = (self.clone(), archive_name(digest));
            let file = match self.cache.get(&name) {
                Ok(file) => file,
                Err(_) => {
                    let packed = fetch.await?;
                    let unpack = move |file: &mut File| archive::decompress(&packed, file);
                    spawn_blocking(move || runtime.cache.put_with(&name, unpack)).await??
                }
            };
            spawn_blocking(move || Archive::new(archive::map(&file)?)).await?
        };
        self.archives.get_or_load(digest, load).await
    }

    /// Deletes all that was made of these blobs.
    pub fn evict(&self, digests: &BTreeSet<&str>) {
        if !digests.is_empty() {
            self.cache.remove(|name| name.split(['-', '.']).next().is_some_and(|digest| digests.contains(digest)));
        }
    }
}
