//! Runs pip or npm in a scratch folder, with a scrubbed environment and confined to the files that it needs.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::confine::confine;
use crate::project::tools::cannot_run;

/// How a machine reaches its registry.
const NETWORK_VARIABLES: [&str; 9] = [
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];
const MAX_TIME: Duration = Duration::from_mins(10);
const MAX_DISK_BYTES: u64 = 4 << 30;
const SHOWN_BYTES: usize = 4000;

pub struct Installer {
    pub command: Command,
    readable: Vec<PathBuf>,
    scratch: PathBuf,
}

impl Installer {
    pub fn new(program: &Path, scratch: &Path) -> Self {
        let mut command = Command::new(program);
        command.env_clear().current_dir(scratch).env("HOME", scratch).env("TMPDIR", scratch).env("LC_ALL", "C.UTF-8");
        // With no programs to find, it can start no git or shell.
        command.env("PATH", scratch.join("no-programs"));
        let mut installer = Self { command, readable: Vec::new(), scratch: scratch.to_owned() };
        for (name, value) in variables().filter(|(name, _)| NETWORK_VARIABLES.contains(&&*name.to_uppercase())) {
            installer.set(&name, &value);
        }
        installer
    }

    /// Passes on one of the machine's settings.
    pub fn set(&mut self, variable: &str, value: &str) {
        self.command.env(variable, value);
        self.allow_paths_in(value);
    }

    /// For settings that name certificates, or a folder of packages.
    pub fn allow_paths_in(&mut self, settings: &str) {
        let words = settings.split(['\n', '=']).flat_map(|line| line.split_whitespace().chain([line.trim()]));
        let paths = words.map(|word| Path::new(word.trim_matches('"').trim_start_matches("file://")));
        self.readable.extend(paths.filter(|path| path.is_absolute() && path.parent().is_some()).map(Path::to_owned));
    }

    pub fn allow(&mut self, path: impl Into<PathBuf>) {
        self.readable.push(path.into());
    }

    /// Fails with the end of what it printed.
    pub fn run(mut self) -> Result<()> {
        confine(&mut self.command, &self.readable, std::slice::from_ref(&self.scratch))?;
        // Even if jobcell is killed, and so stops watching.
        let limit = || {
            for (resource, limit) in [(Resource::Cpu, MAX_TIME.as_secs()), (Resource::Fsize, super::MAX_BYTES)] {
                // This fails only where the limit is lower already.
                let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
            }
            Ok(())
        };
        // SAFETY: the closure makes system calls, and neither allocates nor locks.
        unsafe { self.command.pre_exec(limit) };
        let log = self.scratch.join("errors.log");
        self.command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(&log)?);
        let mut child = self.command.spawn().map_err(|error| cannot_run(&self.command, error))?;
        let ended = watch(&mut child, &self.scratch);
        let _ = child.kill().and_then(|()| child.wait());
        let (status, errors) = (ended?, fs::read(log)?);
        let errors = String::from_utf8_lossy(errors[errors.len().saturating_sub(SHOWN_BYTES)..].trim_ascii());
        ensure!(status.success(), if errors.is_empty() { status.to_string() } else { errors.into_owned() });
        Ok(())
    }
}

/// A small download can unpack to any size.
fn watch(child: &mut Child, scratch: &Path) -> Result<ExitStatus> {
    let (began, mut measure_at) = (Instant::now(), Instant::now());
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        ensure!(began.elapsed() < MAX_TIME, "it took over ten minutes; check the registry, or use fewer packages");
        if let Some(now) = Some(Instant::now()).filter(|now| *now >= measure_at) {
            let files = ignore::WalkBuilder::new(scratch).standard_filters(false).build();
            let bytes: u64 = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len().max(4096))).sum();
            ensure!(bytes <= MAX_DISK_BYTES, "they take over 4 GiB of disk; use fewer or smaller packages");
            measure_at = Instant::now() + (now.elapsed() * 10).max(Duration::from_millis(500));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}
