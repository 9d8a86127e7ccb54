//! From a stored blob to code that is checked against the interface and linked.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker};

use super::Sandbox;
use super::bindings::exports::jobcell::job::run;
use super::compiler::Input;
use super::script::{Interpreter, Owner};
use super::script_folder::ScriptFolder;
use super::state::State;
use crate::archive;
use crate::config::{Blob, Blobs};

const RUN_INTERFACE: &str = "jobcell:job/run@0.1.0";

pub struct Code {
    pub(super) linked: InstancePre<State>,
    pub(super) exports: run::GuestIndices,
    /// The rest are a script's.
    pub(super) script_folder: Option<ScriptFolder>,
    pub(super) snapshot_bytes: u64,
    pub(super) _interpreter: Option<Arc<Interpreter>>,
}

impl Sandbox {
    /// Loads a component or a script, and fetches only what the cache lacks.
    pub async fn load(self: &Arc<Self>, blob: &Blob, owner: &Owner, blobs: &dyn Blobs) -> Result<Code> {
        let (digest, fetched) = (&blob.digest, tokio::sync::OnceCell::new());
        let fetch = || async { fetched.get_or_try_init(|| blobs.fetch(blob)).await.cloned() };
        let is_script = match self.cached_as_script(digest) {
            Some(is_script) => is_script,
            None => archive::is_compressed(&fetch().await?),
        };
        if is_script {
            let source = self.archive(digest, fetch()).await.context("its source cannot be read")?;
            return self.load_script(digest, source, owner, blobs).await;
        }
        let (component, _) = self.compiled(digest, Input::Component, fetch(), Self::open_component).await?;
        self.check(&component, &self.linker)
    }

    pub(super) fn check(&self, component: &Component, linker: &Linker<State>) -> Result<Code> {
        let interface = component.get_export_index(None, RUN_INTERFACE);
        let handle = interface.and_then(|interface| component.get_export(Some(&interface), "handle"));
        let Some((ComponentItem::ComponentFunc(handle), _)) = handle else {
            let component_type = component.component_type();
            let exports: Vec<_> = component_type.exports(component.engine()).map(|(name, _)| name).collect();
            bail!(
                "the component does not export `handle` in {RUN_INTERFACE} (it exports {exports:?}); \
                 start from `jobcell new`, or build against wit/job.wit"
            );
        };
        let linked = linker.instantiate_pre(component).map_err(|error| {
            anyhow!(
                "{error:#}; a handler may import only WASI 0.2 and what docs/handlers.md lists, so remove that import"
            )
        })?;
        handle.typecheck::<(run::Job,), (Result<Option<String>, run::Failure>,)>(&linked.instance_type()).map_err(
            |error| anyhow!("the component's `handle` has the wrong type ({error:#}); build it against wit/job.wit"),
        )?;
        let exports = run::GuestIndices::new(&linked)?;
        Ok(Code { linked, exports, script_folder: None, snapshot_bytes: 0, _interpreter: None })
    }
}
