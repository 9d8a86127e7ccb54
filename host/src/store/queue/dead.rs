//! Dead letters: reading, retrying and forgetting them.

use anyhow::Result;
use redis::cmd;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::Key;
use super::push::{Enqueue, fitting};
use super::{Queue, scripts};
use crate::job::{Charge, DeadLetter, Due, Entry, Failure, Kind, Metadata, Stored};

/// A dead letter in the store.
#[derive(Clone, Debug)]
pub struct DeadJob {
    pub place: DeadCursor,
    pub letter: DeadLetter,
    pub entry_size: usize,
}

/// A letter's place in the order of deaths, from which a listing can go on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DeadCursor {
    pub time: i64,
    /// The job's uid, with `~N` after it if another letter already had that uid.
    pub id: String,
}

impl DeadJob {
    fn read((id, time, letter, entry_size): (String, i64, Vec<u8>, usize)) -> Self {
        let letter = serde_json::from_slice(&letter).unwrap_or_else(|error| {
            let message =
                format!("this letter cannot be read ({error}); if a newer jobcell wrote it, upgrade this one");
            let failed_at = jiff::Timestamp::from_millisecond(time).unwrap_or_default();
            DeadLetter::new(id.clone(), Failure::new(Kind::Error, &message), failed_at)
        });
        Self { place: DeadCursor { time, id }, letter, entry_size }
    }

    /// What remove_dead.lua takes.
    fn removal(&self) -> Value {
        let mut order = json!({ "id": self.place.id, "time": self.place.time, "cause": self.letter.cause() });
        if let Some(handler) = self.letter.handler.clone().filter(|_| self.letter.charged_bytes > 0) {
            let charge = Charge { handler, kind: Stored::Letters, bytes: self.letter.charged_bytes.into(), at: 0 };
            order["charge"] = json!(charge.refund());
        }
        order
    }

    /// Reads the entry that is stored beside this letter.
    pub fn parse_entry(&self, bytes: Vec<u8>) -> Option<Entry> {
        Entry::parse(bytes, || self.letter.uid.clone()).ok()
    }
}

impl Queue {
    /// Up to `most` letters past `after`. An empty page is the end.
    pub async fn dead_page(&self, after: Option<&DeadCursor>, newest_first: bool, most: usize) -> Result<Vec<DeadJob>> {
        let mut request = json!({ "newest_first": newest_first, "most": most.max(1) });
        if let Some(after) = after {
            request["after"] = json!(after);
        }
        let page: Vec<_> = self.run(&scripts::DEAD_PAGE, &self.call(), request).await?;
        Ok(page.into_iter().map(DeadJob::read).collect())
    }

    pub async fn dead_letter(&self, id: &str) -> Result<Option<DeadJob>> {
        let about = |command, key| cmd(command).arg(self.keys.get(key)).arg(id).clone();
        let commands = [about("ZSCORE", Key::DeadOrder), about("HGET", Key::Dead), about("HSTRLEN", Key::DeadEntries)];
        let (time, letter, size): (Option<i64>, Option<Vec<u8>>, usize) = futures_util::try_join!(
            self.redis.query(&commands[0]),
            self.redis.query(&commands[1]),
            self.redis.query(&commands[2])
        )?;
        Ok(time.zip(letter).map(|(time, letter)| DeadJob::read((id.to_owned(), time, letter, size))))
    }

    /// The commonest values of [`DeadLetter::cause`], each with its count.
    pub async fn dead_causes(&self, most: usize) -> Result<Vec<(String, u64)>> {
        self.redis
            .query(cmd("ZREVRANGE").arg(self.keys.get(Key::DeadCauses)).arg(0).arg(most.max(1) - 1).arg("WITHSCORES"))
            .await
    }

    /// The newest letter, and how many there are with each of `causes`, and in all, at one instant.
    pub async fn dead_totals(&self, causes: &[&str]) -> Result<(Option<DeadCursor>, Vec<u64>, u64)> {
        let (newest, counts, total): (Vec<(String, i64)>, _, _) =
            self.run(&scripts::DEAD_TOTALS, &self.call(), json!({ "causes": causes })).await?;
        Ok((newest.into_iter().next().map(|(id, time)| DeadCursor { time, id }), counts, total))
    }

    /// Splits letters into groups whose entries one call may read.
    pub fn dead_groups(mut letters: &[DeadJob]) -> impl Iterator<Item = &[DeadJob]> {
        std::iter::from_fn(move || {
            let count = fitting(letters.iter().map(|dead| (4, dead.entry_size)));
            letters.split_off(..count).filter(|group| !group.is_empty())
        })
    }

    /// The exact entry of each letter in a group; empty for one that is gone.
    pub async fn dead_entries(&self, group: &[DeadJob]) -> Result<Vec<Vec<u8>>> {
        let ids: Vec<&str> = group.iter().map(|dead| dead.place.id.as_str()).collect();
        let entries: Vec<Option<_>> =
            self.redis.query(cmd("HMGET").arg(self.keys.get(Key::DeadEntries)).arg(ids)).await?;
        Ok(entries.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// Files each letter's job again, with its uid and no attempts spent, and returns how many.
    /// A letter whose entry cannot be read stays.
    pub async fn retry_dead(&self, letters: &[DeadJob]) -> Result<usize> {
        let mut retried = 0;
        for group in Self::dead_groups(letters) {
            let (mut call, mut orders) = (self.call(), Vec::new());
            for (dead, bytes) in group.iter().zip(self.dead_entries(group).await?) {
                let Some(entry) = dead.parse_entry(bytes) else { continue };
                let metadata = Metadata {
                    snoozes: 0,
                    interruptions: 0,
                    charge: None,
                    unique: None,
                    batch: None,
                    ..entry.metadata.clone()
                };
                let mut retry = Enqueue::new(&mut call, entry.refiled(0, &metadata, self.now().as_second()), Due::Now);
                retry.outdate_result(self, &mut call, &entry.uid);
                let mut order = dead.removal();
                (order["uid"], order["retry"]) = (json!(entry.uid), json!(retry));
                orders.push(order);
            }
            retried += self.run::<usize>(&scripts::REMOVE_DEAD, &call, json!({ "letters": orders })).await?;
        }
        Ok(retried)
    }

    /// Deletes letters, and returns how many were still there.
    pub async fn forget_dead(&self, letters: &[DeadJob]) -> Result<usize> {
        let mut forgotten = 0;
        for group in Self::dead_groups(letters) {
            let orders: Vec<_> = group.iter().map(DeadJob::removal).collect();
            forgotten += self.run::<usize>(&scripts::REMOVE_DEAD, &self.call(), json!({ "letters": orders })).await?;
        }
        Ok(forgotten)
    }
}
