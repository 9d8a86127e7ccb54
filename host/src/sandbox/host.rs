//! The sandbox as the rest of jobcell sees it.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::code::Code;
use super::compiler::Input;
use super::engine::Layout;
use super::guard::Endpoints;
use super::machine::machine_memory;
use super::program::{IDLE_INSTANCES, IdleInstances, Program};
use super::runtime::Runtime;
use super::script::{Owner, Scripts};
use super::trial;
use crate::archive;
use crate::config::{Blob, Blobs, EffectiveConfig};
use crate::share::HandlerId;

pub struct Sandbox {
    runtime: Arc<Runtime>,
    scripts: Scripts,
    idle: Arc<IdleInstances>,
}

impl Sandbox {
    /// Makes room for `concurrency` jobs at once, which together may use `memory_budget` bytes.
    pub fn new(concurrency: usize, memory_budget: u64, forbidden: Endpoints) -> Result<Arc<Self>> {
        let runtime = Arc::new(Runtime::new(concurrency + IDLE_INSTANCES, memory_budget, forbidden)?);
        Ok(Arc::new(Self { scripts: Scripts::new(&runtime), runtime, idle: Arc::default() }))
    }

    /// A sandbox for checking a component, or for running one job.
    pub fn single() -> Result<Arc<Self>> {
        Self::new(1, machine_memory(), Arc::new(Vec::new))
    }

    /// Loads a component or a script, and fetches only what the cache lacks.
    pub async fn load(&self, blob: &Blob, owner: &Owner, blobs: &dyn Blobs) -> Result<Code> {
        let (runtime, digest, fetched) = (&self.runtime, &blob.digest, tokio::sync::OnceCell::new());
        let fetch = || async { fetched.get_or_try_init(|| blobs.fetch(blob)).await.cloned() };
        let is_script = match runtime.cached_as_script(digest) {
            Some(is_script) => is_script,
            None => archive::is_compressed(&fetch().await?),
        };
        if is_script {
            let source = runtime.archive(digest, fetch()).await.context("its source cannot be read")?;
            return self.scripts.load(digest, source, owner, blobs).await;
        }
        let (component, _) =
            runtime.compiled(digest, Input::Component, &owner.payer, fetch(), Runtime::open_component).await?;
        Code::check(&component, &runtime.linker)
    }

    /// Why no more handlers can be loaded, if that is so.
    pub fn cache_trouble(&self) -> Option<String> {
        self.runtime.cache.trouble()
    }

    /// Takes a component through all that a handler goes through.
    pub async fn try_itself(&self) -> Result<()> {
        trial::run(&self.runtime).await
    }

    pub fn program(&self, handler: HandlerId, code: Code, config: Arc<EffectiveConfig>) -> Program {
        Program::new(&self.runtime, &self.idle, handler, code, config)
    }

    pub fn memory_for_jobs(&self) -> u64 {
        self.runtime.memory_for_jobs
    }

    /// Instances that wait to be reused live in whatever memory no task has.
    pub fn fit_idle_instances_in(&self, free_memory: u64) {
        self.idle.fit_in(free_memory);
    }

    /// How many bytes of snapshots may be loaded at once. Those cannot leave the cache, which needs room for others.
    pub fn room_for_snapshots(&self) -> u64 {
        self.runtime.cache.limit() / 2
    }

    /// Deletes from the cache what was made from these blobs.
    pub fn evict(&self, digests: &BTreeSet<&str>) {
        self.runtime.evict(digests);
    }

    /// Whether instances come from the pool, which is several times faster than mapping each anew.
    pub fn is_pooled(&self) -> bool {
        self.runtime.layout == Layout::Pooled
    }
}
