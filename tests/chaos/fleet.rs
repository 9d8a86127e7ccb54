//! Three workers, which log every attempt to one file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

pub const WORKERS: usize = 3;
pub const LEASE: Duration = Duration::from_secs(1);

pub struct Fleet {
    workers: Vec<Worker>,
    command: String,
    log: PathBuf,
}

/// Unlike [`Running`], it keeps none of its million lines in memory.
struct Worker {
    child: Child,
    resume_at: Option<Instant>,
}

impl Worker {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Fleet {
    pub fn start(stage: &Stage, flags: &str) -> Self {
        let command = format!("work --lease {LEASE:?} --log-level debug --log-format json {flags}");
        let mut fleet = Self { workers: Vec::new(), command, log: stage.dir().join("workers.log") };
        fleet.workers = (0..WORKERS).map(|_| fleet.spawn(stage)).collect();
        fleet
    }

    /// Waits for the worker to be ready, since one that cannot reach Redis at its start exits.
    fn spawn(&self, stage: &Stage) -> Worker {
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        let mut reader = BufReader::new(File::open(&self.log).unwrap());
        reader.seek(SeekFrom::End(0)).unwrap();
        let child = stage.command(&self.command).stderr(log).spawn().unwrap();
        let (worker, mut line) = (Worker { child, resume_at: None }, String::new());
        until("a worker to be ready", || {
            while reader.read_line(&mut line).unwrap() > 0 && !line.contains("worker is ready") {
                line.drain(..line.rfind('\n').map_or(0, |end| end + 1));
            }
            line.contains("worker is ready")
        });
        worker
    }

    /// Kills a worker, and starts another.
    pub fn replace(&mut self, index: usize, stage: &Stage) {
        self.workers.remove(index);
        self.workers.push(self.spawn(stage));
    }

    /// A later wait resumes it.
    pub fn pause(&mut self, index: usize, period: Duration) {
        self.workers[index].signal(Signal::STOP);
        self.workers[index].resume_at = Some(Instant::now() + period);
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut check: impl FnMut() -> bool) {
        until(what, || {
            for worker in &mut self.workers {
                assert_eq!(worker.child.try_wait().unwrap(), None, "a worker exited by itself");
                if worker.resume_at.take_if(|time| *time <= Instant::now()).is_some() {
                    worker.signal(Signal::CONT);
                }
            }
            check()
        });
    }

    /// Stops the workers, and counts their attempts and repeats. A killed worker's last lines may be missing.
    pub fn stop(mut self) -> (usize, usize) {
        for worker in &mut self.workers {
            worker.signal(Signal::CONT);
            worker.signal(Signal::TERM);
            assert!(eventually("a worker to stop", || worker.child.try_wait().unwrap()).success());
        }
        let (mut attempts, mut repeats) = (HashSet::new(), 0);
        for line in self.lines() {
            let field = |name| line.split_once(name)?.1.split([',', '}']).next();
            if let Some((uid, attempt)) = field("\"uid\":").zip(field("\"attempt\":")) {
                repeats += usize::from(!attempts.insert(format!("{uid}{attempt}")));
            }
            assert!(!line.contains("panicked"), "{line}");
        }
        (attempts.len(), repeats)
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        File::open(&self.log).into_iter().flat_map(|log| BufReader::new(log).lines().map_while(Result::ok))
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.workers.clear();
            let lines = Vec::from_iter(self.lines().filter(|line| !line.contains("\"attempt\":")));
            eprintln!("--- the end of the workers' log\n{}", lines[lines.len().saturating_sub(25)..].join("\n"));
        }
    }
}
