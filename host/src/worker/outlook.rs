//! What a feed last heard of its queue, and so what it asks for next, and when.

use std::time::{Duration, Instant};

use super::board::Board;
use super::catalog::Catalog;
use super::gates::Gates;
use crate::store::queue::{Reply, Wish};

/// Blocking cannot see a producer's `ZADD`, so a feed looks this often in any case.
pub const LOOK_EVERY: Duration = Duration::from_secs(1);
const MIN_LOOK_AHEAD: usize = 8;
const MAX_LOOK_AHEAD: usize = 200;

pub struct Outlook {
    pub gates: Gates,
    /// Whether `ready` may have entries.
    pub has_ready: bool,
    pub cursor: Option<String>,
    pub heard_at: Instant,
    /// When to ask again, if nothing happens before.
    pub look_at: Instant,
    /// When the next schedule is due.
    pub tick_at: Option<Instant>,
    paused: bool,
    /// When the queue's rate allows the next job.
    ready_at: Instant,
    look_ahead: usize,
}

impl Outlook {
    pub fn new(now: Instant) -> Self {
        let (gates, cursor, tick_at, paused, look_ahead) = Default::default();
        Self { gates, has_ready: true, cursor, heard_at: now, look_at: now, tick_at, paused, ready_at: now, look_ahead }
    }

    pub fn note_reply(&mut self, reply: &Reply, now: Instant) {
        self.heard_at = now;
        self.look_at = now + reply.next_due.map_or(LOOK_EVERY, |due| reply.until(due).min(LOOK_EVERY));
        self.tick_at = reply.next_tick.map(|tick| now + reply.until(tick));
        self.ready_at = now + reply.ready_at.map_or(Duration::ZERO, |time| reply.until(time));
        (self.has_ready, self.paused, self.cursor) = (reply.ready > 0, reply.paused, reply.cursor.clone());
        self.gates.note_reply(reply, now);
    }

    /// While most of what comes from `ready` is held or dropped, more can be taken than there is room to run.
    pub fn note_admitted(&mut self, from_ready: usize, passed_on: usize) {
        if from_ready > 0 || !self.has_ready {
            self.look_ahead = if passed_on * 2 > from_ready { (passed_on * 2).min(MAX_LOOK_AHEAD) } else { 0 };
        }
    }

    pub fn can_take(&self, now: Instant) -> bool {
        self.has_ready && !self.paused && self.ready_at <= now
    }

    /// Whether the queue has jobs that could be reserved now, given room.
    pub fn has_work(&self, catalog: &Catalog, now: Instant) -> bool {
        (self.can_take(now) && !self.gates.has_passed_over_enough(catalog))
            || (!self.paused && self.gates.has_due(catalog, now))
    }

    /// Whether nothing is left that this worker would run, delayed jobs aside.
    pub fn is_empty(&self, catalog: &Catalog) -> bool {
        self.paused || !(self.has_ready || self.gates.has_work(catalog))
    }

    pub fn wish(&self, board: &Board, catalog: &Catalog, now: Instant) -> Wish {
        let most = board.room(catalog);
        let pulls = if self.paused { Vec::new() } else { self.gates.pulls(board, catalog, most, now) };
        if self.gates.has_passed_over_enough(catalog) {
            return Wish { pulls, most, ..Wish::default() };
        }
        let least = if self.gates.has_limited_backlog(catalog) { MIN_LOOK_AHEAD } else { 0 };
        Wish { pulls, most, most_ready: most, look_ahead: if board.is_low() { self.look_ahead.max(least) } else { 0 } }
    }

    /// The next time at which there may be something to do.
    pub fn alarm(&self, now: Instant) -> Instant {
        let ready_at = Some(self.ready_at).filter(|&time| self.has_ready && time > now);
        let others = [ready_at, self.tick_at, self.gates.next_look(now), self.gates.next_survey()];
        others.into_iter().flatten().fold(self.look_at, Instant::min)
    }
}
