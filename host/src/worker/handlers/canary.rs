//! Sends a share of a handler's jobs to its canary, and withdraws one that does clearly worse than stable.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::version::LoadedVersion;
use crate::job::Entry;
use crate::store::Registry;
use crate::store::registry::{Record, Snapshot, Trial, Withdrawn};

pub struct Canary {
    pub version: Arc<LoadedVersion>,
    percent: u8,
    /// What the fleet has yet to be told.
    counts: Mutex<Trial>,
}

impl Canary {
    pub fn new(version: Arc<LoadedVersion>, percent: u8) -> Self {
        Self { version, percent, counts: Mutex::default() }
    }

    fn has_failed(&self, entry: &Entry) -> bool {
        entry.metadata.failed_on_canary == self.version.number()
    }

    pub fn takes(&self, entry: &Entry) -> bool {
        !self.has_failed(entry) && rand::random_ratio(self.percent.min(100).into(), 100)
    }

    pub fn note_run(&self, entry: &Entry, on_canary: bool, failed: bool) {
        let counts = &mut *self.counts.lock();
        let (runs, failures) = match on_canary {
            true => (&mut counts.canary_runs, &mut counts.canary_failures),
            false if self.has_failed(entry) => return,
            false => (&mut counts.stable_runs, &mut counts.stable_failures),
        };
        *runs += 1;
        *failures += u64::from(failed);
    }
}

pub async fn judge_canaries<'a>(
    registry: &Registry,
    canaries: impl Iterator<Item = (&'a str, &'a Canary)>,
    snapshot: &Snapshot,
) -> Result<()> {
    for (name, canary) in canaries {
        let (counts, version) = (std::mem::take(&mut *canary.counts.lock()), &canary.version.stored);
        if counts == Trial::default() {
            continue;
        }
        registry.add_to_trial(version, counts).await?;
        let trial = registry.trial(version).await?;
        let still_on_trial = |record: &&Arc<Record>| record.canary_number() == Some(version.number);
        let Some(record) = snapshot.handlers.get(name).filter(still_on_trial).filter(|_| trial.is_clearly_worse())
        else {
            continue;
        };
        let (mut next, mut record) = (snapshot.clone(), Record::clone(record));
        record.withdrawn =
            Some(Withdrawn { version: version.number, reason: trial.to_string(), ..Withdrawn::default() });
        record.canary = None;
        next.handlers.insert(name.to_owned(), Arc::new(record));
        if registry.commit(snapshot, &next, &[]).await?.is_some() {
            tracing::warn!(handler = name, version = version.number, "withdrew the canary: {trial}");
        }
    }
    Ok(())
}
