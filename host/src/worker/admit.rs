//! Decides what becomes of a reserved job: it runs, is held in a lane, or is dropped.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::board::Board;
use super::catalog::{Catalog, Handler};
use super::gates::Gates;
use super::release::Release;
use crate::job::{DeadLetter, Failure, Gate, Kind, Lane, Policy, Settlement};
use crate::store::Queue;
use crate::store::queue::{Pull, Reservation};

/// A job that was there for two crashes runs beside a few others like it, and after a third, beside none.
/// Only a job that then sees three more is given up, so one that merely ran beside it never is.
pub const QUARANTINE_PLACES: u32 = 32;
const CRASHES_TO_SUSPECT: u32 = 2;
const CRASHES_TO_RUN_ALONE: u32 = 3;
const CRASHES_TO_GIVE_UP: u32 = 6;

pub enum Admission {
    Run { handler: Arc<Handler>, release: Arc<Release>, quarantine: Option<OwnedSemaphorePermit> },
    Hold(Lane),
    Drop(Settlement),
}

/// Admits the jobs of one reply.
pub struct Admitter<'a> {
    queue: &'a Queue,
    board: &'a Board,
    catalog: &'a Catalog,
    /// By handler: how many more jobs it can start soon, or `None` if its jobs are quick enough to wait here.
    room: HashMap<&'a str, Option<usize>>,
}

impl<'a> Admitter<'a> {
    pub fn new(queue: &'a Queue, board: &'a Board, catalog: &'a Catalog) -> Self {
        Self { queue, board, catalog, room: HashMap::new() }
    }

    /// `origin` is the pull that took the job from a lane, if any.
    pub fn admit(&mut self, reservation: &Reservation, origin: Option<&Pull>, gates: &Gates) -> Admission {
        let Reservation { entry, crashes, cancelled, .. } = reservation;
        let route = self.catalog.route(&entry.class);
        if *cancelled {
            let (terms, usual) = (
                route.and_then(|handler| handler.release.as_ref().ok()).map(|release| &release.terms),
                Policy::default(),
            );
            return Admission::Drop(Settlement::cancelled(
                entry,
                terms.map_or(&usual, |terms| terms.policy(&entry.class)),
            ));
        }
        let class_gate = || Gate::Class(entry.class.clone());
        let Some(handler) = route else {
            let forward = || Admission::Drop(Settlement::forwarded(entry));
            return if self.catalog.forwards_unknown { forward() } else { Admission::Hold(class_gate().into()) };
        };
        let handler_gate = || Gate::Handler(handler.name.clone());
        let own_lane = || {
            let key = handler.release.as_ref().map(|release| release.terms.limits.key_of(entry.params()));
            Admission::Hold(Lane { gate: handler_gate(), key: key.unwrap_or_default() })
        };
        let Some(release) = handler.choose(entry, self.board.pace.patience()) else { return own_lane() };

        if *crashes >= CRASHES_TO_GIVE_UP {
            let message = format!("{crashes} workers died or lost their lease while they had this job");
            let letter = DeadLetter {
                handler: Some(handler.name.clone()),
                version: Some(release.version.number),
                ..DeadLetter::of(entry, entry.attempts, Failure::new(Kind::Crashed, &message), self.queue.now())
            };
            return Admission::Drop(Settlement::discarded(entry, release.terms.policy(&entry.class), letter));
        }
        if origin.is_none() && !gates.is_empty() && gates.has_waiting(&class_gate()) {
            return Admission::Hold(class_gate().into());
        }
        // Only a pull from its handler's gate, under the limits now in force, gives a job its permits.
        let may_start = match handler.limits() {
            Some(limits) => origin.is_some_and(|pull| pull.gate == handler_gate() && pull.limits == *limits),
            None => origin.is_some() || self.has_room(handler, || gates.has_waiting(&handler_gate())),
        };
        if !may_start {
            return own_lane();
        }
        let mut quarantine = None;
        if *crashes >= CRASHES_TO_SUSPECT {
            let places = if *crashes >= CRASHES_TO_RUN_ALONE { QUARANTINE_PLACES } else { 1 };
            quarantine = self.board.quarantine.clone().try_acquire_many_owned(places).ok();
            if quarantine.is_none() {
                return Admission::Hold(Gate::Suspects.into());
            }
        }
        Admission::Run { handler: handler.clone(), release: release.clone(), quarantine }
    }

    /// A slow handler's surplus is held, so that other handlers' jobs behind it get their turn.
    fn has_room(&mut self, handler: &'a Handler, has_line: impl FnOnce() -> bool) -> bool {
        let (board, catalog) = (self.board, self.catalog);
        if catalog.len() == 1 {
            return true;
        }
        let room = self.room.entry(&handler.name).or_insert_with(|| {
            board.is_slow(handler, catalog).then(|| if has_line() { 0 } else { board.room_for(handler, catalog) })
        });
        match room {
            Some(0) => return false,
            Some(room) => *room -= 1,
            None => {}
        }
        true
    }
}
