//! What was last heard of one queue.

use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::follow_ups::UnreadFollowUps;
use super::gates::{Gates, Group, Owner};
use super::handler::Handler;
use crate::job::Gate;
use crate::share::HandlerId;
use crate::store::queue::Reply;

/// Blocking cannot see a producer's `ZADD`, so a queue is looked at this often in any case.
pub const LOOK_EVERY: Duration = Duration::from_secs(1);
pub const MAX_LOOK_AHEAD: usize = 200;

pub struct QueueState<H> {
    pub gates: Gates<H>,
    /// The handlers whose jobs wait for kept results to expire.
    pub storage_full: HashSet<HandlerId>,
    pub follow_ups: UnreadFollowUps,
    /// Whether entries that were set aside are about to return.
    awaits_release: bool,
    /// Since when `ready` may have had entries.
    pub ready_since: Option<Instant>,
    pub heard_at: Instant,
    /// When to ask again, if nothing happens before.
    pub look_at: Instant,
    /// When the next schedule is due.
    pub tick_at: Option<Instant>,
    /// Whether it has been found empty, with nothing in hand, since the last reply.
    pub is_drained: bool,
    pub is_paused: bool,
    pub is_too_full_to_hold: bool,
    /// When the queue's rate allows the next job.
    pub ready_at: Instant,
    /// How many more to take from `ready` than there is room to run.
    pub look_ahead: usize,
    /// How many gates other workers have opened: by the last reply, and by the start of the last survey.
    opened_by_others: (u64, u64),
    opened_here: u64,
    /// Goes up with each reply that has held jobs.
    pub rotation: usize,
    /// `None` while a survey is under way.
    survey_after: Option<Instant>,
}

impl<H: Handler> QueueState<H> {
    pub fn new(now: Instant) -> Self {
        Self {
            gates: Gates::default(),
            storage_full: HashSet::default(),
            follow_ups: UnreadFollowUps::default(),
            awaits_release: false,
            ready_since: Some(now),
            heard_at: now,
            look_at: now,
            tick_at: None,
            is_drained: false,
            is_paused: false,
            is_too_full_to_hold: false,
            ready_at: now,
            look_ahead: 0,
            opened_by_others: (0, 0),
            opened_here: 0,
            rotation: 0,
            survey_after: Some(now),
        }
    }

    pub fn note_reply(&mut self, reply: &Reply, now: Instant) {
        (self.heard_at, self.is_drained) = (now, false);
        let times = reply.next_due.into_iter().chain(reply.next_release);
        self.look_at = now + times.map(|time| reply.until(time)).fold(LOOK_EVERY, Duration::min);
        self.awaits_release = reply.next_release.is_some();
        self.tick_at = reply.next_tick.map(|tick| now + reply.until(tick));
        self.ready_at = now + reply.ready_at.map_or(Duration::ZERO, |time| reply.until(time));
        self.ready_since = (reply.ready > 0).then(|| self.ready_since.unwrap_or(now));
        (self.is_paused, self.is_too_full_to_hold) = (reply.paused, reply.is_too_full_to_hold);
        self.opened_here += reply.gates_opened_here;
        self.opened_by_others.0 = reply.gates_opened.wrapping_sub(self.opened_here);
        self.rotation += usize::from(reply.gates.values().any(|gate| gate.pulled > 0));
        self.gates.note_reply(reply, now);
    }

    /// While most of what comes from `ready` is held or dropped, more can be taken than there is room to run.
    pub fn note_admitted(&mut self, from_ready: usize, passed_on: usize) {
        if from_ready > 0 || self.ready_since.is_none() {
            self.look_ahead = if passed_on * 2 > from_ready { (passed_on * 2).min(MAX_LOOK_AHEAD) } else { 0 };
        }
    }

    pub fn can_take(&self, now: Instant) -> bool {
        self.ready_since.is_some() && !self.is_paused && self.ready_at <= now
    }

    pub fn open_groups(&self) -> impl Iterator<Item = (&Owner, &Group<H>)> {
        let is_closed = |handler| self.storage_full.contains(&handler) || self.follow_ups.are_too_many(handler);
        self.gates.groups.iter().filter(move |(owner, _)| !matches!(owner, Owner::Handler(id) if is_closed(*id)))
    }

    /// When to look for gates that other workers have opened, if any have.
    pub fn next_survey(&self) -> Option<Instant> {
        self.survey_after.filter(|_| self.opened_by_others.0 != self.opened_by_others.1)
    }

    pub fn begin_survey(&mut self) {
        (self.opened_by_others.1, self.survey_after) = (self.opened_by_others.0, None);
    }

    /// `found` has the open gates, each with its handler and its count of jobs. It is `None` if the survey failed.
    pub fn end_survey(&mut self, found: Option<Vec<(Gate, Option<H>, u64)>>, took: Duration, now: Instant) {
        // However many gates there are, surveys take a twentieth of the time at most.
        self.survey_after = Some(now + Duration::from_millis(250).max(took * 20));
        if found.is_none() {
            self.opened_by_others.1 = self.opened_by_others.0.wrapping_sub(1);
        }
        for (gate, handler, waiting) in found.into_iter().flatten() {
            if self.gates.waiting_at(&gate) == 0 {
                self.gates.add(&gate, handler.as_ref(), waiting, now);
            }
        }
    }

    /// Whether nothing is left that this worker would run, delayed jobs aside. `is_stuck` says that it can run none from `ready`.
    pub fn is_empty(&self, is_stuck: bool) -> bool {
        let mut held = self.open_groups().map(|(_, group)| group).filter(|group| group.waiting > 0);
        let has_held = held.any(|group| group.handler.as_ref().is_none_or(|it| it.availability().is_hopeful()));
        let may_have_more = self.awaits_release || self.survey_after.is_none() || self.next_survey().is_some();
        self.is_paused || !((self.ready_since.is_some() && !is_stuck) || has_held || may_have_more)
    }

    /// The next time at which there may be something to do.
    pub fn alarm(&self, now: Instant) -> Instant {
        let ready_at = self.ready_since.map(|_| self.ready_at);
        let looks = self.gates.groups.values().map(|group| group.look_at());
        let later = looks.chain([ready_at]).flatten().filter(|&time| time > now);
        later.chain(self.tick_at).chain(self.next_survey()).fold(self.look_at, Instant::min)
    }
}
