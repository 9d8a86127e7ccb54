//! A PostgreSQL server of the test's own, on a private loopback port.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::process::finish;
use super::until;

const NOBODY: u32 = 65534;

pub struct Postgres {
    pub port: u16,
    dir: TempDir,
    child: Child,
}

/// Debian keeps the server's programs off PATH.
fn program(name: &str, dir: &Path) -> Command {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists()).max();
    let mut command = Command::new(debian.map_or_else(|| PathBuf::from(name), |bin| bin.join(name)));
    command.current_dir(dir).env("LC_ALL", "C");
    // PostgreSQL refuses to run as root.
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Postgres {
    /// Connections over TCP need a password.
    pub fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        if geteuid().is_root() {
            std::os::unix::fs::chown(&dir, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let options = "-D data -U postgres -E UTF8 --no-sync --auth-local trust --auth-host scram-sha-256";
        finish(program("initdb", dir.path()).args(options.split(' '))).ok();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = program("postgres", dir.path());
        command.args(["-D", "data", "-F", "-h", "127.0.0.1", "-p", &port.to_string(), "-k"]).arg(dir.path());
        let server = Self { port, child: command.stderr(Stdio::null()).spawn().unwrap(), dir };
        until("PostgreSQL to start", || finish(&mut server.psql("select")).code == Some(0));
        server
    }

    fn psql(&self, sql: &str) -> Command {
        let mut command = program("psql", self.dir.path());
        command.args(["-XAtq", "-U", "postgres", "-d", "postgres", "-p", &self.port.to_string(), "-c", sql, "-h"]);
        command.arg(self.dir.path());
        command
    }

    /// The last statement's rows, with `|` between the columns.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        finish(&mut self.psql(sql)).ok().trim().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike a kill, this ends the server's children too.
        let _ = kill_process(Pid::from_child(&self.child), Signal::QUIT);
        let _ = self.child.wait();
    }
}
