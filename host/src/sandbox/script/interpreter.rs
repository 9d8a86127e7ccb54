//! An engine, compiled and started. One copy serves all of a worker's scripts.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result};
use wasmtime::component::Component;

use super::snapshot::Snapshot;
use super::top_level::TopLevel;
use crate::config::{Blobs, Digest, Engine};
use crate::job::Policy;
use crate::sandbox::Sandbox;
use crate::sandbox::compiler::Input;
use crate::sandbox::script_folder::ScriptFolder;

pub struct Interpreter {
    pub component: Component,
    pub folder: ScriptFolder,
    pub started: Snapshot,
    /// Keeps the compiled code in the cache.
    _entry: File,
}

impl Sandbox {
    pub(super) async fn interpreter(self: &Arc<Self>, engine: &Engine, blobs: &dyn Blobs) -> Result<Arc<Interpreter>> {
        let digest = Digest::of_inputs(engine);
        self.interpreters.get_or_load(&digest, self.start(engine, blobs)).await.context("cannot start its engine")
    }

    async fn start(self: &Arc<Self>, engine: &Engine, blobs: &dyn Blobs) -> Result<Interpreter> {
        let (code, fetched) = (&engine.code, tokio::sync::OnceCell::new());
        let fetch = || async { fetched.get_or_try_init(|| blobs.fetch(code)).await.cloned() };
        let (component, entry) = self.compiled(&code.digest, Input::EngineCode, fetch(), Self::open_component).await?;
        let first = self.compiled(&code.digest, Input::EngineMemory, fetch(), Snapshot::open).await?;
        let library = self.archive(&engine.library.digest, blobs.fetch(&engine.library)).await?;
        let folder = ScriptFolder::default().with("engine", Some(&library));

        let mut top_level = TopLevel::new(self, &component, &first, "engine", folder.clone())?;
        let sandbox = self.clone();
        let start = async move |name: String| {
            top_level.start(&Policy::default()).await?;
            top_level.save(&sandbox, &name).await
        };
        let started = self.snapshot(self.snapshot_name(&code.digest, engine), start).await?;
        Ok(Interpreter { component, folder, started, _entry: entry })
    }
}
