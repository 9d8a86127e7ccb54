//! A handler's code on its way to a sandbox or to Redis: a component, or a script with its parts.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use crate::archive::{self, Files};
use crate::config::{Blob, Blobs, Digest, Engine, MAX_BLOB_BYTES, Manifest, Script};
use crate::sandbox::{Owner, Sandbox};
use crate::store::Registry;

pub struct Artifact {
    pub blob: Blob,
    /// Those that it shares with other scripts.
    pub parts: Vec<Blob>,
    engine: Option<FoundEngine>,
    contents: HashMap<Digest, Bytes>,
}

pub struct FoundEngine {
    pub recipe: String,
    pub engine: Engine,
    pub blobs: Box<dyn Blobs + Send>,
}

impl Artifact {
    pub fn component(wasm: Bytes) -> Self {
        let blob = Blob::of(&wasm);
        Self { contents: [(blob.digest.clone(), wasm)].into(), blob, parts: Vec::new(), engine: None }
    }

    pub fn script(entry: &str, mut source: Files, packages: Option<Bytes>, found: FoundEngine) -> Result<Self> {
        let packages = packages.map(|packages| (Blob::of(&packages), packages));
        let blob = packages.as_ref().map(|(blob, _)| blob.clone());
        let script = Script { entry: entry.to_owned(), engine: found.engine.clone(), packages: blob };
        source.insert(Script::FILE_NAME.to_owned(), serde_json::to_vec(&script)?.into());
        let mut artifact =
            Self { parts: script.parts(), engine: Some(found), ..Self::component(archive::pack(&source)?) };
        artifact.contents.extend(packages.map(|(blob, packages)| (blob.digest, packages)));
        ensure!(
            artifact.contents.values().all(|contents| contents.len() as u64 <= MAX_BLOB_BYTES),
            "the packages are over 256 MiB when compressed; use fewer"
        );
        Ok(artifact)
    }

    pub fn is_script(&self) -> bool {
        self.engine.is_some()
    }

    /// Loads it here, under the limits that `manifest` asks for. That runs a script's top level.
    pub async fn check(&self, manifest: &Manifest) -> Result<()> {
        Sandbox::single()?.load(&self.blob, &Owner::new(&manifest.name, &manifest.policies()), self).await.map(drop)
    }

    pub async fn upload(&self, registry: &Registry) -> Result<()> {
        for blob in self.parts.iter().chain([&self.blob]) {
            registry.upload(blob, self).await?;
        }
        match &self.engine {
            Some(found) => registry.offer_engine(&found.recipe, &found.engine).await,
            None => Ok(()),
        }
    }
}

#[async_trait::async_trait]
impl Blobs for Artifact {
    async fn fetch(&self, blob: &Blob) -> Result<Bytes> {
        match self.contents.get(&blob.digest) {
            Some(contents) => Ok(contents.clone()),
            None => self.engine.as_ref().context("a component has no parts")?.blobs.fetch(blob).await,
        }
    }
}
