//! One handler's memory: what its tasks use, and what its jobs are expected to need before they finish.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::share::Holding;

/// Until one of a handler's jobs has finished, each is expected to need this much. The guess halves with each
/// period in which none grows, so jobs that only wait are soon all running.
const FIRST_GUESS: u64 = 16 << 20;
const GUESS_HALVES_EVERY: Duration = Duration::from_secs(1);
const SMALLEST_JOB: u64 = 64 << 10;

/// A job that is running, or the loading of a handler. Later ones have higher numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u64);

#[derive(Default)]
pub struct MemoryAccount {
    pub in_use: u64,
    /// Set aside so that the running jobs can finish. What they use counts towards it.
    promised: u64,
    jobs: u64,
    loads: u64,
    /// Those that wait for more.
    pub blocked: BTreeSet<TaskId>,
    /// A typical job's peak: while it has a core and could touch all that it has mapped, and while it waits.
    mapped: u64,
    resident: u64,
    has_finished_a_job: bool,
    grew_at: Option<Instant>,
}

impl MemoryAccount {
    pub fn holding(&self) -> Holding {
        Holding { amount: self.in_use.max(self.promised), jobs: self.jobs + self.loads }
    }

    /// How much more the handler would hold if its tasks used `more`.
    pub fn cost_of_using(&self, more: u64) -> u64 {
        (self.in_use + more).saturating_sub(self.holding().amount)
    }

    /// What each further job is expected to keep.
    pub fn promise(&self, now: Instant) -> u64 {
        let guess = self.grew_at.filter(|_| !self.has_finished_a_job && self.jobs > 0).map_or(0, |grew_at| {
            let halvings = (now - grew_at).as_millis() / GUESS_HALVES_EVERY.as_millis();
            FIRST_GUESS >> halvings.min(32)
        });
        self.resident.max(guess).max(SMALLEST_JOB)
    }

    /// What must be free for a job to start.
    pub fn room_to_finish(&self, now: Instant) -> u64 {
        self.mapped.max(self.promise(now))
    }

    /// Returns what the job may map without asking. Neither that nor its promise is more than `most`.
    pub fn start_job(&mut self, most: u64, now: Instant) -> u64 {
        self.promised += self.promise(now).min(most);
        if self.jobs == 0 {
            self.grew_at = Some(now);
        }
        self.jobs += 1;
        self.in_use += self.mapped.min(most);
        self.mapped.min(most)
    }

    pub fn end_job(&mut self) {
        self.promised -= self.promised / self.jobs;
        self.jobs -= 1;
    }

    pub fn start_load(&mut self) {
        self.loads += 1;
    }

    pub fn end_load(&mut self) {
        self.loads -= 1;
    }

    /// Promises never rise, since that would take what others were given.
    pub fn lower_promises(&mut self, now: Instant) {
        self.promised = self.promised.min(self.jobs * self.promise(now));
    }

    pub fn learn_from_finished(&mut self, mapped: u64, resident: u64) {
        let is_first = !std::mem::replace(&mut self.has_finished_a_job, true);
        for (typical, sample) in [(&mut self.mapped, mapped), (&mut self.resident, resident)] {
            // Quick to rise, since too low a figure costs more than too high a one.
            *typical = match sample.checked_sub(*typical) {
                Some(_) if is_first => sample,
                Some(above) => *typical + above.div_ceil(4),
                None => *typical - (*typical - sample) / 8,
            };
        }
    }

    pub fn learn_from_running(&mut self, resident: u64, now: Instant) {
        if !self.has_finished_a_job && resident > self.resident {
            if resident > self.resident + self.resident / 8 {
                self.grew_at = Some(now);
            }
            self.resident = resident;
        }
    }

    /// One job may have mapped much that it never touched, and until another runs, nothing could show that.
    pub fn doubt_mapped(&mut self) {
        self.mapped = (self.mapped / 2).max(self.resident.min(self.mapped));
    }

    /// So that a job that was stopped for want of `bytes` does not start again without them.
    pub fn learn_from_evicted(&mut self, bytes: u64) {
        self.resident = self.resident.max(bytes);
    }
}
