//! The one value that the end of a reservation comes to, which the store applies in one step.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;

use super::{
    Charge, DeadLetter, Entry, Failure, FollowUps, JobCharge, JobResult, Kind, Lane, Metadata, Needs, NewJob, Policy,
};

/// How a reservation ends.
#[derive(Debug, PartialEq)]
pub enum End {
    Ack,
    Release {
        entry: Bytes,
        delay: Duration,
    },
    /// As `Release`, but while Redis is full it waits for room.
    SetAside {
        entry: Bytes,
        delay: Duration,
    },
    /// Takes a unique key and goes to the back of the line, where its duplicates come before it. If the key is taken, it is dropped.
    ClaimKey {
        entry: Bytes,
        key: String,
    },
    Discard(Box<DeadLetter>),
    Hold(Lane),
    /// To the front of the line that it came from, at no cost in attempts.
    PutBack {
        started: bool,
    },
    Cancel,
    /// Untouched, to another queue.
    Forward,
}

impl End {
    /// Whether the job will not run again.
    pub fn is_last(&self) -> bool {
        matches!(self, Self::Ack | Self::Discard(_) | Self::Forward | Self::Cancel)
    }
}

/// What is written in the same atomic step as the end.
#[derive(Debug, Default)]
pub struct Effects {
    pub result: Option<(JobResult, Duration)>,
    pub follow_ups: FollowUps,
    /// The unique key that the job gives up, and the batch that it leaves.
    pub unique: Option<String>,
    pub batch: Option<String>,
    /// Besides those that the follow-ups carry.
    pub charges: Vec<Charge>,
    pub needs: Option<Needs>,
}

#[derive(Debug)]
pub struct Settlement {
    pub uid: String,
    pub end: End,
    /// Boxed, since most jobs have none.
    pub effects: Option<Box<Effects>>,
}

impl Settlement {
    /// Whether Redis may refuse it.
    pub fn needs_room(&self) -> bool {
        self.needs().is_some()
    }

    pub fn needs(&self) -> Option<&Needs> {
        self.effects.as_ref()?.needs.as_ref()
    }

    /// An end that leaves nothing else behind.
    pub fn bare(entry: &Entry, end: End) -> Self {
        Self { uid: entry.uid.clone(), end, effects: None }
    }

    pub fn malformed(uid: String, reason: &str, now: Timestamp) -> Self {
        let letter = DeadLetter::new(uid.clone(), Failure::new(Kind::Malformed, reason), now);
        Self { uid, end: End::Discard(Box::new(letter)), effects: None }
    }

    pub fn cancelled(entry: &Entry, policy: &Policy) -> Self {
        let result = JobResult::Failed { kind: Kind::Cancelled, message: "the job was cancelled".to_owned() };
        Self::last(entry, policy, End::Cancel, result, FollowUps::default())
    }

    /// Its effects are for if it proves a duplicate.
    pub fn claiming_key(entry: &Entry, now: Timestamp) -> Self {
        let key = entry.unclaimed_key.as_deref().unwrap_or_default().to_owned();
        let metadata = Metadata { unique: Some(key.clone()), ..entry.metadata.clone() };
        let refiled = entry.refiled(entry.attempts, &metadata, entry.available_at.unwrap_or(now.as_second()));
        let result = JobResult::Failed { kind: Kind::Cancelled, message: "another job has its unique key".to_owned() };
        Self::last(entry, &Policy::default(), End::ClaimKey { entry: refiled, key }, result, FollowUps::default())
    }

    pub fn forwarded(entry: &Entry) -> Self {
        let Metadata { unique, batch, .. } = entry.metadata.clone();
        Self {
            effects: Some(Box::new(Effects { unique, batch, charges: refund(entry), ..Effects::default() })),
            ..Self::bare(entry, End::Forward)
        }
    }

    pub fn done(entry: &Entry, policy: &Policy, result: JobResult, follow_ups: FollowUps) -> Self {
        Self::last(entry, policy, End::Ack, result, follow_ups)
    }

    /// Spends an attempt and files the job again.
    pub fn released(entry: &Entry, delay: Duration, now: Timestamp) -> Self {
        Self::again(entry, entry.attempts.saturating_add(1), &entry.metadata, delay, now)
    }

    pub fn discarded(entry: &Entry, policy: &Policy, letter: DeadLetter) -> Self {
        let report = policy.on_failure.as_ref().filter(|_| !entry.metadata.reports_failure).and_then(|class| {
            // Params near the size limit leave no room for the letter, so it may go without them.
            let mut job = NewJob::new(class, &letter.with_params(Some(entry)))
                .or_else(|_| NewJob::new(class, &letter.with_params(None)))
                .ok()?;
            job.metadata.reports_failure = true;
            Some(job)
        });
        let result = JobResult::Failed { kind: letter.kind, message: letter.message.clone() };
        Self::last(
            entry,
            policy,
            End::Discard(Box::new(letter)),
            result,
            FollowUps { jobs: Vec::from_iter(report), ..FollowUps::default() },
        )
    }

    pub(super) fn again(entry: &Entry, attempts: u32, metadata: &Metadata, delay: Duration, now: Timestamp) -> Self {
        let due = now.checked_add(delay).unwrap_or(Timestamp::MAX);
        let charge =
            metadata.charge.clone().map(|JobCharge(handler, bytes, _)| JobCharge(handler, bytes, due.as_millisecond()));
        let charges = Vec::from_iter(refund(entry).into_iter().chain(charge.as_ref().map(JobCharge::charge)));
        let refiled = entry.refiled(attempts, &Metadata { charge, ..metadata.clone() }, due.as_second());
        let effects = (!charges.is_empty()).then(|| Box::new(Effects { charges, ..Effects::default() }));
        Self { effects, ..Self::bare(entry, End::Release { entry: refiled, delay }) }
    }

    fn last(entry: &Entry, policy: &Policy, end: End, result: JobResult, mut follow_ups: FollowUps) -> Self {
        entry.trace.iter().for_each(|trace| follow_ups.trace(trace));
        let asked = Duration::from_secs(entry.metadata.keep_result).min(policy.max_keep_results);
        let keep = asked.max(policy.keep_results.unwrap_or_default());
        let Metadata { unique, batch, .. } = entry.metadata.clone();
        let any = !keep.is_zero()
            || !follow_ups.is_empty()
            || unique.is_some()
            || batch.is_some()
            || entry.metadata.charge.is_some();
        let effects = Effects {
            result: (!keep.is_zero()).then_some((result, keep)),
            follow_ups,
            unique,
            batch,
            charges: refund(entry),
            needs: None,
        };
        Self { effects: any.then(|| Box::new(effects)), ..Self::bare(entry, end) }
    }
}

fn refund(entry: &Entry) -> Vec<Charge> {
    Vec::from_iter(entry.metadata.charge.as_ref().map(|charge| charge.charge().refund()))
}
