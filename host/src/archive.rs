//! Sets of files, stored as tar and zstd. They are read in place and never unpacked, so their paths reach no real folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::ops::{Bound, Range};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

/// Room for the most that a script's packages may be, with tar's headers.
const MAX_BYTES: u64 = 768 << 20;
const MAX_FILES: usize = 200_000;
pub const MAX_PATH_BYTES: usize = 1024;
/// Higher levels take several times as long, to save a tenth.
const COMPRESSION_LEVEL: i32 = 9;

/// Each file's contents, by its path.
pub type Files = BTreeMap<String, Bytes>;

/// The same files give the same bytes, on any machine.
pub fn pack(files: &Files) -> Result<Bytes> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, &contents[..])?;
    }
    compress(&tar.into_inner()?)
}

pub fn compress(bytes: &[u8]) -> Result<Bytes> {
    Ok(zstd::bulk::compress(bytes, COMPRESSION_LEVEL)?.into())
}

pub fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(&zstd::zstd_safe::MAGICNUMBER.to_le_bytes())
}

pub fn decompress(compressed: &[u8], output: &mut impl Write) -> Result<()> {
    let written = io::copy(&mut zstd::Decoder::new(compressed)?.take(MAX_BYTES + 1), output)?;
    ensure!(written <= MAX_BYTES, "it unpacks to more than 768MiB");
    Ok(())
}

/// The bytes of a file that nothing will change, as those in the cache are.
pub fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: such files are renamed into place whole, and are then only read or deleted.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}

pub struct Archive {
    tar: Bytes,
    places: BTreeMap<String, Range<usize>>,
}

impl Archive {
    pub fn from_packed(packed: &[u8]) -> Result<Self> {
        let mut tar = Vec::new();
        decompress(packed, &mut tar)?;
        Self::new(tar.into())
    }

    pub fn new(tar: Bytes) -> Result<Self> {
        let mut places = BTreeMap::new();
        for entry in tar::Archive::new(Cursor::new(&tar[..])).entries_with_seek()? {
            let entry = entry?;
            let path = String::from_utf8(entry.path_bytes().into_owned())?;
            let is_plain = path.split('/').all(|name| !["", ".", ".."].contains(&name));
            ensure!(
                entry.header().entry_type().is_file() && is_plain && path.len() <= MAX_PATH_BYTES,
                "it has something other than plain files"
            );
            let start = usize::try_from(entry.raw_file_position())?;
            let end = start.checked_add(usize::try_from(entry.size())?).filter(|&end| end <= tar.len());
            places.insert(path, start..end.context("it is cut short")?);
            ensure!(places.len() <= MAX_FILES, "it has more than {MAX_FILES} files");
        }
        Ok(Self { tar, places })
    }

    pub fn file(&self, path: &str) -> Option<Bytes> {
        self.places.get(path).map(|place| self.tar.slice(place.clone()))
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, Bytes)> {
        self.places.iter().map(|(path, place)| (path.as_str(), self.tar.slice(place.clone())))
    }

    /// What comes after `last` in `folder`, which is there only if it has files. A folder's name ends in a slash.
    pub fn next_in(&self, folder: &str, last: &str) -> Option<&str> {
        // `0` follows `/`, so this passes over all that a folder has.
        let from = match last.strip_suffix('/') {
            Some(name) => Bound::Included(format!("{folder}/{name}0")),
            None => Bound::Excluded(format!("{folder}/{last}")),
        };
        let (path, _) = self.places.range((from, Bound::Unbounded)).next()?;
        path.strip_prefix(folder)?.strip_prefix('/')?.split_inclusive('/').next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(paths: &[&str]) -> Archive {
        let files = paths.iter().map(|path| (path.to_string(), Bytes::from(path.to_string()))).collect();
        Archive::from_packed(&pack(&files).unwrap()).unwrap()
    }

    #[test]
    fn a_folder_lists_each_of_its_files_and_folders_once() {
        let long = format!("app/{}", "n".repeat(300));
        let archive = archive(&["app/a.py", "app/a/b", "app/a/c/d", "app/a0", &long, "app-2/x", "apple"]);
        let names = std::iter::successors(archive.next_in("app", ""), |last| archive.next_in("app", last));
        assert_eq!(Vec::from_iter(names), ["a.py", "a/", "a0", &long[4..]]);
        assert_eq!(archive.file(&long).unwrap(), long);
        assert_eq!(archive.next_in("ap", ""), None);
    }

    #[test]
    fn links_and_cut_archives_are_refused() {
        let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_size(0);
        tar.append_link(&mut header, "app/link", "/etc/passwd").unwrap();
        assert!(Archive::new(tar.into_inner().unwrap().into()).is_err());
        assert!(Archive::new(archive(&["app/file"]).tar.slice(..515)).is_err());
    }
}
