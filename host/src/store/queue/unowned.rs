//! The entries in `processing` that no jobcell worker owns. A PHP worker has them, or died with them.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use redis::cmd;
use serde_json::json;

use super::peek::{Row, Source};
use super::push::fitting;
use super::{JobSnapshot, Queue, scripts};

impl Queue {
    /// Oldest first. With `return_them` they go back to the front of `ready`.
    pub async fn unowned(&self, return_them: bool) -> Result<Vec<JobSnapshot>> {
        let rows = self.unowned_rows(return_them).await?;
        Ok(rows.into_iter().map(|row| JobSnapshot::new(&Source::Processing, row)).collect())
    }

    pub(super) async fn unowned_rows(&self, return_them: bool) -> Result<Vec<Row>> {
        if self.counts().await?.unowned == 0 {
            return Ok(Vec::new());
        }
        let (mut candidates, mut sequences, mut unowned) =
            (self.read_all(Source::Processing).await?, BTreeMap::new(), Vec::new());
        loop {
            let consumers = self.consumers().await?;
            sequences.retain(|consumer, _| consumers.contains(consumer));
            for consumer in consumers {
                let last = cmd("HGET").arg(self.keys.owned(&consumer)).arg("sequence").clone();
                sequences.insert(consumer.clone(), self.redis.query::<Option<u64>>(&last).await?.unwrap_or(0));
                let owned = self.read_all(Source::Owned(consumer)).await?;
                let owned: HashSet<_> = owned.into_iter().map(|(entry, ..)| entry).collect();
                candidates.retain(|(entry, ..)| !owned.contains(entry));
            }
            // The newest go first, so that the oldest end up at the front.
            while let count @ 1.. = fitting(candidates.iter().rev().map(|(entry, ..)| (20, entry.len()))) {
                let first = candidates.len() - count;
                let Some(indexes) = self.confirm_unowned(&candidates[first..], &sequences, return_them).await? else {
                    break;
                };
                unowned.extend(indexes.into_iter().rev().map(|index| candidates[first + index].clone()));
                candidates.truncate(first);
            }
            if candidates.is_empty() {
                unowned.reverse();
                return Ok(unowned);
            }
        }
    }

    async fn confirm_unowned(
        &self,
        rows: &[Row],
        sequences: &BTreeMap<String, u64>,
        return_them: bool,
    ) -> Result<Option<Vec<usize>>> {
        let mut call = self.call();
        let entries = Vec::from_iter(rows.iter().map(|(entry, ..)| call.blob(entry.clone())));
        let declare = |(id, sequence): (&String, _)| json!({ "id": id, "key": call.key(self.keys.owned(id)), "sequence": sequence });
        let consumers = Vec::from_iter(sequences.iter().map(declare));
        let request = json!({ "entries": entries, "consumers": consumers, "return": return_them });
        self.run(&scripts::UNOWNED, &call, request).await
    }
}
