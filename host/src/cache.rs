//! This user's folder of things that can be made again: compiled code, snapshots and packages.
//!
//! Each entry is one file, renamed into place whole. Past the size limit, those used longest ago are deleted.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::config::Size;

const DEFAULT_LIMIT: u64 = 10 << 30;
const TRIAL_BYTES: usize = 1 << 20;
const UNUSED_FOR: Duration = Duration::from_hours(14 * 24);
/// The folder may have been given other files, which are not ours to delete.
const EXTENSIONS: [&str; 6] = ["cwasm", "snapshot", "tar", "packages", "jobcell", "partial"];

const FIX: &str = "set JOBCELL_CACHE_DIR to a folder that only this user can write";

/// An entry with this in its name need not wait for the disk, since nothing opens it after a power cut.
pub static BOOT: LazyLock<String> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id");
    id.map_or_else(|_| crate::job::random_uid(), |id| id.trim().to_owned())
});

pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// What may be added before the next sweep.
    room: Mutex<u64>,
    making: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// Why the last write failed, until one succeeds.
    trouble: Mutex<Option<String>>,
}

impl Cache {
    pub fn open() -> Result<Self> {
        let folder = std::env::var_os("JOBCELL_CACHE_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("jobcell")));
        let folder = folder.with_context(|| format!("there is no home folder for the cache; {FIX}"))?;
        let limit = std::env::var("JOBCELL_CACHE_SIZE").ok().map(|size| size.parse::<Size>());
        let limit = limit.transpose().context("JOBCELL_CACHE_SIZE")?.map_or(DEFAULT_LIMIT, |size| size.0);
        make_folder(&folder)?;
        let (room, making, trouble) = Default::default();
        Ok(Self { folder: folder.canonicalize()?, limit, room, making, trouble })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The entry is kept for as long as the file is open or mapped.
    pub fn get(&self, name: &str) -> io::Result<File> {
        let file = File::open(self.folder.join(name))?;
        // The folder may have been deleted, and made again by another user.
        if file.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        file.lock_shared()?;
        file.set_modified(SystemTime::now())?;
        Ok(file)
    }

    /// Keeps two tasks from both making one entry.
    pub async fn lock(&self, name: &str) -> tokio::sync::OwnedMutexGuard<()> {
        let lock = {
            let mut making = self.making.lock();
            making.retain(|_, lock| Arc::strong_count(lock) > 1);
            making.entry(name.to_owned()).or_default().clone()
        };
        lock.lock_owned().await
    }

    pub fn temporary(&self) -> Result<NamedTempFile> {
        // Someone may have deleted it.
        make_folder(&self.folder).inspect_err(|error| *self.trouble.lock() = Some(format!("{error:#}")))?;
        let file = tempfile::Builder::new().suffix(".partial").tempfile_in(&self.folder);
        let file = file.map_err(|error| self.cannot_write(error.into()))?;
        file.as_file().lock_shared()?;
        Ok(file)
    }

    /// Makes `file` an entry, and returns it as `get` would. If it must outlast a power cut, sync it first.
    pub fn keep(&self, name: &str, file: NamedTempFile) -> Result<File> {
        let written = file.persist(self.folder.join(name))?;
        *self.trouble.lock() = None;
        let mut room = self.room.lock();
        *room = room.checked_sub(written.metadata()?.len()).unwrap_or_else(|| self.sweep());
        Ok(self.get(name)?)
    }

    pub fn put(&self, name: &str, contents: &[u8]) -> Result<File> {
        self.put_with(name, |file| Ok(file.write_all(contents).and_then(|()| file.sync_all())?))
    }

    pub fn put_with(&self, name: &str, write: impl FnOnce(&mut File) -> Result<()>) -> Result<File> {
        let mut file = self.temporary()?;
        write(file.as_file_mut()).map_err(|error| match error.downcast_ref::<io::Error>() {
            Some(cause) if cause.raw_os_error().is_some() => self.cannot_write(error),
            _ => error,
        })?;
        self.keep(name, file)
    }

    /// Also notes it for [`Cache::trouble`].
    pub fn cannot_write(&self, cause: anyhow::Error) -> anyhow::Error {
        let error =
            cause.context(format!("cannot write to the cache {}; free some disk, or {FIX}", self.folder.display()));
        *self.trouble.lock() = Some(format!("{error:#}"));
        error
    }

    /// Why nothing more can be kept, if that is so. Once a write has failed, it tries one of `TRIAL_BYTES` each time.
    pub fn trouble(&self) -> Option<String> {
        if self.trouble.lock().is_some() || !self.folder.is_dir() {
            let tried = self.temporary().and_then(|mut file| {
                file.write_all(&vec![1; TRIAL_BYTES]).map_err(|error| self.cannot_write(error.into()))
            });
            self.trouble.lock().take_if(|_| tried.is_ok());
        }
        self.trouble.lock().clone()
    }

    /// A filesystem that is mounted `noexec` does not allow it.
    pub fn can_map_code(&self) -> bool {
        rustix::fs::statvfs(&self.folder)
            .is_ok_and(|about| !about.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
    }

    pub fn remove(&self, is_unwanted: impl Fn(&str) -> bool) {
        for path in self.entries() {
            if path.file_name().and_then(|name| name.to_str()).is_some_and(&is_unwanted) {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn entries(&self) -> impl Iterator<Item = PathBuf> {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|ours| extension == *ours)))
    }

    /// Returns the room that it has made sure of.
    fn sweep(&self) -> u64 {
        let describe = |path: PathBuf| {
            let about = fs::metadata(&path).ok()?;
            Some((about.modified().ok()?, about.len(), path))
        };
        let mut entries: Vec<_> = self.entries().filter_map(describe).collect();
        entries.sort();
        let (room, mut total) = (self.limit / 8, entries.iter().map(|(_, size, _)| size).sum::<u64>());
        for (used_at, size, path) in entries {
            let is_unwanted = total > self.limit - room || used_at.elapsed().is_ok_and(|age| age > UNUSED_FOR);
            let is_idle = || File::open(&path).is_ok_and(|file| file.try_lock().is_ok());
            if is_unwanted && is_idle() && fs::remove_file(&path).is_ok() {
                total -= size;
            }
        }
        room
    }
}

fn make_folder(folder: &Path) -> Result<()> {
    let about = DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| fs::metadata(folder));
    let about = about.with_context(|| format!("cannot make the cache {}; {FIX}", folder.display()))?;
    // Whoever can write here can run native code in the worker.
    ensure!(
        about.uid() == rustix::process::geteuid().as_raw() && about.mode() & 0o022 == 0,
        "others can write to the cache {}; {FIX}",
        folder.display()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_idle_entries_make_room_and_other_files_stay() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let cache = Cache {
            folder: folder.path().into(),
            limit: 4000,
            room: 0.into(),
            making: Mutex::default(),
            trouble: None.into(),
        };
        fs::write(folder.path().join("notes.txt"), [0; 5000])?;
        let _in_use = cache.put("first.tar", &[0; 1000])?;
        for n in 0..9 {
            cache.put(&format!("{n}.tar"), &[0; 1000])?;
        }
        let mut names = Vec::from_iter(fs::read_dir(&folder)?.map(|entry| entry.unwrap().file_name()));
        names.sort();
        assert_eq!(names, ["7.tar", "8.tar", "first.tar", "notes.txt"]);
        Ok(())
    }
}
