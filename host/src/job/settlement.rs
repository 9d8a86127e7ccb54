//! Reduces whatever happened to a job to one value, which the store applies in one step.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;

use super::{Action, DeadLetter, Entry, Failure, FollowUps, JobResult, Kind, Lane, Marks, NewJob, Policy, Verdict};

/// How a reservation ends.
#[derive(Debug, PartialEq)]
pub enum End {
    Ack,
    Release {
        entry: Bytes,
        delay: Duration,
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
}

#[derive(Debug)]
pub struct Settlement {
    pub uid: String,
    pub end: End,
    /// Boxed, since most jobs have none.
    pub effects: Option<Box<Effects>>,
}

/// A job that was handed to a handler.
pub struct Ran<'a> {
    pub entry: &'a Entry,
    pub policy: &'a Policy,
    pub handler: &'a str,
    pub version: u32,
    pub is_canary: bool,
}

impl Settlement {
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

    pub fn forwarded(entry: &Entry) -> Self {
        let Marks { unique, batch, .. } = entry.marks.clone();
        Self {
            effects: Some(Box::new(Effects { unique, batch, ..Effects::default() })),
            ..Self::bare(entry, End::Forward)
        }
    }

    pub fn done(entry: &Entry, policy: &Policy, result: JobResult, follow_ups: FollowUps) -> Self {
        Self::last(entry, policy, End::Ack, result, follow_ups)
    }

    /// Spends an attempt and files the job again.
    pub fn released(entry: &Entry, delay: Duration, now: Timestamp) -> Self {
        Self::again(entry, entry.attempts.saturating_add(1), &entry.marks, delay, now)
    }

    pub fn discarded(entry: &Entry, policy: &Policy, letter: DeadLetter) -> Self {
        let report = policy.on_failure.as_ref().filter(|_| !entry.marks.reports_failure).and_then(|class| {
            // Params near the size limit leave no room for the letter, so it may go without them.
            let mut job = NewJob::new(class, &letter.with_params(Some(entry)))
                .or_else(|_| NewJob::new(class, &letter.with_params(None)))
                .ok()?;
            job.marks.reports_failure = true;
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

    fn again(entry: &Entry, attempts: u32, marks: &Marks, delay: Duration, now: Timestamp) -> Self {
        let due = now.checked_add(delay).unwrap_or(Timestamp::MAX);
        Self::bare(entry, End::Release { entry: entry.refiled(attempts, marks, due.as_second()), delay })
    }

    fn last(entry: &Entry, policy: &Policy, end: End, result: JobResult, mut follow_ups: FollowUps) -> Self {
        entry.trace.iter().for_each(|trace| follow_ups.trace(trace));
        let asked = Duration::from_secs(entry.marks.keep_result).min(policy.max_keep_results);
        let keep = asked.max(policy.keep_results.unwrap_or_default());
        let Marks { unique, batch, .. } = entry.marks.clone();
        let any = !keep.is_zero() || !follow_ups.is_empty() || unique.is_some() || batch.is_some();
        let effects = Effects { result: (!keep.is_zero()).then_some((result, keep)), follow_ups, unique, batch };
        Self { effects: any.then(|| Box::new(effects)), ..Self::bare(entry, end) }
    }
}

impl Ran<'_> {
    /// The outcome table. `now` is asked for only where it is needed.
    pub fn settle(&self, verdict: Verdict, now: impl FnOnce() -> Timestamp) -> Settlement {
        let Self { entry, policy, .. } = *self;
        match verdict {
            Verdict::Done { result, follow_ups } => {
                Settlement::done(entry, policy, JobResult::Done { result }, follow_ups)
            }
            Verdict::Failed(failure) => self.fail(*failure, now()),
            Verdict::Snoozed(_) if entry.marks.snoozes >= policy.max_snoozes => {
                let message = format!("snoozed more than the {} times allowed", policy.max_snoozes);
                self.fail(Failure::new(Kind::Quota, &message), now())
            }
            Verdict::Snoozed(delay) => {
                let marks = Marks { snoozes: entry.marks.snoozes + 1, ..entry.marks.clone() };
                Settlement::again(entry, entry.attempts, &marks, delay.min(policy.max_delay), now())
            }
            Verdict::Interrupted => Settlement::bare(entry, End::PutBack { started: true }),
            Verdict::Cancelled => Settlement::cancelled(entry, policy),
        }
    }

    fn fail(&self, failure: Failure, now: Timestamp) -> Settlement {
        let Self { entry, policy, .. } = *self;
        if self.is_canary {
            let marks = Marks { failed_on_canary: self.version, ..entry.marks.clone() };
            return Settlement::again(entry, entry.attempts, &marks, Duration::ZERO, now);
        }
        let attempt = entry.attempts.saturating_add(1);
        if policy.action(failure.kind) == Action::Release && attempt < policy.max_attempts {
            let delay = failure.retry_after.unwrap_or_else(|| policy.backoff.after(attempt, rand::random()));
            return Settlement::released(entry, delay.min(policy.max_delay), now);
        }
        let letter = DeadLetter {
            handler: Some(self.handler.to_owned()),
            version: Some(self.version),
            ..DeadLetter::of(entry, attempt, failure, now)
        };
        Settlement::discarded(entry, policy, letter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(fields: &str, policy: &Policy, verdict: Verdict) -> Settlement {
        let text = format!(r#"{{"uid":"u","job_class":"A","params":[1]{fields}}}"#);
        let entry = Entry::parse(text.into(), String::new).unwrap();
        Ran { entry: &entry, policy, handler: "h", version: 1, is_canary: false }
            .settle(verdict, || Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn only_passing_troubles_are_retried_and_never_on_the_last_attempt() {
        use Kind::*;
        let policy = Policy::default();
        for kind in [Error, Trap, Timeout, Discarded, Memory, Stack, Quota] {
            let first = settle("", &policy, Verdict::failed(kind, "")).end;
            assert_eq!(matches!(first, End::Release { .. }), [Error, Trap, Timeout].contains(&kind), "{kind}");
            let last = settle(r#","attempts":2"#, &policy, Verdict::failed(kind, "")).end;
            assert!(matches!(last, End::Discard(letter) if letter.attempts == 3), "{kind}");
        }
    }

    #[test]
    fn a_snooze_spends_no_attempt_but_has_a_ceiling() {
        let policy = Policy { max_snoozes: 1, ..Policy::default() };
        let delay = Duration::from_secs(9);
        let entry = r#"{"uid":"u","job_class":"A","params":[1],"attempts":0,"available_at":9,"jobcell":{"snoozes":1}}"#;
        assert_eq!(settle("", &policy, Verdict::Snoozed(delay)).end, End::Release { entry: entry.into(), delay });
        let again = settle(r#","jobcell":{"snoozes":1}"#, &policy, Verdict::Snoozed(delay)).end;
        assert!(matches!(again, End::Discard(letter) if letter.kind == Kind::Quota));
    }

    #[test]
    fn a_failure_report_never_triggers_another() {
        let policy = Policy { on_failure: Some("Alert".into()), ..Policy::default() };
        let effects = settle("", &policy, Verdict::failed(Kind::Memory, "")).effects.unwrap();
        assert!(effects.follow_ups.jobs[0].params.get().ends_with(r#""params":[1]}"#));
        let report = settle(r#","jobcell":{"reports_failure":true}"#, &policy, Verdict::failed(Kind::Memory, ""));
        assert!(report.effects.is_none());
    }
}
