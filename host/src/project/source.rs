//! What `deploy` and `run` are pointed at: a project's folder, or a component.

use std::path::Path;

use anyhow::{Result, ensure};

use super::build;
use crate::config::Manifest;
use crate::sandbox::read_component;

pub struct Source<'a>(pub &'a Path);

impl Source<'_> {
    /// A folder's `handler.toml`, or for a bare component, no more than a name.
    pub fn manifest(&self) -> Result<Manifest> {
        let path = self.0;
        ensure!(path.exists(), "there is no {}; give a handler's folder or a .wasm file", path.display());
        let (mut manifest, name) = if path.is_dir() {
            let file = path.join(Manifest::FILE_NAME);
            ensure!(
                file.exists(),
                "there is no {}; run this in a handler's folder, or make one with `jobcell new`",
                file.display()
            );
            (Manifest::read(&file)?, path.canonicalize()?.file_name().map(ToOwned::to_owned))
        } else {
            (Manifest::default(), path.file_stem().map(ToOwned::to_owned))
        };
        if manifest.name.is_empty() {
            manifest.name = name.unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(manifest)
    }

    /// Builds first, if it is a folder.
    pub async fn component(&self) -> Result<Vec<u8>> {
        let path = self.0.to_owned();
        tokio::task::spawn_blocking(move || read_component(&if path.is_dir() { build(&path)? } else { path })).await?
    }
}
