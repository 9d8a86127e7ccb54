//! Notices when a project's source is saved.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// What builds write.
const IGNORED: [&str; 4] = ["target", "node_modules", "__pycache__", "Cargo.lock"];
/// An editor's save is several events.
const QUIET_FOR: Duration = Duration::from_millis(100);

pub struct Saves {
    project: PathBuf,
    watcher: RecommendedWatcher,
    saved: Arc<Notify>,
}

fn is_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_hidden = name.starts_with('.') && !name.ends_with("ignore");
    !(is_hidden || name.ends_with('~') || IGNORED.contains(&&*name))
}

impl Saves {
    pub fn watch(project: &Path) -> Result<Self> {
        let saved = Arc::new(Notify::new());
        let signal = saved.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(|path| is_source(path))) {
                signal.notify_one();
            }
        })?;
        let mut saves = Self { project: project.canonicalize()?, watcher, saved };
        saves.watch_folder(&saves.project.clone())?;
        Ok(saves)
    }

    /// Folder by folder, since a recursive watch would take in all that builds write.
    fn watch_folder(&mut self, folder: &Path) -> Result<()> {
        self.watcher.watch(folder, RecursiveMode::NonRecursive)?;
        for child in folder.read_dir()?.flatten() {
            if child.file_type()?.is_dir() && is_source(&child.path()) {
                self.watch_folder(&child.path())?;
            }
        }
        Ok(())
    }

    pub async fn next(&mut self) {
        self.saved.notified().await;
        while tokio::time::timeout(QUIET_FOR, self.saved.notified()).await.is_ok() {}
        if let Err(error) = self.watch_folder(&self.project.clone()) {
            tracing::warn!("cannot watch all of the project: {error:#}");
        }
    }
}
