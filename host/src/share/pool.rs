//! An amount that handlers take from and give back. Whoever takes must leave room for others:
//!
//! - The more a handler holds, the more it leaves: its holding times its number of jobs, up to the reserve, which is
//!   a sixteenth of the whole. So one alone gets nearly all, and one that holds nothing gets whatever is free.
//! - Those that were refused wait in line, the poorest first. Richer ones leave room for the first in line, so as jobs end,
//!   shares even out.
//! - Even shares may never leave room for one large job. Once it has waited long, others start only small jobs, for one
//!   minute in every three.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::HandlerId;

/// A handler that stops asking loses its place, since another worker may have taken its job.
const WANTS_LAPSE_AFTER: Duration = Duration::from_millis(100);
const DRAIN_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Holding {
    pub amount: u64,
    pub jobs: u64,
}

impl Holding {
    pub fn with_job(self, amount: u64) -> Self {
        Self { amount: self.amount + amount, jobs: self.jobs + 1 }
    }

    pub fn without_job(self, amount: u64) -> Self {
        Self { amount: self.amount - amount, jobs: self.jobs - 1 }
    }
}

/// What a handler was refused.
#[derive(Clone, Copy, Debug)]
pub struct Want {
    pub handler: HandlerId,
    pub amount: u64,
    /// What it held when it last asked.
    pub held: u64,
    pub since: Instant,
    asked_at: Instant,
}

type Place = (u64, Instant, HandlerId);

pub struct Pool {
    capacity: u64,
    reserve: u64,
    used: u64,
    holdings: HashMap<HandlerId, Holding>,
    line: BTreeMap<Place, Want>,
    places: HashMap<HandlerId, Place>,
    draining_for: Option<HandlerId>,
}

impl Pool {
    pub fn new(capacity: u64) -> Self {
        let (holdings, line, places) = Default::default();
        Self { capacity, reserve: Self::reserve_of(capacity), used: 0, holdings, line, places, draining_for: None }
    }

    pub fn reserve_of(capacity: u64) -> u64 {
        (capacity + 8) / 16
    }

    /// With only one handler deployed, there is no one to keep the reserve for.
    pub fn keep_reserve(&mut self, keeps: bool) {
        self.reserve = if keeps { Self::reserve_of(self.capacity) } else { 0 };
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The most that one handler can hold.
    pub fn largest_share(&self) -> u64 {
        self.capacity - self.reserve
    }

    pub fn free(&self) -> u64 {
        self.capacity - self.used
    }

    pub fn holding(&self, handler: HandlerId) -> Holding {
        self.holdings.get(&handler).copied().unwrap_or_default()
    }

    pub fn holdings(&self) -> impl Iterator<Item = (HandlerId, Holding)> {
        self.holdings.iter().map(|(handler, holding)| (*handler, *holding))
    }

    /// Records a change. Ask [`Pool::allows`] before one that takes more.
    pub fn change(&mut self, handler: HandlerId, change: impl FnOnce(Holding) -> Holding) {
        let holding = self.holdings.entry(handler).or_default();
        let (before, after) = (*holding, change(*holding));
        *holding = after;
        self.used = self.used - before.amount + after.amount;
        if after == Holding::default() {
            self.holdings.remove(&handler);
        }
    }

    pub fn allows(&self, handler: HandlerId, amount: u64) -> bool {
        self.would_allow(handler, self.holding(handler), amount)
    }

    /// If the handler had first taken enough to have `holding`.
    fn would_allow(&self, handler: HandlerId, holding: Holding, amount: u64) -> bool {
        let taken_first = holding.amount - self.holding(handler).amount;
        let small = if holding.jobs == 0 { self.reserve } else { self.reserve / 4 };
        let is_in_the_way = self.is_draining_for_another(handler) && holding.amount + amount > small;
        !is_in_the_way
            && taken_first + amount + self.must_leave(handler, self.first_other_than(handler), holding, amount)
                <= self.free()
    }

    /// How much must be freed before a handler that is first in line may take `amount`.
    pub fn shortfall(&self, handler: HandlerId, amount: u64) -> u64 {
        (amount + self.must_leave(handler, None, self.holding(handler), amount)).saturating_sub(self.free())
    }

    /// How many more jobs a handler could start, if each took `amount`.
    pub fn jobs_allowed(&self, handler: HandlerId, amount: u64) -> u64 {
        let (amount, Holding { amount: held, jobs }) = (amount.max(1), self.holding(handler));
        let is_allowed =
            |more: &u64| self.would_allow(handler, Holding { amount: held + more * amount, jobs: jobs + more }, amount);
        let ever_left = self.reserve + self.first_other_than(handler).map_or(0, |want| want.amount);
        let certain =
            if self.is_draining_for_another(handler) { 0 } else { self.free().saturating_sub(ever_left) / amount };
        certain + (certain..).take_while(is_allowed).count() as u64
    }

    fn must_leave(&self, handler: HandlerId, first_in_line: Option<&Want>, holding: Holding, amount: u64) -> u64 {
        let wanted = first_in_line.filter(|want| want.held <= holding.amount).map_or(0, |want| want.amount);
        let for_size = holding.amount.saturating_mul(holding.jobs).min(self.reserve + wanted);
        // A large want must not stop the small jobs of those who hold little.
        let for_line = if wanted <= amount { wanted } else { 0 };
        let for_reserve = if amount > self.reserve && self.draining_for != Some(handler) { self.reserve } else { 0 };
        for_size.max(for_line).max(for_reserve)
    }

    fn is_draining_for_another(&self, handler: HandlerId) -> bool {
        self.draining_for.is_some_and(|other| other != handler)
    }

    fn first_other_than(&self, handler: HandlerId) -> Option<&Want> {
        self.line.values().next().filter(|want| want.handler != handler)
    }

    /// Puts a handler that was refused in line, or keeps its place there.
    pub fn note_want(&mut self, handler: HandlerId, amount: u64, now: Instant) {
        let since = self.places.get(&handler).and_then(|place| self.line.remove(place)).map_or(now, |want| want.since);
        let held = self.holding(handler).amount;
        self.places.insert(handler, (held, since, handler));
        self.line.insert((held, since, handler), Want { handler, amount, held, since, asked_at: now });
    }

    pub fn forget_want(&mut self, handler: HandlerId) {
        self.draining_for.take_if(|wanting| *wanting == handler);
        self.places.remove(&handler).inspect(|place| _ = self.line.remove(place));
    }

    /// Brings the line up to date.
    pub fn tick(&mut self, now: Instant) {
        self.line.retain(|_, want| now < want.asked_at + WANTS_LAPSE_AFTER);
        self.places.retain(|_, place| self.line.contains_key(place));
        let oldest = self.line.values().filter(|want| want.held < want.amount).min_by_key(|want| want.since);
        let overdue_by = |want: &Want| (now - want.since).checked_sub(DRAIN_AFTER);
        let is_due = |want: &&Want| overdue_by(want).is_some_and(|time| (time.as_secs() / 60).is_multiple_of(3));
        self.draining_for = oldest.filter(is_due).map(|want| want.handler);
    }

    /// The poorest first.
    pub fn wants(&self) -> impl Iterator<Item = &Want> {
        self.line.values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(pool: &mut Pool, handler: u64) -> u64 {
        let (handler, mut taken) = (HandlerId(handler), 0);
        let promised = pool.jobs_allowed(handler, 1);
        while pool.allows(handler, 1) {
            pool.change(handler, |holding| holding.with_job(1));
            taken += 1;
        }
        assert_eq!(promised, taken);
        taken
    }

    #[test]
    fn one_handler_gets_nearly_all_and_many_more_still_get_a_start() {
        let mut pool = Pool::new(1024);
        let taken = Vec::from_iter((0..18).map(|handler| fill(&mut pool, handler)));
        assert_eq!(taken, [960, 8, 7, 7, 6, 6, 5, 5, 4, 4, 3, 3, 2, 2, 1, 1, 0, 0]);
    }

    #[test]
    fn shares_even_out_as_jobs_end() {
        let (mut pool, now) = (Pool::new(1024), Instant::now());
        for _ in 0..1000 {
            for handler in [0, 1] {
                fill(&mut pool, handler);
                pool.note_want(HandlerId(handler), 1, now);
            }
            pool.change(HandlerId(0), |holding| holding.without_job(1));
        }
        let [first, second] = [0, 1].map(|handler| pool.holding(HandlerId(handler)).amount);
        assert!(first.abs_diff(second) <= 3 && first + second > 950, "{first}, {second}");
    }

    #[test]
    fn a_last_place_goes_to_whoever_has_waited_until_that_one_stops_asking() {
        let (mut pool, now, [early, late]) = (Pool::new(1), Instant::now(), [0, 1].map(HandlerId));
        pool.note_want(early, 1, now);
        assert_eq!((pool.allows(early, 1), pool.allows(late, 1)), (true, false));
        pool.tick(now + WANTS_LAPSE_AFTER);
        assert!(pool.allows(late, 1));
    }
}
