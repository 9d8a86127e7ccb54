//! A script's memory, as a file in the cache that each job maps copy-on-write.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use wasmtime::Module;
use wasmtime::component::Linker;

use crate::cache::BOOT;
use crate::config::Digest;
use crate::sandbox::flatten::SNAPSHOT_IMPORT;
use crate::sandbox::runtime::Runtime;
use crate::sandbox::state::State;
use crate::share::HandlerId;

pub struct Snapshot {
    module: Module,
    pub bytes: u64,
}

impl Snapshot {
    pub fn open(runtime: &Runtime, name: &str) -> Result<Self> {
        let file = runtime.cache.get(name)?;
        let bytes = file.metadata()?.len();
        // SAFETY: only this user can write to the cache, and what has such a name there was compiled by jobcell.
        let module = match runtime.cache.can_map_code() {
            true => unsafe { Module::deserialize_open_file(runtime.linker.engine(), file) },
            false => unsafe { Module::deserialize(runtime.linker.engine(), crate::archive::map(&file)?) },
        };
        Ok(Self { module: module?, bytes })
    }

    pub fn keep(runtime: &Runtime, name: &str, compiled: &[u8]) -> Result<Self> {
        let _kept = runtime.cache.put_with(name, |file| Ok(file.write_all(compiled)?))?;
        Self::open(runtime, name)
    }

    /// The sandbox's imports, and this memory.
    pub fn linker(&self, runtime: &Runtime) -> Result<Linker<State>> {
        let mut linker = runtime.linker.clone();
        linker.root().module(SNAPSHOT_IMPORT, &self.module)?;
        Ok(linker)
    }
}

impl Runtime {
    /// It is evicted along with the blob that has `digest`. It holds readings of the monotonic clock, so it suits one boot.
    pub(super) fn snapshot_name(&self, digest: &Digest, inputs: &impl serde::Serialize) -> String {
        format!("{digest}-{:.32}.snapshot", Digest::of_inputs(&(inputs, self.compatibility, &*BOOT)))
    }

    /// Opens a snapshot, or has `make` save it under that name. That runs guest code, so it gets a thread to itself.
    pub(super) async fn snapshot<Making: Future<Output = Result<Snapshot>>>(
        self: &Arc<Self>,
        name: String,
        handler: HandlerId,
        make: impl FnOnce(String) -> Making + Send + 'static,
    ) -> Result<Snapshot> {
        let _alone = self.cache.lock(&name).await;
        let (runtime, cached_as) = (self.clone(), name.clone());
        if let Ok(snapshot) = spawn_blocking(move || Snapshot::open(&runtime, &cached_as)).await? {
            return Ok(snapshot);
        }
        let (_thread, wanted) = (self.loads.take(handler).await, CancellationToken::new());
        let _while_awaited = wanted.clone().drop_guard();
        let made = spawn_blocking(move || Handle::current().block_on(wanted.run_until_cancelled(make(name))));
        made.await?.context("the snapshot is no longer wanted")?
    }
}
