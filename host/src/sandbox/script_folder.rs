//! The read-only folder in which a script finds its engine's library, its packages and its source.

use std::sync::Arc;

use bytes::Bytes;

use crate::archive::{Archive, MAX_PATH_BYTES};

/// Each archive has one folder at its top, with the name that is given beside it.
#[derive(Clone, Default)]
pub struct ScriptFolder(Vec<(&'static str, Arc<Archive>)>);

/// A file or a folder within it.
#[derive(Clone, Default)]
pub struct Node {
    /// Empty for the top.
    pub path: String,
    /// A folder has none.
    pub contents: Option<Bytes>,
}

impl ScriptFolder {
    pub const PATH: &str = "/jobcell";

    pub fn with(&self, name: &'static str, archive: Option<&Arc<Archive>>) -> Self {
        Self(self.0.iter().cloned().chain(archive.map(|archive| (name, archive.clone()))).collect())
    }

    fn archive(&self, path: &str) -> Option<&Archive> {
        let top = path.split('/').next()?;
        self.0.iter().find(|(name, _)| *name == top).map(|(_, archive)| &**archive)
    }

    pub fn find(&self, from: &Node, relative: &str) -> Option<Node> {
        if relative.len() > MAX_PATH_BYTES {
            return None;
        }
        let mut names = Vec::new();
        for name in from.path.split('/').chain(relative.split('/')) {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()?),
                name => names.push(name),
            }
        }
        let path = names.join("/");
        if path.is_empty() {
            return Some(Node::default());
        }
        let archive = self.archive(&path)?;
        let contents = archive.file(&path);
        (contents.is_some() || archive.next_in(&path, "").is_some()).then_some(Node { path, contents })
    }

    /// The name after `last` in a folder, with a slash at its end if it is a folder's.
    pub fn next_in(&self, folder: &str, last: &str) -> Option<String> {
        if folder.is_empty() {
            return self.0.iter().map(|(name, _)| format!("{name}/")).filter(|name| name.as_str() > last).min();
        }
        self.archive(folder)?.next_in(folder, last).map(str::to_owned)
    }
}
