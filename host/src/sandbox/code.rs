//! From a file's bytes to code that is checked against the interface and linked.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;
use wasmtime::wasmparser::Parser;

use super::bindings::CapableHandlerPre;
use super::bindings::exports::jobcell::job::run;
use super::state::State;
use super::{Sandbox, compiler};
use crate::config::{Digest, MAX_COMPONENT_BYTES};

const RUN_INTERFACE: &str = "jobcell:job/run@0.1.0";

#[derive(Clone)]
pub struct Code(pub(super) CapableHandlerPre<State>);

/// Reads a file, and refuses one that is plainly not a component.
pub fn read_component(path: &Path) -> Result<Vec<u8>> {
    let (name, mut wasm) = (path.display(), Vec::new());
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_COMPONENT_BYTES + 1).read_to_end(&mut wasm))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        wasm.len() as u64 <= MAX_COMPONENT_BYTES,
        "{name} is over the 64 MiB limit for a component; build it for release, without debug info"
    );
    ensure!(
        !Parser::is_core_wasm(&wasm),
        "{name} is a core WebAssembly module, not a component; build it for wasm32-wasip2, as `jobcell build` does"
    );
    ensure!(
        Parser::is_component(&wasm),
        "{name} is not a WebAssembly component; give a handler's folder, or the .wasm file from `jobcell build`"
    );
    Ok(wasm)
}

impl Sandbox {
    /// Loads the component with this digest from the cache, or else compiles what `fetch` returns.
    pub async fn load(self: &Arc<Self>, digest: &Digest, fetch: impl Future<Output = Result<Vec<u8>>>) -> Result<Code> {
        let _alone = self.cache.lock(digest).await;
        if let Ok(component) = self.load_cached(digest).await {
            return self.link(&component);
        }
        let wasm = fetch.await?;
        ensure!(Digest::of(&wasm) == *digest, "the component does not match its digest; deploy it again");
        let output = self.cache.temporary()?;
        compiler::compile(&wasm, self.layout, output.as_file().try_clone()?).await?;
        self.cache.keep(digest, output)?;
        self.link(&self.load_cached(digest).await.context("the component is more than a job may be given")?)
    }

    /// Deletes a component's compiled code from the cache.
    pub fn evict(&self, digest: &Digest) {
        self.cache.remove(digest);
    }

    async fn load_cached(self: &Arc<Self>, digest: &Digest) -> Result<Component> {
        let (sandbox, digest) = (self.clone(), digest.clone());
        tokio::task::spawn_blocking(move || sandbox.cache.load(sandbox.linker.engine(), &digest)).await?
    }

    fn link(&self, component: &Component) -> Result<Code> {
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
        let linked = self.linker.instantiate_pre(component).map_err(|error| {
            anyhow!(
                "{error:#}; a handler may import only WASI 0.2 and what docs/handlers.md lists, so remove that import"
            )
        })?;
        handle.typecheck::<(run::Job,), (Result<Option<String>, run::Failure>,)>(&linked.instance_type()).map_err(
            |error| anyhow!("the component's `handle` has the wrong type ({error:#}); build it against wit/job.wit"),
        )?;
        Ok(Code(CapableHandlerPre::new(linked)?))
    }
}
