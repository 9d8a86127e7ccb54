//! An engine, compiled and started. One copy serves all of a worker's scripts.

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use wasmtime::component::Component;

use super::snapshot::Snapshot;
use super::top_level::TopLevel;
use crate::config::{Blobs, Engine};
use crate::job::Policy;
use crate::sandbox::allotment::Payer;
use crate::sandbox::compiler::Input;
use crate::sandbox::runtime::Runtime;
use crate::sandbox::script_folder::ScriptFolder;

pub struct Interpreter {
    pub component: Component,
    pub folder: ScriptFolder,
    pub started: Snapshot,
    /// Keeps the compiled code in the cache.
    _entry: File,
}

impl Interpreter {
    pub async fn start(runtime: &Arc<Runtime>, engine: &Engine, payer: &Payer, blobs: &dyn Blobs) -> Result<Self> {
        let (code, fetched) = (&engine.code, tokio::sync::OnceCell::new());
        let fetch = || async { fetched.get_or_try_init(|| blobs.fetch(code)).await.cloned() };
        let (component, entry) =
            runtime.compiled(&code.digest, Input::EngineCode, payer, fetch(), Runtime::open_component).await?;
        let first = runtime.compiled(&code.digest, Input::EngineMemory, payer, fetch(), Snapshot::open).await?;
        let library = runtime.archive(&engine.library.digest, blobs.fetch(&engine.library)).await?;
        let folder = ScriptFolder::default().with("engine", Some(&library));

        let mut top_level = TopLevel::new(runtime, &component, &first, payer, folder.clone())?;
        let start = async move |name: String| {
            top_level.start(&Policy::default()).await?;
            top_level.save(&name).await
        };
        let started = runtime.snapshot(runtime.snapshot_name(&code.digest, engine), payer.handler, start).await?;
        Ok(Self { component, folder, started, _entry: entry })
    }
}
