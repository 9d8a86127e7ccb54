//! What a feed knows of the gates that this worker can take held jobs from.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::admit::QUARANTINE_PLACES;
use super::board::Board;
use super::catalog::{Catalog, Handler};
use crate::job::{Gate, Limits};
use crate::store::Queue;
use crate::store::queue::{Pull, Reply};

const PULLS_PER_EXCHANGE: usize = 32;
/// Other workers change lanes without telling this one.
const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(1);
/// A worker looks past this many of a slow handler's jobs for those of other handlers.
const MAX_PASSED_OVER: u64 = 10_000;

struct Known {
    waiting: u64,
    look_at: Instant,
}

#[derive(Default)]
pub struct Gates {
    known: HashMap<Gate, Known>,
    /// `Reply::gates_opened` as last seen, and as it was at the last survey.
    opened: (u64, u64),
    survey_after: Option<Instant>,
}

/// The handler whose jobs wait at `gate`, if there is one.
fn handler_at<'a>(gate: &Gate, catalog: &'a Catalog) -> Option<&'a Handler> {
    match gate {
        Gate::Class(class) => catalog.route(class).map(AsRef::as_ref),
        Gate::Handler(name) => catalog.handler(name).map(AsRef::as_ref),
        Gate::Suspects => None,
    }
}

fn limits_at<'a>(gate: &Gate, catalog: &'a Catalog) -> Option<&'a Limits> {
    handler_at(gate, catalog).filter(|_| matches!(gate, Gate::Handler(_)))?.limits()
}

/// The jobs of a handler that was removed are pulled too, to be sorted by class.
fn is_open(gate: &Gate, catalog: &Catalog) -> bool {
    let without_handler = catalog.forwards_unknown || !matches!(gate, Gate::Class(_));
    handler_at(gate, catalog).map_or(without_handler, |handler| handler.stable().is_some())
}

impl Gates {
    /// When to look for gates that other workers have opened, if any have.
    pub fn next_survey(&self) -> Option<Instant> {
        self.survey_after.filter(|_| self.opened.0 != self.opened.1)
    }

    pub async fn survey(&mut self, queue: &Queue, catalog: &Catalog) -> Result<()> {
        let began = Instant::now();
        let open = queue.gates().await?.into_iter().filter(|(gate, _)| is_open(gate, catalog));
        self.known = open.map(|(gate, waiting)| (gate, Known { waiting, look_at: began })).collect();
        self.opened.1 = self.opened.0;
        // However many gates there are, surveys take a twentieth of the time at most.
        self.survey_after = Some(began + Duration::from_millis(250).max(began.elapsed() * 20));
        Ok(())
    }

    pub fn note_hold(&mut self, gate: &Gate, catalog: &Catalog, now: Instant) {
        if let Some(known) = self.known.get_mut(gate) {
            *known = Known { waiting: known.waiting + 1, look_at: known.look_at.min(now) };
        } else if is_open(gate, catalog) {
            self.known.insert(gate.clone(), Known { waiting: 1, look_at: now });
        }
    }

    pub fn note_permit_freed(&mut self, handler: &Handler, now: Instant) {
        if let Some(known) = self.known.get_mut(&Gate::Handler(handler.name.clone())).filter(|known| known.waiting > 0)
        {
            known.look_at = known.look_at.min(now);
        }
    }

    pub fn note_reply(&mut self, reply: &Reply, now: Instant) {
        self.opened.0 = reply.gates_opened;
        for (gate, state) in &reply.gates {
            let look_at = state.next_turn.map(|turn| now + reply.until(turn).min(LOOK_AT_LEAST_EVERY));
            match look_at {
                Some(look_at) => self.known.insert(gate.clone(), Known { waiting: state.waiting, look_at }),
                None => self.known.remove(gate),
            };
        }
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn has_waiting(&self, gate: &Gate) -> bool {
        self.known.get(gate).is_some_and(|known| known.waiting > 0)
    }

    /// Whether any held job could still run here.
    pub fn has_work(&self, catalog: &Catalog) -> bool {
        let loads = |gate| handler_at(gate, catalog).is_none_or(|handler| handler.refusal().is_none());
        self.next_survey().is_some() || self.known.iter().any(|(gate, known)| known.waiting > 0 && loads(gate))
    }

    pub fn has_passed_over_enough(&self, catalog: &Catalog) -> bool {
        let runs = |gate| {
            handler_at(gate, catalog).is_some_and(|handler| handler.refusal().is_none() && handler.limits().is_none())
        };
        self.known.iter().any(|(gate, known)| known.waiting >= MAX_PASSED_OVER && runs(gate))
    }

    /// Whether new jobs must be sorted into lanes to get their turn beside those already there.
    pub fn has_limited_backlog(&self, catalog: &Catalog) -> bool {
        self.known.iter().any(|(gate, known)| known.waiting > 0 && limits_at(gate, catalog).is_some())
    }

    pub fn has_due(&self, catalog: &Catalog, now: Instant) -> bool {
        let runs = |gate| handler_at(gate, catalog).is_some_and(|handler| handler.refusal().is_none());
        self.known.iter().any(|(gate, known)| known.waiting > 0 && known.look_at <= now && runs(gate))
    }

    pub fn next_look(&self, now: Instant) -> Option<Instant> {
        self.known.values().map(|known| known.look_at).filter(|&look_at| look_at > now).min()
    }

    /// Shares `room` among the gates that are due, the longest overdue first.
    pub fn pulls(&self, board: &Board, catalog: &Catalog, room: usize, now: Instant) -> Vec<Pull> {
        let most = |gate: &Gate| match handler_at(gate, catalog) {
            Some(handler) => board.room_for(handler, catalog),
            None if *gate == Gate::Suspects => {
                let places = QUARANTINE_PLACES as usize;
                if board.quarantine.available_permits() == places { places } else { 0 }
            }
            None => room,
        };
        let mut due: Vec<_> = self.known.iter().filter(|(_, known)| known.look_at <= now).collect();
        due.sort_by_key(|(_, known)| known.look_at);
        let pulls = due.into_iter().map(|(gate, _)| Pull {
            gate: gate.clone(),
            most: most(gate),
            limits: limits_at(gate, catalog).cloned().unwrap_or_default(),
        });
        let mut pulls: Vec<_> = pulls.filter(|pull| pull.most > 0).take(PULLS_PER_EXCHANGE.min(room)).collect();
        let share = room / pulls.len().max(1);
        pulls.iter_mut().for_each(|pull| pull.most = pull.most.min(share));
        pulls
    }
}
