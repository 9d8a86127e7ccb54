//! The read-only folder in which a script finds its engine's library, its packages and its source.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use bytes::Bytes;

use crate::archive::{Archive, MAX_PATH_BYTES};

pub const SOURCE: &str = "app";

/// Each archive has one folder at its top, with the name that is given beside it.
#[derive(Clone, Default)]
pub struct ScriptFolder {
    archives: Vec<(&'static str, Arc<Archive>)>,
    /// The highest [`Seen`] so far, for one who is watching.
    seen: Option<Arc<AtomicU8>>,
}

/// How much of the script's own source a guest has looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Nothing,
    /// Only which names its top folder has.
    Names,
    More,
}

/// A file or a folder within it.
#[derive(Clone, Default)]
pub struct Node {
    /// Empty for the top.
    pub path: String,
    /// A folder has none.
    pub contents: Option<Bytes>,
}

impl Node {
    /// `None` if it leads out of the top.
    pub fn join(&self, relative: &str) -> Option<String> {
        let mut names = Vec::new();
        for name in self.path.split('/').chain(Some(relative).filter(|path| path.len() <= MAX_PATH_BYTES)?.split('/')) {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()?),
                name => names.push(name),
            }
        }
        Some(names.join("/"))
    }
}

impl ScriptFolder {
    pub const PATH: &str = "/jobcell";

    pub fn with(&self, name: &'static str, archive: Option<&Arc<Archive>>) -> Self {
        let archives = self.archives.iter().cloned().chain(archive.map(|archive| (name, archive.clone())));
        Self { archives: archives.collect(), seen: None }
    }

    pub fn watched(self) -> Self {
        Self { seen: Some(Arc::default()), ..self }
    }

    pub fn seen(&self) -> Seen {
        [Seen::Nothing, Seen::Names, Seen::More][self.seen.as_ref().map_or(2, |seen| seen.load(Relaxed).into())]
    }

    /// `name` is in the source's top folder, or is empty for a listing of that.
    fn note_look(&self, name: &str) {
        let Some(seen) = &self.seen else { return };
        let exists = !name.is_empty() && self.find(&format!("{SOURCE}/{name}")).is_some();
        seen.fetch_max(if exists { Seen::More } else { Seen::Names } as u8, Relaxed);
    }

    fn archive(&self, path: &str) -> Option<&Archive> {
        let top = path.split('/').next()?;
        self.archives.iter().find(|(name, _)| *name == top).map(|(_, archive)| &**archive)
    }

    /// Like `find`, for a guest that will learn more than that it is there.
    pub fn look_at(&self, path: &str) -> Option<Node> {
        if let Some(within) = path.strip_prefix(SOURCE).and_then(|rest| rest.strip_prefix('/')) {
            self.note_look(within.split('/').next()?);
        }
        self.find(path)
    }

    pub fn find(&self, path: &str) -> Option<Node> {
        if path.is_empty() {
            return Some(Node::default());
        }
        let archive = self.archive(path)?;
        let contents = archive.file(path);
        (contents.is_some() || archive.next_in(path, "").is_some()).then(|| Node { path: path.to_owned(), contents })
    }

    /// The name after `last` in a folder, with a slash at its end if it is a folder's.
    pub fn next_in(&self, folder: &str, last: &str) -> Option<String> {
        if folder.is_empty() {
            return self.archives.iter().map(|(name, _)| format!("{name}/")).filter(|name| name.as_str() > last).min();
        }
        if folder == SOURCE {
            self.note_look("");
        }
        self.archive(folder)?.next_in(folder, last).map(str::to_owned)
    }
}
