//! The gates of one queue that this worker can take held jobs from, grouped by whose jobs wait there.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::handler::Handler;
use crate::job::Gate;
use crate::share::HandlerId;
use crate::store::queue::Reply;

/// Other workers change lanes without telling this one.
const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Handler(HandlerId),
    Suspects,
    /// These jobs are pulled to be forwarded, or sorted by class after their handler was removed.
    NoOne,
}

pub struct Group<H> {
    pub handler: Option<H>,
    pub waiting: u64,
    /// By when each is next worth a look.
    gates: BTreeSet<(Instant, Gate)>,
}

impl<H> Group<H> {
    pub fn look_at(&self) -> Option<Instant> {
        self.gates.first().map(|(look_at, _)| *look_at)
    }

    /// The longest overdue first.
    pub fn due(&self, now: Instant) -> impl Iterator<Item = &Gate> {
        self.gates.iter().take_while(move |(look_at, _)| *look_at <= now).map(|(_, gate)| gate)
    }
}

#[derive(Clone, Copy)]
struct Known {
    owner: Owner,
    waiting: u64,
    look_at: Instant,
}

pub struct Gates<H> {
    known: HashMap<Gate, Known>,
    pub groups: HashMap<Owner, Group<H>>,
}

impl<H> Default for Gates<H> {
    fn default() -> Self {
        Self { known: HashMap::default(), groups: HashMap::default() }
    }
}

impl<H: Handler> Gates<H> {
    pub fn waiting_at(&self, gate: &Gate) -> u64 {
        self.known.get(gate).map_or(0, |known| known.waiting)
    }

    pub fn waiting_for(&self, handler: HandlerId) -> u64 {
        self.groups.get(&Owner::Handler(handler)).map_or(0, |group| group.waiting)
    }

    /// `handler` is the one whose jobs wait there.
    pub fn add(&mut self, gate: &Gate, handler: Option<&H>, jobs: u64, now: Instant) {
        if let Some(known) = self.known.get(gate).copied() {
            return self
                .set(gate, Some(Known { waiting: known.waiting + jobs, look_at: known.look_at.min(now), ..known }));
        }
        let others = if *gate == Gate::Suspects { Owner::Suspects } else { Owner::NoOne };
        let owner = handler.map_or(others, |handler| Owner::Handler(handler.id()));
        self.groups.entry(owner).or_insert_with(|| Group {
            handler: handler.cloned(),
            waiting: 0,
            gates: BTreeSet::new(),
        });
        self.set(gate, Some(Known { owner, waiting: jobs, look_at: now }));
    }

    pub fn look_again(&mut self, gate: &Gate, time: Instant) {
        if let Some(&known) = self.known.get(gate).filter(|known| known.waiting > 0 && known.look_at > time) {
            self.set(gate, Some(Known { look_at: time, ..known }));
        }
    }

    pub fn note_reply(&mut self, reply: &Reply, now: Instant) {
        // In order, so that a handler's own gate is settled before those of its classes.
        for (gate, state) in BTreeMap::from_iter(&reply.gates) {
            let Some(&known) = self.known.get(gate) else { continue };
            // Its jobs are counted at their handler's gate too, where only a pull forgets old starts.
            let parent = gate.handler().map(|name| Gate::Handler(name.to_owned())).filter(|_| state.pulled > 0);
            if let Some(parent) = parent.filter(|parent| !self.known.contains_key(parent)) {
                self.set(&parent, Some(Known { waiting: 0, look_at: now + LOOK_AT_LEAST_EVERY, ..known }));
            }
            let look_at = state.next_turn.map(|turn| now + reply.until(turn).min(LOOK_AT_LEAST_EVERY));
            self.set(gate, look_at.map(|look_at| Known { waiting: state.waiting, look_at, ..known }));
        }
    }

    fn set(&mut self, gate: &Gate, new: Option<Known>) {
        let old = match (new, self.known.get_mut(gate)) {
            (Some(new), Some(known)) => Some(std::mem::replace(known, new)),
            (Some(new), None) => self.known.insert(gate.clone(), new),
            (None, _) => self.known.remove(gate),
        };
        let Some(owner) = new.or(old).map(|known| known.owner) else { return };
        let Some(group) = self.groups.get_mut(&owner) else { return };
        group.waiting = group.waiting + new.map_or(0, |new| new.waiting) - old.map_or(0, |old| old.waiting);
        if old.map(|old| old.look_at) != new.map(|new| new.look_at) {
            old.inspect(|old| _ = group.gates.remove(&(old.look_at, gate.clone())));
            group.gates.extend(new.map(|new| (new.look_at, gate.clone())));
        }
        if group.gates.is_empty() {
            self.groups.remove(&owner);
        }
    }
}
