//! One test's Redis and working folder, and the commands that a user would run there.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::process::{finish, jobcell};
use super::{Finished, Running, Server, Value, eventually, guest, json, until, words};

pub struct Stage {
    pub redis: Server,
    /// What commands are pointed at.
    pub url: String,
    dir: TempDir,
}

impl Stage {
    pub fn new() -> Self {
        Self::on(Server::start(""))
    }

    pub fn on(redis: Server) -> Self {
        Self { url: redis.url(), redis, dir: tempfile::tempdir().unwrap() }
    }

    /// With the probe guest deployed for the class `probe`.
    pub fn with_probe(flags: &str) -> Self {
        let stage = Self::new();
        stage.deploy_probe(flags);
        stage
    }

    /// With both engines made, and pip and npm fetched, which may take longer than a test waits for anything.
    pub fn for_scripts() -> Self {
        guest("report");
        guest("transform");
        Self::new()
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let (path, draft) = (self.dir().join(name), self.dir().join(".draft"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, contents).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = jobcell();
        command.args(words(line)).current_dir(self.dir()).env("JOBCELL_REDIS_URL", &self.url);
        command
    }

    pub fn run(&self, line: &str) -> Finished {
        finish(&mut self.command(line))
    }

    pub fn run_with(&self, line: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Finished {
        finish(adjust(&mut self.command(line)))
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line))
    }

    #[track_caller]
    pub fn worker(&self, flags: &str) -> Running {
        let worker = self.start(&format!("work {flags}"));
        worker.logs("worker is ready");
        worker
    }

    /// Runs a worker until the queue is empty.
    #[track_caller]
    pub fn drain(&self, flags: &str) -> Running {
        let mut worker = self.start(&format!("work --stop-when-empty {flags}"));
        assert_eq!(worker.exit_code(), Some(0));
        worker
    }

    #[track_caller]
    pub fn deploy(&self, name: &str, flags: &str) -> Value {
        self.run(&format!("deploy '{}' --json {flags}", guest(name))).json()
    }

    #[track_caller]
    pub fn deploy_probe(&self, flags: &str) -> Value {
        self.deploy("probe", &format!("--class probe {flags}"))
    }

    #[track_caller]
    pub fn push(&self, class: &str, params: Value) -> String {
        self.run(&format!("push '{class}' '{params}'")).ok().trim().to_owned()
    }

    #[track_caller]
    pub fn push_many(&self, class: &str, params: impl IntoIterator<Item = Value>) {
        let line = |params| format!("{}\n", json!({ "job_class": class, "params": params }));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, params.into_iter().map(line).collect::<String>()).unwrap();
        self.run(&format!("push --file '{}'", file.path().display())).ok();
    }

    /// Pushes as any other producer would.
    pub fn lpush(&self, entry: impl AsRef<[u8]>) {
        self.redis.query(redis::cmd("LPUSH").arg("quiote_queue:ready").arg(entry.as_ref()))
    }

    pub fn zadd(&self, due: u64, entry: impl AsRef<[u8]>) {
        self.redis.query(redis::cmd("ZADD").arg("quiote_queue:delayed").arg(due).arg(entry.as_ref()))
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.run("status --json").json()
    }

    /// Waits for `status` to show these counts.
    #[track_caller]
    pub fn reaches(&self, counts: Value) {
        let mut last = Shown(Value::Null);
        until(&counts.to_string(), || {
            last.0 = self.status();
            counts.as_object().unwrap().iter().all(|(name, count)| last.0[name] == *count)
        });
    }

    /// Waits until every job has ended in one of the two ways.
    #[track_caller]
    pub fn ends_with(&self, done: usize, dead: usize) {
        self.reaches(json!({ "done": done, "dead": dead, "ready": 0, "processing": 0, "delayed": 0, "held": 0 }));
    }

    #[track_caller]
    pub fn result(&self, uid: &str) -> Value {
        let kept: String = eventually("a result", || self.redis.call(&format!("GET quiote_queue:result:{uid}")));
        serde_json::from_str(&kept).unwrap()
    }

    #[track_caller]
    pub fn dead_letter(&self, uid: &str) -> Value {
        eventually("a dead letter", || {
            serde_json::from_str(&self.run(&format!("failed show {uid} --json")).stdout).ok()
        })
    }

    pub fn keys(&self, pattern: &str) -> Vec<String> {
        let mut keys: Vec<String> = self.redis.call(&format!("KEYS {pattern}"));
        keys.sort();
        keys
    }
}

/// Printed if the test fails.
struct Shown(Value);

impl Drop for Shown {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("last seen: {}", self.0);
        }
    }
}
