//! The queue, in plain collections.

use super::*;

/// A uid, and the attempts spent.
pub type Job = (String, u32);
/// With the gate that it was pulled from.
pub type Reserved = (Job, Option<usize>);

pub fn job(entry: &Entry) -> Job {
    (entry.uid.clone(), entry.attempts)
}

pub fn gate(index: usize) -> Gate {
    Gate::Class(index.to_string())
}

pub fn limits(gate: usize) -> GateLimits {
    GateLimits { in_all: Limit { concurrent: (gate == 1).then_some(3), rate: None }, ..GateLimits::default() }
}

#[derive(Default)]
pub struct Model {
    pub now: u64,
    pub ready: VecDeque<Job>,
    pub delayed: Vec<(u64, Job)>,
    pub lanes: [VecDeque<Job>; GATES],
    pub owned: [BTreeMap<Token, Reserved>; RUNS],
    pub expiries: [u64; RUNS],
    pub dead: Vec<String>,
    pub done: u64,
    pub failed: u64,
    pub cancelled: u64,
    /// By key, the uid that has it.
    pub unique: BTreeMap<u32, String>,
    pub batches: Vec<Batch>,
}

pub struct Batch {
    pub id: String,
    pub unfinished: BTreeSet<String>,
    pub failed: u64,
    pub then: String,
}

impl Model {
    pub fn file(&mut self, job: Job, delay: u64) {
        if delay == 0 { self.ready.push_back(job) } else { self.delayed.push((self.now + delay, job)) }
    }

    /// Returns whether the job was added.
    pub fn push_unique(&mut self, key: u32, uid: &str, delay: u64) -> bool {
        let is_free = !self.unique.contains_key(&key);
        if is_free {
            self.unique.insert(key, uid.to_owned());
            self.file((uid.to_owned(), 0), delay);
        }
        is_free
    }

    pub fn end_for_good(&mut self, uid: &str, has_failed: bool) {
        self.unique.retain(|_, holder| holder != uid);
        let Some(batch) = self.batches.iter_mut().find(|batch| batch.unfinished.contains(uid)) else { return };
        batch.unfinished.remove(uid);
        batch.failed += u64::from(has_failed);
        if batch.unfinished.is_empty() {
            self.delayed.push((self.now + THEN_DELAY, (batch.then.clone(), 0)));
        }
    }

    pub fn live(&self, uid: &str) -> usize {
        PLACES.iter().flat_map(|place| self.jobs_in(*place)).filter(|job| job.0 == uid).count()
    }

    /// Returns whether there was such a job.
    pub fn cancel(&mut self, uid: &str) -> bool {
        let is_live = self.live(uid) > 0;
        self.lanes.iter_mut().chain([&mut self.ready]).for_each(|jobs| jobs.retain(|job| job.0 != uid));
        self.delayed.retain(|(_, job)| job.0 != uid);
        self.owned.iter_mut().for_each(|jobs| jobs.retain(|_, (job, _)| job.0 != uid));
        if is_live {
            self.cancelled += 1;
            self.end_for_good(uid, true);
        }
        is_live
    }

    pub fn put_back(&mut self, oldest_first: Vec<Reserved>) {
        for (job, origin) in oldest_first.into_iter().rev() {
            origin.map_or(&mut self.ready, |gate| &mut self.lanes[gate]).push_front(job);
        }
    }

    pub fn settle(&mut self, run: usize, ends: BTreeMap<Token, Ending>) {
        let mut returning = Vec::new();
        for (token, ending) in ends {
            let Some((job, origin)) = self.owned[run].remove(&token) else { continue };
            if matches!(ending, Ending::Ack | Ending::Cancel | Ending::Discard) {
                self.end_for_good(&job.0, !matches!(ending, Ending::Ack));
            }
            match ending {
                Ending::Ack => self.done += 1,
                Ending::Cancel => self.cancelled += 1,
                Ending::Release(delay) => self.file((job.0, job.1 + 1), delay),
                Ending::Discard => {
                    self.failed += 1;
                    self.dead.push(job.0);
                }
                Ending::Hold(gate) => self.lanes[gate].push_back(job),
                Ending::PutBack => returning.push((job, origin)),
            }
        }
        self.put_back(returning);
    }

    pub fn reserve(&mut self, pull: Option<(usize, usize)>, most: usize) -> Vec<Reserved> {
        self.delayed.sort();
        self.ready.extend(self.delayed.extract_if(.., |(due, _)| *due <= self.now).map(|(_, job)| job));
        let mut taken = Vec::new();
        if let Some((gate, asked)) = pull {
            let running =
                self.owned.iter().flat_map(BTreeMap::values).filter(|(_, origin)| *origin == Some(gate)).count();
            let allowed = limits(gate).in_all.concurrent.map_or(usize::MAX, |limit| limit as usize - running);
            let count = asked.min(most).min(allowed).min(self.lanes[gate].len());
            taken.extend(self.lanes[gate].drain(..count).map(|job| (job, Some(gate))));
        }
        taken.extend(self.ready.drain(..self.ready.len().min(most - taken.len())).map(|job| (job, None)));
        taken
    }

    pub fn jobs_in(&self, place: JobState) -> Vec<Job> {
        match place {
            JobState::Ready => self.ready.iter().cloned().collect(),
            JobState::Processing => self.owned.iter().flat_map(BTreeMap::values).map(|(job, _)| job.clone()).collect(),
            JobState::Delayed => self.delayed.iter().map(|(_, job)| job.clone()).collect(),
            JobState::Held => self.lanes.iter().flatten().cloned().collect(),
        }
    }
}
