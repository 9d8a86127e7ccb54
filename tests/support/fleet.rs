//! Two workers, of which one can be killed and replaced.

use super::process::Event;
use super::{Running, Stage, eventually, until};

pub struct Fleet<'a> {
    stage: &'a Stage,
    flags: String,
    pub live: [Running; 2],
    /// With when each died, in Unix microseconds.
    killed: Vec<(Running, u64)>,
}

pub fn now_micros() -> u64 {
    jiff::Timestamp::now().as_microsecond().cast_unsigned()
}

impl<'a> Fleet<'a> {
    pub fn start(stage: &'a Stage, flags: &str) -> Self {
        let flags = format!("--lease 2s {flags}");
        Self { stage, live: [stage.worker(&flags), stage.worker(&flags)], flags, killed: Vec::new() }
    }

    /// Kills the first worker that `chosen` accepts, once there is one, and starts another.
    pub fn kill(&mut self, chosen: impl Fn(&Running) -> bool) {
        let index = eventually("a worker to kill", || self.live.iter().position(&chosen));
        self.live[index].kill();
        let killed_at = now_micros();
        self.killed.push((std::mem::replace(&mut self.live[index], self.stage.worker(&self.flags)), killed_at));
    }

    /// Kills a worker that is in the middle of a job.
    pub fn kill_busy(&mut self) {
        self.kill(|worker| worker.events("start").len() > worker.events("end").len());
    }

    fn all(&self) -> impl Iterator<Item = (&Running, u64)> {
        self.live.iter().map(|worker| (worker, u64::MAX)).chain(self.killed.iter().map(|(worker, at)| (worker, *at)))
    }

    /// On every worker, in order of time.
    pub fn starts(&self) -> Vec<Event> {
        let mut starts: Vec<_> = self.all().flat_map(|(worker, _)| worker.events("start")).collect();
        starts.sort_by_key(|event| event.micros);
        starts
    }

    pub fn await_starts(&self, jobs: usize) -> Vec<Event> {
        until("jobs to start", || self.starts().len() >= jobs);
        self.starts()
    }

    pub fn count(&self, text: &str) -> usize {
        self.all().map(|(worker, _)| worker.count(text)).sum()
    }

    /// Stops the workers, and returns the most jobs that `chosen` accepts that ever ran at once.
    pub fn most_at_once(&mut self, chosen: impl Fn(&Event) -> bool) -> usize {
        for worker in &mut self.live {
            if worker.is_alive() {
                worker.stop();
            }
        }
        let mut runs = Vec::new();
        for (worker, died_at) in self.all() {
            let ends = worker.events("end");
            for start in worker.events("start").iter().filter(|start| chosen(start)) {
                let end = ends.iter().find(|end| end.uid == start.uid && end.micros >= start.micros);
                runs.push(start.micros..end.map_or(died_at, |end| end.micros));
            }
        }
        runs.iter().map(|run| runs.iter().filter(|other| other.contains(&run.start)).count()).max().unwrap_or(0)
    }
}
