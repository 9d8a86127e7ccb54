//! Finds the engine that this jobcell gives new scripts, or makes it, once, in the user's cache.

mod js;
mod python;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use super::language::Runtime;
use super::templates;
use super::tools::Tools;
use crate::archive::{self, Files};
use crate::cache::Cache;
use crate::config::{Blob, Blobs, Digest, Engine};
use crate::ops::artifact::FoundEngine;
use crate::store::Registry;

const INDEX_FILE: &str = "engine.json";
/// After which an engine of another jobcell is deleted.
const UNUSED_FOR: Duration = Duration::from_hours(14 * 24);

/// Where an engine may be already.
pub trait Registries {
    /// The one that is being deployed to. Its engine comes first, so that only one goes through it.
    fn target(&self) -> Option<&Registry>;

    /// One to try rather than make the engine.
    fn fallback(&self) -> impl Future<Output = Option<Registry>>;
}

/// What a recipe makes.
struct Made {
    component: Vec<u8>,
    library: Files,
}

pub async fn find(runtime: Runtime, registries: &impl Registries) -> Result<FoundEngine> {
    let recipe = format!("{}-{:.16}", runtime.folder_name(), fingerprint(runtime));
    let found = |engine, blobs| Ok(FoundEngine { recipe: recipe.clone(), engine, blobs });
    if let Some(registry) = registries.target()
        && let Some(engine) = registry.engine(&recipe).await?
    {
        return found(engine, Box::new(registry.clone()));
    }
    let local = LocalEngine(Cache::open()?.folder().join("engines").join(&recipe));
    if local.index().is_err() {
        if let Some(registry) = registries.fallback().await
            && let Ok(Some(engine)) = registry.engine(&recipe).await
        {
            return found(engine, Box::new(registry));
        }
        let local = local.clone();
        let made = tokio::task::spawn_blocking(move || local.make(runtime)).await?;
        made.with_context(|| format!("cannot make the {runtime} engine"))?;
    }
    found(local.index()?, Box::new(local))
}

/// Changes with anything that goes into the engine.
fn fingerprint(runtime: Runtime) -> Digest {
    let steps = match runtime {
        Runtime::Python => python::STEPS,
        Runtime::Js => js::STEPS,
    };
    let files = sources(runtime).into_iter().chain(templates::under("sdk", sdk(runtime)));
    Digest::of_inputs(&(steps, Vec::from_iter(files.map(|(path, contents)| (path, Digest::of(&contents))))))
}

fn sources(runtime: Runtime) -> Files {
    templates::files(&format!("engines/{}", runtime.folder_name())).into_iter().chain(templates::wit()).collect()
}

fn sdk(runtime: Runtime) -> Files {
    templates::files(&format!("sdk/{}", runtime.folder_name()))
}

/// A folder with an index, and each blob under its digest.
#[derive(Clone)]
struct LocalEngine(PathBuf);

impl LocalEngine {
    fn index(&self) -> Result<Engine> {
        let file = File::open(self.0.join(INDEX_FILE))?;
        // A cache in a container's image may be read-only.
        let _ = file.set_modified(std::time::SystemTime::now());
        Ok(serde_json::from_reader(std::io::BufReader::new(file))?)
    }

    fn make(&self, runtime: Runtime) -> Result<()> {
        let tools = Tools::open(&Cache::open()?)?;
        let _alone = tools.lock(&format!("the {runtime} engine"))?;
        if self.index().is_ok() {
            return Ok(());
        }
        let Made { component, library } = match runtime {
            Runtime::Python => python::make(&tools),
            Runtime::Js => js::make(&tools),
        }?;
        let [code, library] = [archive::compress(&component)?, archive::pack(&templates::under("engine", library))?];
        let engine = Engine { code: Blob::of(&code), library: Blob::of(&library) };
        let index = serde_json::to_vec(&engine)?.into();
        fs::create_dir_all(&self.0)?;
        // The index goes last, so that an engine that was cut short is made again.
        for (name, contents) in
            [(engine.code.digest.as_str(), code), (engine.library.digest.as_str(), library), (INDEX_FILE, index)]
        {
            let path = self.0.join(name);
            let written = fs::write(&path, contents).and_then(|()| File::open(&path)?.sync_all());
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        self.0.parent().into_iter().for_each(remove_unused);
        eprintln!("made the {runtime} engine in {}", self.0.display());
        Ok(())
    }
}

fn remove_unused(engines: &Path) {
    for engine in fs::read_dir(engines).into_iter().flatten().flatten() {
        let used_at = fs::metadata(engine.path().join(INDEX_FILE)).and_then(|about| about.modified());
        if used_at.is_ok_and(|used_at| used_at.elapsed().is_ok_and(|age| age > UNUSED_FOR)) {
            let _ = fs::remove_dir_all(engine.path());
        }
    }
}

#[async_trait::async_trait]
impl Blobs for LocalEngine {
    async fn fetch(&self, blob: &Blob) -> Result<Bytes> {
        let bytes = fs::read(self.0.join(blob.digest.as_str())).unwrap_or_default();
        ensure!(Blob::of(&bytes) == *blob, "the engine in {} is damaged; delete that folder", self.0.display());
        Ok(bytes.into())
    }
}
