//! Compiled code on the local disk, by component and engine.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use tokio::sync::{Mutex, OwnedMutexGuard};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::config::Digest;

const UNUSED_FOR: Duration = Duration::from_hours(14 * 24);

pub struct Cache {
    folder: PathBuf,
    engine: u64,
    loading: parking_lot::Mutex<std::collections::HashMap<Digest, Arc<Mutex<()>>>>,
}

impl Cache {
    pub fn open(engine: &Engine) -> Result<Self> {
        const FIX: &str = "set JOBCELL_CACHE_DIR to a folder that only this user can write";
        let folder = std::env::var_os("JOBCELL_CACHE_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("jobcell")));
        let folder = folder.with_context(|| format!("there is no home folder for the compile cache; {FIX}"))?;
        let about = DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| fs::metadata(&folder));
        let about = about.with_context(|| format!("cannot make the compile cache {}; {FIX}", folder.display()))?;
        // Whoever can write here can run native code in the worker.
        ensure!(
            about.uid() == rustix::process::geteuid().as_raw() && about.mode() & 0o022 == 0,
            "others can write to the compile cache {}; {FIX}",
            folder.display()
        );
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let cache = Self { folder, engine: hasher.finish(), loading: Default::default() };
        cache.sweep();
        Ok(cache)
    }

    fn path(&self, digest: &Digest) -> PathBuf {
        self.folder.join(format!("{digest}-{:016x}.cwasm", self.engine))
    }

    /// Keeps two loads of one component from both compiling it.
    pub async fn lock(&self, digest: &Digest) -> OwnedMutexGuard<()> {
        let lock = {
            let mut loading = self.loading.lock();
            loading.retain(|_, lock| Arc::strong_count(lock) > 1);
            loading.entry(digest.clone()).or_default().clone()
        };
        lock.lock_owned().await
    }

    pub fn load(&self, engine: &Engine, digest: &Digest) -> Result<Component> {
        let path = self.path(digest);
        File::open(&path)?.set_modified(SystemTime::now())?;
        // SAFETY: only this user can write to the folder, only our compiler's output is put there,
        // and a file is renamed into place whole and never changed.
        Ok(unsafe { Component::deserialize_file(engine, path) }?)
    }

    pub fn temporary(&self) -> Result<NamedTempFile> {
        let file = tempfile::Builder::new().suffix(".cwasm").tempfile_in(&self.folder);
        file.with_context(|| format!("cannot write to the compile cache {}", self.folder.display()))
    }

    pub fn keep(&self, digest: &Digest, compiled: NamedTempFile) -> Result<()> {
        compiled.persist(self.path(digest))?;
        Ok(())
    }

    pub fn remove(&self, digest: &Digest) {
        let _ = fs::remove_file(self.path(digest));
    }

    /// Deletes what older engines, local builds and killed compilers have left.
    fn sweep(&self) {
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let age = file.metadata().and_then(|about| about.modified()).ok().and_then(|time| time.elapsed().ok());
            if file.path().extension().is_some_and(|extension| extension == "cwasm") && age > Some(UNUSED_FOR) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}
