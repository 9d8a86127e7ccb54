//! Hands the settlements of a session's jobs to Redis, and deals with those that it refuses for want of room.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::handlers::{Catalog, Handler};
use super::scheduler::Handler as _;
use super::session::{Ended, Session};
use super::telemetry::{Recorder, Report};
use crate::job::{NoRoom, Settlement, StorageUsed};
use crate::share::HandlerId;
use crate::store::queue::{Consumer, Reply, Token};

#[derive(Default)]
pub struct Outbox {
    /// A job is reported only once Redis has found room for what it wrote.
    unconfirmed: HashMap<Token, Ended>,
    /// The handlers whose kept results fill their `max_stored`.
    storage_full: BTreeSet<String>,
    /// By handler, the most bytes that were refused until results expire.
    refused: BTreeMap<String, u64>,
}

pub struct Collected {
    pub jobs: usize,
    /// Those whose limits may now allow more jobs.
    pub limited_handlers: Vec<Arc<Handler>>,
    /// How many each job pushed, if any.
    pub follow_ups: Vec<(HandlerId, usize)>,
}

impl Outbox {
    pub fn collect(&mut self, session: &Session, consumer: &mut Consumer, recorder: &mut Recorder) -> Collected {
        let now = session.queue.now();
        let mut record = |job: &Ended, Settlement { uid, end, .. }: &Settlement| {
            if let run @ Some(_) = job.run.as_ref() {
                let served_by = Some((&*job.handler, &job.version));
                recorder.record(&Report { entry: Some(&job.entry), uid, end, served_by, run }, now);
            }
        };
        let mut settled = std::mem::take(&mut *session.settled.lock());
        let jobs = settled.len();
        for (token, settlement, refusal) in consumer.take_answered() {
            let Some(mut job) = self.unconfirmed.remove(&token) else { continue };
            let Some(no_room) = refusal else {
                record(&job, &settlement);
                continue;
            };
            if let (NoRoom::UntilResultsExpire, Some(needs)) = (no_room, settlement.needs()) {
                let refused = self.refused.entry(needs.handler.clone()).or_default();
                *refused = needs.charged.unsigned_abs().max(*refused);
                consumer.watch_storage(self.storage_full.iter().chain(self.refused.keys()).cloned().collect());
            }
            let (settlement, failure) =
                job.handler.ran(&job.version, &job.entry).settle_again(settlement, no_room, now);
            job.run.iter_mut().zip(&failure).for_each(|(run, failure)| run.set_failure(failure));
            settled.push((job, settlement));
        }
        let (mut limited_handlers, mut follow_ups) = (Vec::<Arc<Handler>>::new(), Vec::new());
        for (job, settlement) in settled {
            if job.handler.limits().is_some() && limited_handlers.last().is_none_or(|last| last.id != job.handler.id) {
                limited_handlers.push(job.handler.clone());
            }
            let pushed = settlement.effects.as_ref().map_or(0, |effects| effects.follow_ups.jobs.len());
            follow_ups.extend((pushed > 0).then_some((job.handler.id, pushed)));
            let token = job.token;
            if settlement.needs_room() {
                self.unconfirmed.insert(token, job);
            } else {
                record(&job, &settlement);
            }
            consumer.settle(token, settlement);
        }
        Collected { jobs, limited_handlers, follow_ups }
    }

    /// Returns the handlers whose kept results fill their `max_stored`, if that has changed.
    pub fn note_storage(&mut self, reply: &Reply, catalog: &Catalog) -> Option<&BTreeSet<String>> {
        let quota = |name: &str| Some(catalog.handler(name)?.current.as_ref().ok()?.config.quotas.stored);
        let is_full = |(name, used): &(&String, &StorageUsed)| {
            quota(name)
                .is_some_and(|quota| used.is_full_of_results(quota, self.refused.get(*name).copied().unwrap_or(0)))
        };
        let full = BTreeSet::from_iter(reply.stored.iter().filter(is_full).map(|(name, _)| name.clone()));
        self.refused.retain(|name, _| full.contains(name) || !reply.stored.contains_key(name));
        for handler in full.difference(&self.storage_full) {
            tracing::warn!(
                handler,
                "its jobs wait until some kept results expire; lower `keep_results`, or raise `max_stored`"
            );
        }
        (std::mem::replace(&mut self.storage_full, full) != self.storage_full).then_some(&self.storage_full)
    }
}
