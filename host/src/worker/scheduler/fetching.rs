//! Decides what a queue's fetcher does next.

use std::time::{Duration, Instant};

use super::gates::{Group, Owner};
use super::handler::Handler;
use super::queue_selector::{Turn, Work};
use super::queue_state::MAX_LOOK_AHEAD;
use super::run_queue::{QUARANTINE_PLACES, Room, RunQueue};
use super::state::Scheduler;
use crate::job::Limits;
use crate::store::queue::{FetchRequest, Pull};

/// While it has jobs, a fetcher wakes this often to send settlements and put back what has not started.
pub const BUSY_TICK: Duration = Duration::from_millis(10);
const PULLS_PER_EXCHANGE: usize = 100;
/// More lines than this would wait so long for their turns that their jobs went back.
const MOST_LINES_PER_CORE: usize = 16;
const MIN_LOOK_AHEAD: usize = 8;
/// A worker with no room lets idle ones take a new job, before it looks at whose it is.
const IDLE_WORKERS_FIRST: Duration = Duration::from_millis(20);

/// What a fetcher has yet to finish.
#[derive(Clone, Copy, Default)]
pub struct Unfinished {
    /// Jobs that it has reserved, and not yet settled.
    pub jobs: usize,
    pub has_settlements: bool,
    /// Whether something else calls for an exchange now.
    pub is_urgent: bool,
    /// Whether a dead worker's jobs are yet to be recovered, which this one may be the only one to do.
    pub awaits_recovery: bool,
}

#[derive(Debug)]
pub enum Command {
    Exchange(FetchRequest),
    /// Lists the queue's gates, alongside whatever comes next.
    Survey,
    FireSchedules,
    Wait {
        until: Instant,
        watches_ready: bool,
    },
    Finish,
}

impl<H: Handler, Job> Scheduler<H, Job> {
    pub fn next_command(&mut self, queue: usize, unfinished: Unfinished, now: Instant) -> Command {
        let (is_closed, state) = (self.is_closed(), &mut self.queues[queue]);
        if state.tick_at.take_if(|tick_at| *tick_at <= now).is_some() {
            return Command::FireSchedules;
        }
        if state.next_survey().is_some_and(|time| time <= now) {
            state.begin_survey();
            return Command::Survey;
        }
        let is_idle = unfinished.jobs == 0 && !unfinished.has_settlements;
        let is_done = is_idle && !unfinished.awaits_recovery;
        if self.stop_when_empty && !is_closed {
            self.stop_if_all_empty(queue, is_done, now);
        }
        if is_done && self.is_closed() {
            self.note_unavailable(queue);
            return Command::Finish;
        }
        for other in 0..self.queues.len() {
            // What blocked another queue may have passed, and then that one goes first.
            if other == queue || self.selector.work(other) == Work::Blocked {
                let work = self.work_in(other, now);
                self.has_news_for_queues |= self.selector.set_work(other, work);
            }
        }
        let turn = if is_closed { Turn::NotYet } else { self.selector.turn(queue) };
        let request = if turn == Turn::NotYet { FetchRequest::default() } else { self.request(queue, turn, now) };
        let state = &self.queues[queue];
        let wants = !request.pulls.is_empty() || (state.can_take(now) && !request.is_nothing());
        let is_low = self.run_queue.is_low();
        let owes = unfinished.has_settlements && (is_low || now >= state.heard_at + BUSY_TICK);
        if wants || owes || unfinished.is_urgent || now >= state.look_at {
            return Command::Exchange(request);
        }
        let is_busy =
            !is_idle || self.selector.work(queue) != Work::None || !self.run_queue.shares.blocked_handlers.is_empty();
        let until = if is_busy { state.alarm(now).min(now + BUSY_TICK) } else { state.alarm(now) };
        Command::Wait { until, watches_ready: state.ready_since.is_none() }
    }

    /// Once all the queues seem empty, each is looked at again, since a job may have come while another was busy.
    fn stop_if_all_empty(&mut self, queue: usize, is_done: bool, now: Instant) {
        let is_stuck = self.only_handler.as_ref().is_some_and(|handler| !handler.availability().is_hopeful());
        self.queues[queue].is_drained = is_done && self.queues[queue].is_empty(is_stuck);
        self.drained_since.take_if(|_| !self.queues[queue].is_drained);
        if !self.queues.iter().all(|state| state.is_drained) {
            return;
        }
        match self.drained_since {
            Some(since) if self.queues.iter().all(|state| state.heard_at > since) => self.close(),
            Some(_) => return,
            None => {
                self.queues.iter_mut().for_each(|state| state.look_at = now);
                self.drained_since = Some(now);
            }
        }
        self.has_news_for_queues = true;
    }

    fn work_in(&mut self, queue: usize, now: Instant) -> Work {
        let (state, run_queue) = (&self.queues[queue], &mut self.run_queue);
        let due =
            state.open_groups().map(|(_, group)| group).filter(|group| !state.is_paused && has_jobs_due(group, now));
        let held = due.filter_map(|group| group.handler.as_ref());
        let ready = state.can_take(now).then_some(self.only_handler.as_ref());
        let mut work = Work::None;
        for handler in ready.into_iter().chain(held.map(Some)) {
            match handler {
                Some(handler) if !handler.availability().is_hopeful() => {}
                Some(handler) if run_queue.room_for(handler, now).is_blocked => work = Work::Blocked,
                _ => return Work::Available,
            }
        }
        work
    }

    fn request(&mut self, queue: usize, turn: Turn, now: Instant) -> FetchRequest {
        let (state, run_queue) = (&self.queues[queue], &mut self.run_queue);
        if state.is_paused {
            return FetchRequest::default();
        }
        let starts_left =
            usize::try_from(run_queue.starts_left).unwrap_or(usize::MAX).saturating_sub(run_queue.waiting());
        let common =
            run_queue.room(!state.is_too_full_to_hold, now).map(|room| room.min(state.follow_ups.most_to_fetch(now)));
        let mut puller = Puller { run_queue, turn, rotation: state.rotation, now };
        let mut most_ready = common.unwrap_or(0);
        if let Some(handler) = self.only_handler.as_ref().filter(|_| most_ready > 0) {
            let room = puller.room_for(handler, state.can_take(now));
            most_ready = most_ready.min(if room.is_low { room.jobs } else { 0 });
        }
        let mut due = Vec::from_iter(state.open_groups().filter(|(_, group)| group.due(now).next().is_some()));
        due.sort_by_key(|(_, group)| group.look_at());
        let Pulls { pulls, for_slow_lines, from_quick_backlogs } = puller.pulls(&due, common.unwrap_or(0));

        let has_limited_backlog =
            || state.gates.groups.values().any(|group| group.waiting > 0 && limited(group).is_some());
        let may_hide_others = self.deployed.is_shared()
            && most_ready == 0
            && state.ready_since.is_some_and(|since| now >= since + IDLE_WORKERS_FIRST);
        // New jobs of a handler with limits must be sorted into lanes, to get their turn beside those already there.
        let least = if may_hide_others || has_limited_backlog() { MIN_LOOK_AHEAD } else { 0 };
        // Nor may a held backlog hide `ready`. At half the pace, what is held behind it does not keep it from ending.
        let least =
            least.max(if self.deployed.is_shared() { from_quick_backlogs.min(MAX_LOOK_AHEAD).div_ceil(2) } else { 0 });
        let look_ahead =
            if state.is_too_full_to_hold { 0 } else { state.look_ahead.max(if common.is_some() { least } else { 0 }) };
        let most = (common.unwrap_or(0) + for_slow_lines).min(starts_left);
        FetchRequest {
            pulls: if most > 0 { pulls } else { Vec::new() },
            most,
            most_ready: most_ready.min(most),
            look_ahead,
        }
    }
}

fn has_jobs_due<H>(group: &Group<H>, now: Instant) -> bool {
    group.waiting > 0 && group.due(now).next().is_some()
}

fn limited<H: Handler>(group: &Group<H>) -> Option<&Limits> {
    group.handler.as_ref()?.limits()
}

#[derive(Default)]
struct Pulls {
    pulls: Vec<Pull>,
    /// How many of their jobs are for slow handlers, and how many for quick ones.
    for_slow_lines: usize,
    from_quick_backlogs: usize,
}

struct Puller<'a, Job> {
    run_queue: &'a mut RunQueue<Job>,
    turn: Turn,
    rotation: usize,
    now: Instant,
}

impl<Job> Puller<'_, Job> {
    fn room_for(&mut self, handler: &impl Handler, has_jobs: bool) -> Room {
        let room = self.run_queue.room_for(handler, self.now);
        if room.is_blocked && has_jobs && self.turn == Turn::Own && handler.availability().is_hopeful() {
            self.run_queue.get_in_line(handler.id(), self.now);
        }
        room
    }

    /// Quick handlers share `common`, and each slow one has room of its own.
    fn pulls<H: Handler>(&mut self, due: &[(&Owner, &Group<H>)], common: usize) -> Pulls {
        let most_lines = MOST_LINES_PER_CORE * self.run_queue.prefetch.cores;
        let mut wanted = Vec::new();
        for (owner, group) in due {
            let (most, is_slow) = match &group.handler {
                Some(handler) => {
                    let room = self.room_for(handler, group.waiting > 0);
                    (if room.is_low && (room.is_slow || common > 0) { room.jobs } else { 0 }, room.is_slow)
                }
                None if **owner == Owner::Suspects => {
                    let is_free = self.run_queue.free_quarantine_places == QUARANTINE_PLACES && common > 0;
                    (if is_free { QUARANTINE_PLACES as usize } else { 0 }, false)
                }
                None => (common, false),
            };
            if most > 0 && wanted.len() + self.run_queue.lines_with_jobs() < most_lines {
                wanted.push((group, most, is_slow));
            }
        }
        let quick = wanted.iter().filter(|(.., is_slow)| !is_slow).count();
        let gates_each = (PULLS_PER_EXCHANGE / wanted.len().max(1)).max(1);
        let mut all = Pulls::default();
        for (group, most, is_slow) in wanted {
            let most = if is_slow { most } else { most.min(common.div_ceil(quick)) };
            all.for_slow_lines += if is_slow { most } else { 0 };
            all.from_quick_backlogs += if is_slow { 0 } else { most.min(group.waiting as usize) };
            let mut gates = Vec::from_iter(group.due(self.now).take(gates_each));
            // Gates that share a limit take turns at going first.
            let first = self.rotation % gates.len();
            gates.rotate_left(if limited(group).is_some() { first } else { 0 });
            gates.truncate(most);
            all.pulls.extend(gates.iter().map(|&gate| Pull {
                gate: gate.clone(),
                most: most / gates.len(),
                limits: limited(group).map(|limits| limits.at(gate)).unwrap_or_default(),
                since: limited(group).map_or(0, |limits| limits.since),
            }));
        }
        all
    }
}
