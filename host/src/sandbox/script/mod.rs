//! Scripts: source that runs on a shared engine, from a snapshot of the memory that its top level left.
//!
//! Snapshots stack. The engine's own is shared by every script. On it goes one with a handler's packages imported,
//! which outlives edits, and on that, one for each version. No two handlers share either of those.

mod interpreter;
mod owner;
mod snapshot;
mod top_level;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;

pub use self::owner::Owner;

use self::interpreter::Interpreter;
use self::snapshot::Snapshot;
use self::top_level::{Stopped, TopLevel};
use super::code::Code;
use super::in_use::InUse;
use super::runtime::Runtime;
use super::script_folder::{SOURCE, ScriptFolder, Seen};
use crate::archive::Archive;
use crate::config::{Blobs, Digest, Script};
use crate::job::Kind;

/// All that goes into a version's snapshot.
struct Loading {
    runtime: Arc<Runtime>,
    owner: Owner,
    script: Script,
    interpreter: Arc<Interpreter>,
    packages: Option<Arc<Archive>>,
    source: Arc<Archive>,
}

pub struct Scripts {
    runtime: Arc<Runtime>,
    interpreters: InUse<Interpreter>,
}

impl Scripts {
    pub fn new(runtime: &Arc<Runtime>) -> Self {
        Self { runtime: runtime.clone(), interpreters: InUse::default() }
    }

    pub async fn load(&self, digest: &Digest, source: Arc<Archive>, owner: &Owner, blobs: &dyn Blobs) -> Result<Code> {
        let script = source.file(Script::FILE_NAME).context("it is neither a component nor a script")?;
        let script: Script =
            serde_json::from_slice(&script).context("a newer jobcell deployed it; upgrade this one")?;
        let (runtime, handler, engine) = (&self.runtime, owner.payer.handler, Digest::of_inputs(&script.engine));
        let start = Interpreter::start(runtime, &script.engine, &owner.payer, blobs);
        let interpreter = self.interpreters.get_or_load(&engine, start).await.context("cannot start its engine")?;
        let packages = match &script.packages {
            Some(blob) => Some(runtime.archive(&blob.digest, blobs.fetch(blob)).await?),
            None => None,
        };
        let loading = Loading {
            runtime: runtime.clone(),
            owner: owner.clone(),
            script,
            interpreter: interpreter.clone(),
            packages,
            source,
        };
        let (folder, name) = (loading.folder(), runtime.snapshot_name(digest, &loading.owner));
        let snapshot = runtime.snapshot(name, handler, async move |name| loading.run(&name).await).await?;
        let code = Code::check(&interpreter.component, &snapshot.linker(runtime)?)?;
        Ok(Code {
            script_folder: Some(folder),
            snapshot_bytes: snapshot.bytes,
            _interpreter: Some(interpreter),
            ..code
        })
    }
}

impl Loading {
    fn folder(&self) -> ScriptFolder {
        self.interpreter.folder.with("packages", self.packages.as_ref()).with(SOURCE, Some(&self.source))
    }

    fn top_level(&self, from: &Snapshot, folder: ScriptFolder) -> Result<TopLevel> {
        TopLevel::new(&self.runtime, &self.interpreter.component, from, &self.owner.payer, folder)
    }

    async fn run(&self, name: &str) -> Result<Snapshot> {
        self.run_stages(name).await.map_err(|error| match error.downcast::<Stopped>() {
            Ok(stopped) => self.explain(stopped),
            Err(other) => other,
        })
    }

    async fn run_stages(&self, name: &str) -> Result<Snapshot> {
        let (started, entry, for_imports) =
            (&self.interpreter.started, &self.script.entry, self.owner.policy_for_imports());
        let imports = self.top_level(started, self.folder())?.leading_imports(entry, &for_imports).await?;
        let mut top_level = self.with_packages(&imports.from_packages).await?;
        if !top_level.preload(&imports.from_engine, &for_imports).await? {
            top_level = self.top_level(started, self.folder())?;
        }
        top_level.load(entry, &self.owner.policy()).await?;
        top_level.save(name).await
    }

    /// An instance that has made these imports. If one fails it has made none, so that the script fails at that line.
    async fn with_packages(&self, imports: &[String]) -> Result<TopLevel> {
        let plain = || self.top_level(&self.interpreter.started, self.folder());
        let Some(packages) = self.script.packages.as_ref().filter(|_| !imports.is_empty()) else { return plain() };
        let names = std::iter::successors(self.source.next_in(SOURCE, ""), |last| self.source.next_in(SOURCE, last));
        let [for_any_source, for_these_names] = [None, Some(Vec::from_iter(names))].map(|names| {
            self.runtime.snapshot_name(&packages.digest, &(&self.script.engine, &self.owner, imports, names))
        });
        let _alone = self.runtime.cache.lock(&for_any_source).await;
        let open = |name| Snapshot::open(&self.runtime, name);
        if let Ok(snapshot) = open(&for_any_source).or_else(|_| open(&for_these_names)) {
            return self.top_level(&snapshot, self.folder());
        }
        let folder = self.folder().watched();
        let mut top_level = self.top_level(&self.interpreter.started, folder.clone())?;
        if !top_level.preload(imports, &self.owner.policy_for_imports()).await? {
            return plain();
        }
        let name = match folder.seen() {
            Seen::Nothing => &for_any_source,
            Seen::Names => &for_these_names,
            Seen::More => return Ok(top_level),
        };
        self.top_level(&top_level.save(name).await?, self.folder())
    }

    fn explain(&self, Stopped { failure, memory }: Stopped) -> anyhow::Error {
        let (message, output) = (failure.message.trim_end(), failure.output.trim_end());
        let what = match failure.kind {
            Kind::Error => format!("failed:\n{message}"),
            Kind::Timeout => format!("{message}; move slow work into a handler, or raise that limit"),
            Kind::Memory => {
                let packages = self.packages.as_deref().map(largest_packages).unwrap_or_default();
                format!(
                    "{message} (it had {}, and asked for more); load less, or raise `memory`{packages}",
                    ByteSize(memory)
                )
            }
            _ => format!("failed: {message}"),
        };
        let printed = if output.is_empty() { String::new() } else { format!("\nBefore that, it printed:\n{output}") };
        anyhow!("the top level of {} {what}{printed}", self.script.entry)
    }
}

fn largest_packages(packages: &Archive) -> String {
    let mut sizes = BTreeMap::<_, u64>::new();
    for (path, contents) in packages.files() {
        let path = path.trim_start_matches("packages/").trim_start_matches("node_modules/");
        // npm's scoped names have a slash in them.
        let name = Vec::from_iter(path.split('/').take(if path.starts_with('@') { 2 } else { 1 })).join("/");
        *sizes.entry(name).or_default() += contents.len() as u64;
    }
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    let largest = sizes.iter().take(5).map(|(name, size)| format!("{name} ({})", ByteSize(*size)));
    format!(". Its largest packages are {}", Vec::from_iter(largest).join(", "))
}
