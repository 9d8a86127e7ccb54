//! Runs the binary, to its end or in the background.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};

use super::{Value, eventually, repository, until};

/// `TEST_JOBCELL` names another binary to test, such as the release build.
pub fn jobcell() -> Command {
    let mut command = Command::new(std::env::var_os("TEST_JOBCELL").unwrap_or(env!("CARGO_BIN_EXE_jobcell").into()));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("JOBCELL_")) {
        command.env_remove(name);
    }
    command.env("JOBCELL_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("CARGO_TARGET_DIR", repository().join("target/guests")).env_remove("RUST_BACKTRACE");
    command
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Finished {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Checks the exit status, and that the message has each of `words`.
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{self:?}");
        for word in words {
            assert!(self.stderr.contains(word), "{word:?} is not in: {}", self.stderr);
        }
        self
    }
}

/// A process that logs in JSON. It is killed when dropped.
pub struct Running {
    child: Child,
    lines: Arc<Mutex<Vec<Value>>>,
    readers: Vec<JoinHandle<()>>,
}

/// A line that the probe guest printed.
#[derive(Clone, Debug)]
pub struct Event {
    pub uid: String,
    pub micros: u64,
    pub max_attempts: u32,
    pub tag: Value,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        command.env("JOBCELL_LOG_FORMAT", "json").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, lines) = (command.spawn().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let streams: [Box<dyn std::io::Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        let readers = streams.map(|stream| {
            let lines = lines.clone();
            std::thread::spawn(move || {
                for line in BufReader::new(stream).lines().map_while(Result::ok) {
                    let value = serde_json::from_str(&line).unwrap_or_else(|_| serde_json::json!({ "message": line }));
                    lines.lock().unwrap().push(value);
                }
            })
        });
        Self { child, lines, readers: readers.into() }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.lines.lock().unwrap().clone()
    }

    pub fn count(&self, text: &str) -> usize {
        self.lines.lock().unwrap().iter().filter(|line| line.to_string().contains(text)).count()
    }

    #[track_caller]
    pub fn logs(&self, text: &str) -> Value {
        eventually(text, || self.lines.lock().unwrap().iter().find(|line| line.to_string().contains(text)).cloned())
    }

    /// The address in the line that says where something is served.
    pub fn address(&self, what: &str) -> String {
        self.logs(what)["message"].as_str().unwrap().split('/').nth(2).unwrap().to_owned()
    }

    /// The probe's `start` or `end` lines.
    pub fn events(&self, name: &str) -> Vec<Event> {
        let event = |line: &Value| {
            let mut words = line["message"].as_str()?.strip_prefix(name)?.trim().splitn(3, ' ');
            let (micros, max_attempts) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            let tag = serde_json::from_str(words.next()?).ok()?;
            Some(Event { uid: line["uid"].as_str()?.to_owned(), micros, max_attempts, tag })
        };
        self.lines.lock().unwrap().iter().filter_map(event).collect()
    }

    #[track_caller]
    pub fn starts(&self, jobs: usize) {
        until("jobs to start", || self.events("start").len() >= jobs);
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the process to end and its output to be read.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        let status = eventually("the process to exit", || self.child.try_wait().unwrap());
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        status.code()
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.exit_code();
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.exit_code(), Some(0));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let lines = self.lines.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            eprintln!("--- the end of the output of process {}", self.child.id());
            lines.iter().skip(lines.len().saturating_sub(25)).for_each(|line| eprintln!("{line}"));
        }
    }
}
