//! Reduces whatever happened in a run to its settlement.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Action, BYTES_PER_ITEM, Backoff, Charge, DeadLetter, Due, End, Entry, Failure, JobCharge, JobResult, Kind,
    Metadata, Needs, NewJob, NoRoom, Policy, Settlement, Stored, Verdict,
};

const MAX_FREE_INTERRUPTIONS: u32 = 20;
/// So the free ones outlast trouble of about an hour.
const AFTER_INTERRUPTIONS: Backoff =
    Backoff::Exponential { first: Duration::from_millis(250), max: Duration::from_mins(10) };
/// There is no telling when a batch will end, so the job that follows it is charged as if due in ten years.
const UNTIL_A_BATCH_ENDS: Duration = Duration::from_hours(10 * 365 * 24);

/// A job that was handed to a handler.
pub struct Ran<'a> {
    pub entry: &'a Entry,
    pub policy: &'a Policy,
    pub handler: &'a str,
    pub version: u32,
    pub is_canary: bool,
    pub max_stored: u64,
}

impl Ran<'_> {
    /// The outcome table. `now` is asked for only where it is needed.
    pub fn settle(&self, verdict: Verdict, now: impl Fn() -> Timestamp) -> Settlement {
        self.charged(self.outcome_of(verdict, &now), Some(self.max_stored), now)
    }

    /// What to do in place of a settlement that Redis refused. Also returns the verdict's failure, if that has changed.
    pub fn settle_again(&self, refused: Settlement, no_room: NoRoom, now: Timestamp) -> (Settlement, Option<Failure>) {
        let kind = if no_room == NoRoom::OverQuota { Kind::Quota } else { Kind::Error };
        let failure = Failure::new(kind, &no_room.explain(self.max_stored));
        let verdict = match (refused.end, no_room) {
            (End::Discard(letter), NoRoom::OverQuota | NoRoom::UntilResultsExpire) => {
                let shortened = Settlement::discarded(self.entry, self.policy, letter.shortened());
                return (self.charged(shortened, None, || now), None);
            }
            (_, NoRoom::OverQuota) => Verdict::Failed(Box::new(failure.clone())),
            _ => Verdict::Displaced(Box::new(failure.clone())),
        };
        (self.settle(verdict, || now), Some(failure))
    }

    fn outcome_of(&self, verdict: Verdict, now: impl Fn() -> Timestamp) -> Settlement {
        let Self { entry, policy, .. } = *self;
        match verdict {
            Verdict::Done { result, follow_ups } => {
                Settlement::done(entry, policy, JobResult::Done { result }, follow_ups)
            }
            Verdict::Failed(failure) => self.fail(*failure, now()),
            Verdict::Snoozed(_) if entry.metadata.snoozes >= policy.max_snoozes => {
                let message = format!("snoozed more than the {} times allowed", policy.max_snoozes);
                self.fail(Failure::new(Kind::Quota, &message), now())
            }
            Verdict::Snoozed(delay) => {
                let metadata = Metadata { snoozes: entry.metadata.snoozes + 1, ..entry.metadata.clone() };
                Settlement::again(entry, entry.attempts, &metadata, delay.min(policy.max_delay), now())
            }
            Verdict::Interrupted => Settlement::bare(entry, End::PutBack { started: true }),
            Verdict::Displaced(failure) if entry.metadata.interruptions >= MAX_FREE_INTERRUPTIONS => {
                let message =
                    format!("was stopped over {MAX_FREE_INTERRUPTIONS} times, the last because {}", failure.message);
                self.fail(Failure { message, ..*failure }, now())
            }
            Verdict::Displaced(_) => {
                let before = entry.metadata.interruptions;
                let delay =
                    if before == 0 { Duration::ZERO } else { AFTER_INTERRUPTIONS.after(before, rand::random()) };
                let metadata = Metadata { interruptions: before + 1, ..entry.metadata.clone() };
                let again = Settlement::again(entry, entry.attempts, &metadata, delay, now());
                let End::Release { entry, delay } = again.end else { unreachable!("`again` releases") };
                Settlement { end: End::SetAside { entry, delay }, ..again }
            }
            Verdict::Cancelled => Settlement::cancelled(entry, policy),
        }
    }

    fn fail(&self, failure: Failure, now: Timestamp) -> Settlement {
        let Self { entry, policy, .. } = *self;
        if self.is_canary {
            let metadata = Metadata { failed_on_canary: self.version, ..entry.metadata.clone() };
            return Settlement::again(entry, entry.attempts, &metadata, Duration::ZERO, now);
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

    /// Charges the handler for what a settlement leaves in Redis, and makes it depend on there being room.
    fn charged(&self, mut settlement: Settlement, quota: Option<u64>, now: impl Fn() -> Timestamp) -> Settlement {
        let leaves_more = |effects: &super::Effects| effects.result.is_some() || !effects.follow_ups.is_empty();
        if !matches!(settlement.end, End::Discard(_)) && !settlement.effects.as_deref().is_some_and(leaves_more) {
            return settlement;
        }
        let (effects, now, entry) = (settlement.effects.get_or_insert_default(), now(), self.entry);
        let after = |delay: Duration| now.checked_add(delay).unwrap_or(Timestamp::MAX).as_millisecond();
        let charge =
            |kind, bytes: usize, at| Charge { handler: self.handler.to_owned(), kind, bytes: bytes as i64, at };
        let mut for_jobs = 0;
        let mut charge_job = |job: &mut NewJob, delay| {
            let bytes = job.size() + BYTES_PER_ITEM + 2 * job.metadata.unique.as_ref().map_or(0, String::len);
            job.metadata.charge = Some(JobCharge(self.handler.to_owned(), bytes as u32, after(delay)));
            for_jobs += bytes;
        };
        for job in &mut effects.follow_ups.jobs {
            let delay = if let Due::After(delay) = job.due { delay } else { Duration::ZERO };
            charge_job(job, delay);
        }
        for then in effects.follow_ups.batches.iter_mut().flat_map(|batch| &mut batch.then) {
            charge_job(then, UNTIL_A_BATCH_ENDS);
        }
        let mut bytes = for_jobs;
        if let Some((result, keep)) = &effects.result {
            let size = result.size() + entry.uid.len() + BYTES_PER_ITEM;
            effects.charges.push(charge(Stored::Results, size, after(*keep)));
            bytes += size;
        }
        if let End::Discard(letter) = &mut settlement.end {
            // The entry of a producer's job was not the handler's doing.
            let size = letter.size() + BYTES_PER_ITEM;
            letter.charged_bytes = size as u32 + entry.metadata.charge.as_ref().map_or(0, |charge| charge.1);
            effects.charges.push(charge(Stored::Letters, letter.charged_bytes as usize, 0));
            bytes += size + entry.text().len();
        }
        // A job that has had all its free runs must be able to end.
        let may_be_refused = settlement.end == End::Ack || entry.metadata.interruptions < MAX_FREE_INTERRUPTIONS;
        let charged = for_jobs as i64 + effects.charges.iter().map(|charge| charge.bytes).sum::<i64>();
        effects.needs = (may_be_refused && settlement.end != End::Cancel).then(|| Needs {
            handler: self.handler.to_owned(),
            bytes,
            charged,
            quota,
        });
        settlement
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(fields: &str, policy: &Policy, verdict: Verdict) -> Settlement {
        let text = format!(r#"{{"uid":"u","job_class":"A","params":[1]{fields}}}"#);
        let entry = Entry::parse(text.into(), String::new).unwrap();
        Ran { entry: &entry, policy, handler: "h", version: 1, is_canary: false, max_stored: u64::MAX }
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
        assert!(report.effects.unwrap().follow_ups.is_empty());
    }
}
