//! Puts the jobs of one reply to the scheduler, and settles those that are not to run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::dispatcher::Dispatcher;
use super::handlers::{Catalog, Handler};
use super::job::Job;
use super::scheduler::{Admission, Candidate, Handler as _, Ticket};
use super::session::Session;
use super::telemetry::{Recorder, Report};
use crate::job::{DeadLetter, End, Failure, Kind, Lane, Policy, Settlement};
use crate::store::queue::{Consumer, Reply, Reservation};

pub struct Intake<'a> {
    pub dispatcher: &'a Dispatcher,
    pub queue: usize,
    pub consumer: &'a mut Consumer,
    pub session: &'a Arc<Session>,
    pub catalog: &'a Catalog,
    pub recorder: &'a mut Recorder,
}

impl Intake<'_> {
    /// Returns the jobs that are to run.
    pub fn admit(self, mut reply: Reply, took: Duration) -> Vec<(Ticket, Job)> {
        let (session, now, time) = (self.session, Instant::now(), self.session.queue.now());
        session.events.set_wanted(reply.wants_events);
        session.note_cancels(self.consumer.take_cancels(), now);
        for letter in std::mem::take(&mut reply.malformed) {
            let (uid, end) = (&letter.uid.clone(), &End::Discard(Box::new(letter)));
            self.recorder.record(&Report { entry: None, uid, end, served_by: None, run: None }, time);
        }

        let reservations = std::mem::take(&mut reply.reservations);
        let handlers = Vec::from_iter(reservations.iter().map(|job| self.catalog.route(&job.entry.class)));
        let candidates =
            Vec::from_iter(reservations.iter().zip(&handlers).map(|(job, &handler)| Candidate {
                class: &job.entry.class,
                handler,
                origin: job.pulled_by.as_ref().map(|(index, _)| &reply.request.pulls[*index]),
                is_in_wrong_lane: job.pulled_by.as_ref().zip(handler.and_then(|it| it.limits())).is_some_and(
                    |((_, key), limits)| limits.key.is_some() && limits.key_of(job.entry.params()) != *key,
                ),
                entry_bytes: job.entry.text().len(),
                crashes: job.crashes,
                interruptions: job.entry.metadata.interruptions,
                is_cancelled: job.cancelled,
            }));
        let (admissions, patience) =
            self.dispatcher.with(|it| (it.admit(self.queue, &reply, &candidates, took, now), it.patience()));

        let mut admitted = Vec::with_capacity(reservations.len());
        for ((reservation, handler), admission) in reservations.into_iter().zip(handlers).zip(admissions) {
            if let Admission::Run(ticket) = admission {
                let Reservation { token, entry, .. } = reservation;
                let served_by =
                    handler.and_then(|handler| Some((handler.clone(), handler.choose(&entry, patience, now)?.clone())));
                let (handler, version) = served_by.expect("only a handler with a stable version has jobs admitted");
                admitted
                    .push((ticket, Job { token, entry: Arc::new(entry), handler, version, session: session.clone() }));
                continue;
            }
            let settlement = settlement_for(&admission, &reservation, handler, time);
            let (entry, Settlement { uid, end, .. }) = (Some(&reservation.entry), &settlement);
            if !matches!(end, End::PutBack { .. }) {
                self.recorder.record(&Report { entry, uid, end, served_by: None, run: None }, time);
            }
            self.consumer.settle(reservation.token, settlement);
        }
        admitted
    }
}

fn settlement_for(
    admission: &Admission,
    job: &Reservation,
    handler: Option<&Arc<Handler>>,
    now: jiff::Timestamp,
) -> Settlement {
    let (entry, version) = (&job.entry, handler.and_then(|handler| handler.current.as_ref().ok()));
    let policy = || version.map_or_else(Policy::default, |version| version.config.policy(&entry.class).clone());
    match admission {
        Admission::Hold(reason) => {
            let gate = reason.gate(&entry.class, handler);
            let config = version.map(|version| &version.config).filter(|_| gate.handler().is_some());
            let key = config.map(|config| config.limits.key_of(entry.params())).unwrap_or_default();
            Settlement::bare(entry, End::Hold(Lane { gate, key }))
        }
        Admission::PutBack | Admission::Run(_) => Settlement::bare(entry, End::PutBack { started: false }),
        Admission::Forward => Settlement::forwarded(entry),
        Admission::DropCancelled => Settlement::cancelled(entry, &policy()),
        Admission::GiveUpAfterCrashes => {
            let message = format!("{} workers died or lost their lease while they had this job", job.crashes);
            let letter = DeadLetter {
                handler: handler.map(|handler| handler.name.clone()),
                version: version.map(|version| version.number()),
                ..DeadLetter::of(entry, entry.attempts, Failure::new(Kind::Crashed, &message), now)
            };
            Settlement::discarded(entry, &policy(), letter)
        }
    }
}
