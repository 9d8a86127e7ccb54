//! The tools that jobcell fetches for itself, each at a pinned version, into its cache.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;

use crate::cache::Cache;
use crate::config::Digest;

const SCRATCH: &str = "scratch-";

pub struct Tools(PathBuf);

impl Tools {
    pub fn open(cache: &Cache) -> Result<Self> {
        let folder = cache.folder().join("tools");
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Self(folder))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn scratch(&self) -> Result<TempDir> {
        // What a build that was killed has left.
        for entry in
            fs::read_dir(&self.0)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(SCRATCH))
        {
            let changed_at = entry.metadata().and_then(|about| about.modified());
            if changed_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > Duration::from_hours(24))) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let scratch = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(&self.0);
        scratch.with_context(|| format!("cannot write in {}", self.0.display()))
    }

    /// Waits until no other jobcell is making `what`.
    pub fn lock(&self, what: &str) -> Result<File> {
        let file = File::create(self.0.join(format!("{:.16}.lock", Digest::of(what.as_bytes()))))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            eprintln!("waiting for another jobcell, which is getting {what}");
            file.lock()?;
        }
        Ok(file)
    }

    /// Runs here, never in a project: version managers take a file in the current folder as their orders.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0);
        command
    }

    /// A virtual environment with one requirement in it.
    pub fn python_with(&self, requirement: &str) -> Result<PathBuf> {
        // An environment breaks when its Python changes, or when it is moved.
        let python =
            output_of(self.command("python3").args(["-I", "-c", "import sys; print(sys.executable, sys.version)"]))?;
        self.fetch(requirement, &python, |folder| {
            let made = run(self.command("python3").args(["-I", "-m", "venv"]).arg(folder));
            made.context("python3 cannot make a virtual environment; on Debian and Ubuntu, install python3-venv")?;
            let pip = ["-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input", "--no-user"];
            let quiet = (!io::IsTerminal::is_terminal(&io::stderr())).then_some("--quiet");
            run(self.command(folder.join("bin/python")).args(pip).args(quiet).args([
                "--only-binary",
                ":all:",
                requirement,
            ]))
        })
    }

    /// A folder whose `node_modules` has one package.
    pub fn node_with(&self, package: &str) -> Result<PathBuf> {
        self.fetch(package, "", |folder| {
            let npm = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", package];
            run(self.command("npm").args(npm).arg("--prefix").arg(folder))
        })
    }

    fn fetch(&self, name: &str, variant: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.0.join(format!("{}-{:.8}", name.replace("==", "@"), Digest::of_inputs(&(&self.0, variant))));
        let (_alone, finished) = (self.lock(name)?, folder.join(".finished"));
        if !finished.exists() {
            eprintln!("fetching {name} into {}", self.0.display());
            let _ = fs::remove_dir_all(&folder);
            install(&folder).with_context(|| format!("cannot fetch {name}"))?;
            fs::write(finished, "")?;
        }
        Ok(folder)
    }
}

/// Its output goes to stderr.
pub fn run(command: &mut Command) -> Result<()> {
    let status =
        command.stdin(Stdio::null()).stdout(io::stderr()).status().map_err(|error| cannot_run(command, error))?;
    ensure!(status.success(), "{} failed; its errors are above", name_of(command));
    Ok(())
}

pub fn output_of(command: &mut Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).stderr(Stdio::inherit()).output().map_err(|error| cannot_run(command, error))?;
    ensure!(output.status.success(), "{} failed; its errors are above", name_of(command));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn name_of(command: &Command) -> String {
    Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn cannot_run(command: &Command, error: io::Error) -> anyhow::Error {
    let name = name_of(command);
    let fix = match name.as_str() {
        "python3" => "install Python 3.10 or later",
        "node" | "npm" => "install Node.js 20.17 or later from https://nodejs.org",
        "cargo" | "rustup" => "install Rust from https://rustup.rs",
        _ => "",
    };
    match error.kind() {
        ErrorKind::NotFound if !fix.is_empty() => anyhow!("{name} is not on PATH; {fix}"),
        _ => anyhow::Error::new(error).context(format!("cannot run {name}")),
    }
}
