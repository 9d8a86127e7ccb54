//! A memory limit like a container's, inside the cgroup that the tests run in.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

pub struct Cgroup(TempDir);

impl Cgroup {
    /// `TEST_CGROUP` is the folder of a cgroup whose children can have memory limits.
    pub fn new(memory: u64) -> Self {
        let parent = std::env::var_os("TEST_CGROUP").expect("set TEST_CGROUP, as scripts/test does");
        let cgroup = Self(tempfile::Builder::new().disable_cleanup(true).tempdir_in(parent).unwrap());
        fs::write(cgroup.file(["memory.max", "memory.limit_in_bytes"]), memory.to_string()).unwrap();
        cgroup
    }

    /// By its names in versions 2 and 1.
    fn file(&self, names: [&str; 2]) -> std::path::PathBuf {
        names.into_iter().map(|name| self.0.path().join(name)).find(|path| path.exists()).unwrap()
    }

    pub fn confine<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let mut members = File::options().write(true).open(self.0.path().join("cgroup.procs")).unwrap();
        // SAFETY: a write to an open file is a bare system call.
        unsafe { command.pre_exec(move || members.write_all(b"0")) }
    }

    pub fn oom_kills(&self) -> u64 {
        let events = fs::read_to_string(self.file(["memory.events", "memory.oom_control"])).unwrap();
        events.lines().find_map(|line| line.strip_prefix("oom_kill ")).unwrap().parse().unwrap()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(self.0.path());
    }
}
