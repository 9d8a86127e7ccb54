//! Reads a folder that may be hostile. No path or link leads out of it, and only regular files are opened.

use std::fmt;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use cap_std::fs::{Dir, Metadata};

use crate::archive::{Files, MAX_PATH_BYTES};
use crate::text::OneLine;

/// For the files that describe a project, of which a lock file is the largest.
const MAX_TEXT_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 100_000;
/// Those that are left out count too, so that a loop of links ends.
const MAX_ENTRIES_SEEN: usize = 500_000;

pub struct Folder {
    dir: Dir,
    path: PathBuf,
}

/// What a walk has met.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    File,
    Folder,
    LinkOut,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority());
        Ok(Self { dir: dir.with_context(|| format!("cannot read {}", path.display()))?, path: path.to_owned() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A link counts, wherever it leads.
    pub fn has(&self, path: &str) -> bool {
        self.dir.symlink_metadata(path).is_ok()
    }

    /// The path within the folder, with no links or dots.
    pub fn real_path(&self, path: &str) -> Result<String> {
        let real = self.dir.canonicalize(path).map_err(|error| self.explain(path, error))?;
        // A checkout's can hold a token that the folder's author never had.
        ensure!(
            real.iter().all(|name| name != ".git"),
            "{} leads into .git; remove it from the source",
            self.show(path)
        );
        Ok(real.to_string_lossy().into_owned())
    }

    pub fn bytes(&self, path: &str) -> Result<Bytes> {
        self.read(path, MAX_TEXT_BYTES)
    }

    pub fn text(&self, path: &str) -> Result<String> {
        let bytes = self.bytes(path)?;
        let mut text = String::new();
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(&bytes[..])
            .read_to_string(&mut text);
        decoded.map_err(|_| anyhow!("{} is not UTF-8 text; save it as UTF-8", self.show(path)))?;
        Ok(text)
    }

    pub fn json(&self, path: &str) -> Result<serde_json::Map<String, serde_json::Value>> {
        serde_json::from_str(&self.text(path)?).with_context(|| format!("{} is not a JSON object", self.show(path)))
    }

    fn read(&self, path: &str, limit: u64) -> Result<Bytes> {
        let about = self.dir.metadata(self.real_path(path)?).map_err(|error| self.explain(path, error))?;
        ensure!(about.is_file(), "{} is not a regular file", self.show(path));
        ensure!(about.len() <= limit, "{} is over the limit of {}", self.show(path), ByteSize(limit));
        Ok(self.dir.read(path).map_err(|error| self.explain(path, error))?.into())
    }

    /// The files under `top` that `is_wanted`, by their paths from there, with what is known of each.
    /// A folder is entered only if it is wanted, and `is_wanted` gets paths from the top of `self`.
    pub fn list(&self, top: &str, mut is_wanted: impl FnMut(&str, Entry) -> Result<bool>) -> Result<Listing> {
        let (mut listing, mut folders, mut seen) = (Listing::default(), vec![String::new()], 0);
        while let Some(folder) = folders.pop() {
            let place = join(top, &folder);
            for entry in self.dir.read_dir(join(".", &place)).map_err(|error| self.explain(&place, error))? {
                seen += 1;
                ensure!(seen <= MAX_ENTRIES_SEEN, "{self} has over {MAX_ENTRIES_SEEN} files, or a loop of links");
                let name = entry?.file_name().to_string_lossy().into_owned();
                let (inner, path) = (join(&folder, &name), join(&place, &name));
                match self.dir.metadata(&path) {
                    Ok(about) if about.is_dir() && is_wanted(&path, Entry::Folder)? => folders.push(inner),
                    Ok(about) if about.is_file() && is_wanted(&path, Entry::File)? => {
                        listing.0.push((inner, path, about))
                    }
                    Err(error) if is_escape(&error) && is_wanted(&path, Entry::LinkOut)? => {
                        return Err(self.explain(&path, error));
                    }
                    _ => {}
                }
            }
        }
        Ok(listing)
    }

    /// `too_much` says how to get under `limit`.
    pub fn read_all(&self, listing: Listing, limit: u64, too_much: &str) -> Result<Files> {
        let mut files = listing.0;
        ensure!(files.len() <= MAX_FILES, "there are over {MAX_FILES} files; {too_much}");
        files.sort_by_key(|(.., about)| std::cmp::Reverse(about.len()));
        let total: u64 = files.iter().map(|(.., about)| about.len()).fold(0, u64::saturating_add);
        let largest =
            files.iter().take(3).map(|(name, _, about)| format!("{} ({})", OneLine(name), ByteSize(about.len())));
        ensure!(
            total <= limit,
            "{} is over the limit of {}; {too_much}. The largest files are {}",
            ByteSize(total),
            ByteSize(limit),
            Vec::from_iter(largest).join(", ")
        );
        let read = |(name, path, _): (String, String, _)| {
            ensure!(name.len() < MAX_PATH_BYTES - 16, "the path {} is too long", self.show(&path));
            Ok((name, self.read(&path, limit)?))
        };
        files.into_iter().map(read).collect()
    }

    pub fn show(&self, path: &str) -> String {
        let whole = self.path.join(path);
        OneLine(&whole.strip_prefix(".").unwrap_or(&whole).to_string_lossy()).to_string()
    }

    fn explain(&self, path: &str, error: io::Error) -> anyhow::Error {
        let shown = self.show(path);
        if is_escape(&error) {
            return anyhow!(
                "{shown} leads outside the handler's folder, or is a link with an absolute path; copy what it names into the folder"
            );
        }
        anyhow::Error::new(error).context(format!("cannot read {shown}"))
    }
}

/// Each file's name, its path in the folder, and what is known of it.
#[derive(Default)]
pub struct Listing(Vec<(String, String, Metadata)>);

impl Listing {
    pub fn add(&mut self, folder: &str, other: Self) {
        self.0.extend(other.0.into_iter().map(|(name, path, about)| (join(folder, &name), path, about)));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Changes whenever a file does.
    pub fn stamp(&self) -> impl serde::Serialize {
        use cap_std::fs::MetadataExt;
        let stamps =
            self.0.iter().map(|(name, _, about)| (name, about.ino(), about.len(), about.ctime(), about.ctime_nsec()));
        std::collections::BTreeSet::from_iter(stamps)
    }
}

/// cap-std's own refusal, as against the system's.
fn is_escape(error: &io::Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none()
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() { format!("{folder}{name}") } else { format!("{folder}/{name}") }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
