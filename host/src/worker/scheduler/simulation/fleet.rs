//! Made-up handlers and their jobs.

use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::rngs::StdRng;

use crate::job::Limits;
use crate::share::HandlerId;
use crate::worker::scheduler::{Availability, Handler};

pub const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Tiny,
    Slow,
    Sleeping,
    Growing,
    Huge,
    LargeEntries,
}

#[derive(Debug)]
pub struct Profile {
    pub id: HandlerId,
    pub name: String,
    pub kind: Kind,
    pub jobs: usize,
    pub length: Duration,
    pub entry_bytes: usize,
    /// At a job's end.
    mapped: u64,
    resident: u64,
}

impl Profile {
    pub fn new(id: u64, kind: Kind, memory: u64, random: &mut StdRng) -> Rc<Self> {
        let mut between = |least: u64, most: u64| random.random_range(least..=most);
        let (jobs, millis, mapped) = match kind {
            Kind::Tiny => (between(100, 3000), 0, MIB),
            Kind::Slow => (between(5, 100), between(20, 500), between(1, 8) * MIB),
            Kind::Sleeping => (between(20, 600), between(1000, 20_000), between(MIB, memory / 3)),
            Kind::Growing => (between(20, 150), between(300, 3000), between(4 * MIB, memory / 6)),
            Kind::Huge => (between(1, 6), between(500, 8000), between(memory / 3, memory / 8 * 7)),
            Kind::LargeEntries => (between(50, 300), between(500, 5000), MIB),
        };
        let resident = if kind == Kind::Sleeping { MIB / 4 } else { mapped };
        let entry_bytes = if kind == Kind::LargeEntries { between(MIB, 8 * MIB) } else { 100 } as usize;
        let (id, name, length) = (HandlerId(id), format!("{kind:?}-{id}"), Duration::from_millis(millis));
        Rc::new(Self { id, name, kind, jobs: jobs as usize, length, entry_bytes, mapped, resident })
    }

    /// What a job has mapped and touched, once it has done this much of its work.
    pub fn memory_after(&self, done: Duration) -> (u64, u64) {
        let part = if self.kind == Kind::Growing { done.div_duration_f64(self.length).clamp(0.05, 1.0) } else { 1.0 };
        ((self.mapped as f64 * part) as u64, (self.resident as f64 * part) as u64)
    }

    /// How much of its work a job does before it next needs a core.
    pub fn stride(&self) -> Duration {
        if self.kind == Kind::Growing { self.length / 8 } else { self.length }
    }
}

impl Handler for Rc<Profile> {
    fn id(&self) -> HandlerId {
        self.id
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn limits(&self) -> Option<&Limits> {
        None
    }

    fn availability(&self) -> Availability {
        Availability::Available
    }
}

#[derive(Clone)]
pub struct Job {
    pub handler: Rc<Profile>,
    pub pushed_at: Instant,
    pub interruptions: u32,
    /// The gate that it was pulled from.
    pub origin: Option<crate::job::Gate>,
}
