//! The files that the binary carries: new projects, the SDKs, and the sources of the engines.
//!
//! Most of `templates` is links to the real files. Some go by another name there, so that this repository's tools pass
//! them over: `gitignore` gains a dot, and `.in` is dropped.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use include_dir::{Dir, DirEntry, include_dir};

use crate::archive::Files;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/wit");

pub fn files(folder: &str) -> Files {
    files_in(TEMPLATES.get_dir(folder).expect("the folder is embedded"))
}

pub fn wit() -> Files {
    under("wit", files_in(&WIT).into_iter().filter(|(path, _)| path.ends_with(".wit")))
}

fn files_in(top: &'static Dir) -> Files {
    let (mut files, mut entries) = (Files::new(), Vec::from_iter(top.entries()));
    while let Some(entry) = entries.pop() {
        match entry {
            DirEntry::Dir(folder) if folder.path().ends_with("__pycache__") => {}
            DirEntry::Dir(folder) => entries.extend(folder.entries()),
            DirEntry::File(file) => {
                let path = file.path().strip_prefix(top.path()).unwrap_or(file.path()).to_string_lossy();
                let path = if path == "gitignore" { ".gitignore" } else { path.trim_end_matches(".in") };
                files.insert(path.to_owned(), Bytes::from_static(file.contents()));
            }
        }
    }
    files
}

pub fn under(folder: &str, files: impl IntoIterator<Item = (String, Bytes)>) -> Files {
    files.into_iter().map(|(path, contents)| (format!("{folder}/{path}"), contents)).collect()
}

/// Leaves a file that is already right as it is, so that no tool takes it for changed.
pub fn write(folder: &Path, files: &Files) -> Result<()> {
    for (path, contents) in files {
        let path = folder.join(path);
        if !fs::read(&path).is_ok_and(|old| old == *contents) {
            let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, contents));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}
