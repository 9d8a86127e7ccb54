//! A file or a folder that `jobcell.toml` names.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// What `path` is from.
    pub folder: PathBuf,
    pub path: PathBuf,
    /// Whether it must be within `folder`, and reached through no link.
    pub is_confined: bool,
}

pub const NAME_THE_FILE: &str = "a jobcell.toml that is found in a handler's folder reaches nothing outside it; \
                                 if you trust this one, name it with --config";

impl Place {
    pub fn whole_path(&self) -> PathBuf {
        self.folder.join(&self.path)
    }

    /// The check is made in opening it, since a job with a writable folder can put a link in its way at any time.
    pub fn open(&self) -> Result<File> {
        let cannot_read = || format!("cannot read {}", self.whole_path().display());
        if !self.is_confined {
            return File::open(self.whole_path()).with_context(cannot_read);
        }
        let mut file = File::open(self.folder.join(".")).with_context(cannot_read)?;
        for name in self.names()? {
            // A checkout's can hold a token that the handler's author never had.
            ensure!(name != ".git", "{} is git's own, and {NAME_THE_FILE}", self.path.display());
            let opened = openat(
                &file,
                name,
                OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC,
                Mode::empty(),
            );
            ensure!(
                !matches!(opened, Err(Errno::LOOP)),
                "{} is behind a link, and {NAME_THE_FILE}",
                self.path.display()
            );
            file = opened.map_err(io::Error::from).with_context(cannot_read)?.into();
        }
        Ok(file)
    }

    pub fn text(&self) -> Result<String> {
        let (mut file, mut text, path) = (self.open()?, String::new(), self.whole_path());
        ensure!(!self.is_confined || file.metadata()?.is_file(), "{} is not a regular file", path.display());
        file.read_to_string(&mut text)
            .map_err(|error| match error.kind() {
                io::ErrorKind::InvalidData => anyhow::anyhow!("it is not UTF-8 text; save it as UTF-8"),
                _ => error.into(),
            })
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(text)
    }

    /// Whether writing here could change the files that other tools obey, such as `.git/hooks` or `Cargo.toml`.
    pub fn holds_settings(&self) -> Result<bool> {
        Ok(self.is_confined && self.names()?.first().is_none_or(|name| name.as_encoded_bytes().starts_with(b".")))
    }

    /// Each step from `folder`.
    fn names(&self) -> Result<Vec<&std::ffi::OsStr>> {
        let within = self.path.strip_prefix(self.folder.join(".").canonicalize()?).unwrap_or(&self.path);
        let name = |step| if let Component::Normal(name) = step { Some(name) } else { None };
        let names: Option<_> = within.components().filter(|step| *step != Component::CurDir).map(name).collect();
        names.with_context(|| format!("{} is outside the folder, and {NAME_THE_FILE}", self.path.display()))
    }

    pub fn beside(&self, path: &Path) -> Self {
        let folder = self.whole_path().parent().map(Path::to_owned).unwrap_or_default();
        Self { folder, path: path.to_owned(), ..*self }
    }
}

impl From<&Path> for Place {
    fn from(path: &Path) -> Self {
        Self { folder: PathBuf::new(), path: path.to_owned(), is_confined: false }
    }
}
