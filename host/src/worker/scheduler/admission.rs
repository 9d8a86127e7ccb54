//! Decides what becomes of a reserved job. A new reason to hold one is a [`HoldReason`], given in [`Admitter::decide`].

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::follow_ups::UnreadFollowUps;
use super::gates::Gates;
use super::handler::{Availability, Handler};
use super::run_queue::{QUARANTINE_PLACES, RunQueue, Ticket};
use super::shares::JobCost;
use crate::job::{Gate, Limits};
use crate::share::HandlerId;
use crate::store::queue::Pull;

/// A job that was there for two crashes runs beside a few others like it, and after a third, beside none.
/// Only a job that then sees three more is given up, so one that merely ran beside it never is.
const CRASHES_TO_SUSPECT: u32 = 2;
const CRASHES_TO_RUN_ALONE: u32 = 3;
const CRASHES_TO_GIVE_UP: u32 = 6;

/// A job that has been reserved.
pub struct Candidate<'a, H> {
    pub class: &'a str,
    pub handler: Option<&'a H>,
    /// The pull that took it from a lane, if any.
    pub origin: Option<&'a Pull>,
    /// Whether it was held there before its handler's `key` changed.
    pub is_in_wrong_lane: bool,
    pub entry_bytes: usize,
    pub crashes: u32,
    pub interruptions: u32,
    pub is_cancelled: bool,
}

#[derive(Debug)]
pub enum Admission {
    Run(Ticket),
    Hold(HoldReason),
    /// To the front of the line that it came from.
    PutBack,
    Forward,
    DropCancelled,
    GiveUpAfterCrashes,
}

impl Admission {
    /// Whether the job was in the way, so that there may be more like it to look past.
    pub fn passes_on(&self) -> bool {
        !matches!(self, Self::Run(_) | Self::PutBack | Self::Hold(HoldReason::BehindItsHandlers))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HoldReason {
    NoHandler,
    /// Older jobs of its class are still held from when it had none.
    BehindItsClass,
    HandlerWithheld,
    /// Its handler's kept results fill its `max_stored`, until some expire.
    StorageFull,
    /// Only a pull from its handler's gate, under the limits now in force, gives a job its permits.
    NeedsPermits,
    /// A slow handler's surplus is held, so that other handlers' jobs behind it get their turn.
    HandlerBusy,
    /// Its handler is quick, and is working through older jobs that are held.
    BehindItsHandlers,
    /// Its handler has pushed more jobs than the worker has looked through.
    FollowUpsUnread,
    Quarantine,
}

impl HoldReason {
    /// Where the job waits. It is admitted again when that gate is pulled from.
    pub fn gate(self, class: &str, handler: Option<&impl Handler>) -> Gate {
        match (self, handler) {
            (Self::Quarantine, _) => Gate::Suspects,
            (Self::NoHandler | Self::BehindItsClass, _) | (_, None) => Gate::Class(class.to_owned()),
            (_, Some(handler)) => handler.limits().unwrap_or(&Limits::default()).gate_for(handler.name(), class),
        }
    }
}

/// What is true of all handlers together.
#[derive(Clone, Copy, Default)]
pub struct Deployed {
    pub handlers: usize,
    /// Whether a job with no handler goes to another queue.
    pub forwards_unknown: bool,
}

impl Deployed {
    /// Whether one handler's backlog could hide other jobs that this worker would take.
    pub fn is_shared(self) -> bool {
        self.handlers + usize::from(self.forwards_unknown) > 1
    }
}

/// Admits the jobs of one reply.
pub struct Admitter<'a, H, Job> {
    pub run_queue: &'a mut RunQueue<Job>,
    pub gates: &'a mut Gates<H>,
    pub storage_full: &'a HashSet<HandlerId>,
    pub follow_ups: &'a UnreadFollowUps,
    pub deployed: Deployed,
    /// Held jobs take more of Redis than ready ones, so only so many are held by choice while it is full.
    pub is_too_full_to_hold: bool,
    /// How long the jobs may wait to start.
    pub patience: Duration,
    pub now: Instant,
    pub seen: HashMap<HandlerId, Seen>,
}

/// What has been found out about a handler in this reply.
pub struct Seen {
    is_withheld: bool,
    /// How many more jobs it can start soon, or `None` if its jobs are quick enough to wait here.
    room: Option<usize>,
}

impl<H: Handler, Job> Admitter<'_, H, Job> {
    pub fn admit(&mut self, job: &Candidate<H>) -> Admission {
        let admission = self.decide(job);
        if let Admission::Hold(reason) = admission {
            let gate = reason.gate(job.class, job.handler);
            let handler = job.handler.filter(|_| gate != Gate::Suspects);
            if !matches!(reason, HoldReason::NoHandler | HoldReason::HandlerWithheld) {
                self.gates.add(&gate, handler, 1, self.now);
            }
        }
        admission
    }

    fn decide(&mut self, job: &Candidate<H>) -> Admission {
        if job.is_cancelled {
            return Admission::DropCancelled;
        }
        let Some(handler) = job.handler else {
            return if self.deployed.forwards_unknown {
                Admission::Forward
            } else {
                Admission::Hold(HoldReason::NoHandler)
            };
        };
        if self.seen(handler).is_withheld {
            return Admission::Hold(HoldReason::HandlerWithheld);
        }
        if job.crashes >= CRASHES_TO_GIVE_UP {
            return Admission::GiveUpAfterCrashes;
        }
        if self.storage_full.contains(&handler.id()) {
            return Admission::Hold(HoldReason::StorageFull);
        }
        let is_new = job.origin.is_none();
        let has_held = self.gates.waiting_for(handler.id()) > 0;
        if is_new && has_held && self.gates.waiting_at(&Gate::Class(job.class.to_owned())) > 0 {
            return Admission::Hold(HoldReason::BehindItsClass);
        }
        let limits = handler.limits();
        if limits.is_some_and(|limits| !has_permits(job, handler, limits)) {
            return Admission::Hold(HoldReason::NeedsPermits);
        }
        if let Some(reason) = (is_new && self.may_pass_over()).then(|| self.reason_to_pass_over(handler)).flatten() {
            return Admission::Hold(reason);
        }
        let quarantine_places = match job.crashes {
            CRASHES_TO_RUN_ALONE.. => QUARANTINE_PLACES,
            CRASHES_TO_SUSPECT.. => 1,
            _ => 0,
        };
        if quarantine_places > self.run_queue.free_quarantine_places {
            return Admission::Hold(HoldReason::Quarantine);
        }
        let start_by =
            self.now + limits.and_then(Limits::leeway).map_or(self.patience, |leeway| leeway.min(self.patience));
        let cost = JobCost { entry_bytes: job.entry_bytes as u64, interruptions: job.interruptions };
        match self.run_queue.issue(Ticket { handler: handler.id(), cost, start_by, quarantine_places }) {
            Some(ticket) => Admission::Run(ticket),
            None if is_new && self.may_pass_over() => {
                self.seen(handler).room = Some(0);
                Admission::Hold(HoldReason::HandlerBusy)
            }
            None => Admission::PutBack,
        }
    }

    fn may_pass_over(&self) -> bool {
        self.deployed.is_shared() && !self.is_too_full_to_hold
    }

    fn seen(&mut self, handler: &H) -> &mut Seen {
        let may_pass_over = self.may_pass_over();
        self.seen.entry(handler.id()).or_insert_with(|| {
            let room = may_pass_over.then(|| self.run_queue.room_for(handler, self.now)).filter(|room| room.is_slow);
            Seen { is_withheld: handler.availability() == Availability::Withheld, room: room.map(|room| room.jobs) }
        })
    }

    fn reason_to_pass_over(&mut self, handler: &H) -> Option<HoldReason> {
        let is_behind = self.gates.waiting_for(handler.id()) > 0
            && self.gates.waiting_at(&Gate::Handler(handler.name().to_owned())) > 0;
        if self.follow_ups.are_too_many(handler.id()) || (is_behind && self.follow_ups.any(handler.id())) {
            return Some(HoldReason::FollowUpsUnread);
        }
        match &mut self.seen(handler).room {
            None => is_behind.then_some(HoldReason::BehindItsHandlers),
            Some(room) if is_behind || *room == 0 => Some(HoldReason::HandlerBusy),
            Some(room) => {
                *room -= 1;
                None
            }
        }
    }
}

fn has_permits<H: Handler>(job: &Candidate<H>, handler: &H, limits: &Limits) -> bool {
    let gate = limits.gate_for(handler.name(), job.class);
    let is_right = |pull: &Pull| pull.gate == gate && pull.limits == limits.at(&gate) && !job.is_in_wrong_lane;
    !limits.hold_at(&gate) || job.origin.is_some_and(is_right)
}
