//! A script with its packages, ready for an engine. `jobcell build` writes one to a file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::language::{Language, Runtime};
use super::{packages, selection, templates};
use crate::archive::{self, Archive, Files};
use crate::cache::Cache;
use crate::config::{Digest, Manifest};
use crate::text::OneLine;

const HEADER_FILE: &str = "bundle.json";
const PACKAGES_FILE: &str = "packages.tar.zst";

#[derive(Clone)]
pub struct Bundle {
    pub header: Header,
    /// Each path starts with `app/`.
    pub source: Files,
    /// An archive, in which each path starts with `packages/`.
    pub packages: Option<Bytes>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub runtime: Runtime,
    pub entry: String,
    pub manifest: Manifest,
}

impl Bundle {
    pub fn of_project(folder: &Folder, language: Language, runtime: Runtime, manifest: Manifest) -> Result<Self> {
        let cache = Cache::open()?;
        let source = selection::source_files(folder, language, cache.folder())?;
        let entry = match runtime {
            Runtime::Python => language.marker().to_owned(),
            Runtime::Js => main_file(folder)?,
        };
        ensure!(source.contains_key(&entry), "{} is missing, or is left out of the source", folder.show(&entry));
        let packages = packages::of_project(folder, runtime, &cache)?;
        Ok(Self { header: Header { runtime, entry, manifest }, source: templates::under("app", source), packages })
    }

    pub fn of_one_file(name: &str, contents: Bytes, runtime: Runtime, manifest: Manifest) -> Self {
        // A Python file's own name could be no module's, or could hide one that it imports.
        let entry = if runtime == Runtime::Python { Language::Python.marker() } else { name }.to_owned();
        let source = templates::under("app", [(entry.clone(), contents)]);
        Self { header: Header { runtime, entry, manifest }, source, packages: None }
    }

    pub fn unpack(packed: &[u8]) -> Result<Self> {
        let archive = Archive::from_packed(packed)?;
        let header = serde_json::from_slice(&archive.file(HEADER_FILE).context("it has no header")?)?;
        let source = archive.files().filter(|(path, _)| path.starts_with("app/"));
        let source = source.map(|(path, contents)| (path.to_owned(), contents)).collect();
        Ok(Self { header, source, packages: archive.file(PACKAGES_FILE) })
    }

    /// Writes it to the cache, since a link in the script's own folder could send it anywhere.
    pub fn save(&self) -> Result<PathBuf> {
        let mut files = self.source.clone();
        files.insert(HEADER_FILE.to_owned(), serde_json::to_vec(&self.header)?.into());
        files.extend(self.packages.clone().map(|packages| (PACKAGES_FILE.to_owned(), packages)));
        let (cache, packed) = (Cache::open()?, archive::pack(&files)?);
        let name = format!("script-{:.16}.jobcell", Digest::of(&packed));
        cache.get(&name).or_else(|_| cache.put(&name, &packed))?;
        Ok(cache.folder().join(name))
    }
}

fn main_file(folder: &Folder) -> Result<String> {
    let package = folder.json("package.json")?;
    let main = package.get("main").and_then(|main| main.as_str()).unwrap_or_default();
    let leaves = Path::new(main).is_absolute() || main.starts_with("..");
    let with_endings =
        |stem: String| Language::Js.code_extensions().iter().map(move |ending| format!("{stem}.{ending}"));
    let implied = with_endings(main.to_owned()).chain(with_endings(format!("{}/index", main.trim_end_matches('/'))));
    let implied = implied.filter(|_| !leaves && !main.is_empty()).find(|path| folder.has(path));
    ensure!(
        leaves || implied.is_some() || folder.has(main),
        "\"main\" in package.json must name the file that exports the handlers, but is \"{}\"",
        OneLine(main)
    );
    folder.real_path(implied.as_deref().unwrap_or(main))
}
