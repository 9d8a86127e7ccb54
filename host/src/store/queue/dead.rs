//! Dead letters: reading, retrying and forgetting them.

use anyhow::{Context, Result};
use redis::cmd;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::keys::Key;
use super::push::{Filing, fitting};
use super::{Queue, scripts};
use crate::job::{DeadLetter, Due, Entry, Marks};

/// A dead letter in the store.
#[derive(Clone, Debug)]
pub struct Buried {
    pub place: DeadCursor,
    pub letter: DeadLetter,
    pub entry_size: usize,
}

/// A letter's place in the order of deaths, from which a listing can go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadCursor {
    pub time: i64,
    /// The job's uid, with `~N` after it if another letter already had that uid.
    pub id: String,
}

impl Buried {
    fn read((id, time, letter, entry_size): (String, i64, Vec<u8>, usize)) -> Result<Self> {
        let letter = serde_json::from_slice(&letter).with_context(|| format!("dead letter {id} cannot be read"))?;
        Ok(Self { place: DeadCursor { time, id }, letter, entry_size })
    }

    /// Reads the entry that is stored beside this letter.
    pub fn parse_entry(&self, bytes: Vec<u8>) -> Option<Entry> {
        Entry::parse(bytes, || self.letter.uid.clone()).ok()
    }
}

impl Queue {
    /// Up to `most` letters past `after`. An empty page is the end.
    pub async fn dead_page(&self, after: Option<&DeadCursor>, newest_first: bool, most: usize) -> Result<Vec<Buried>> {
        let mut request = json!({ "newest_first": newest_first, "most": most.max(1) });
        if let Some(after) = after {
            request["after"] = json!(after);
        }
        let page: Vec<_> = self.run(&scripts::DEAD_PAGE, &self.call(), request).await?;
        page.into_iter().map(Buried::read).collect()
    }

    pub async fn dead_letter(&self, id: &str) -> Result<Option<Buried>> {
        let about = |command, key| cmd(command).arg(self.keys.get(key)).arg(id).clone();
        let commands = [about("ZSCORE", Key::DeadOrder), about("HGET", Key::Dead), about("HSTRLEN", Key::DeadEntries)];
        let (time, letter, size): (Option<i64>, Option<Vec<u8>>, usize) = futures_util::try_join!(
            self.redis.query(&commands[0]),
            self.redis.query(&commands[1]),
            self.redis.query(&commands[2])
        )?;
        time.zip(letter).map(|(time, letter)| Buried::read((id.to_owned(), time, letter, size))).transpose()
    }

    /// The commonest values of [`DeadLetter::cause`], each with its count.
    pub async fn dead_causes(&self, most: usize) -> Result<Vec<(String, u64)>> {
        self.redis
            .query(cmd("ZREVRANGE").arg(self.keys.get(Key::DeadCauses)).arg(0).arg(most.max(1) - 1).arg("WITHSCORES"))
            .await
    }

    /// Splits letters into groups whose entries one call may read.
    pub fn dead_groups(mut letters: &[Buried]) -> impl Iterator<Item = &[Buried]> {
        std::iter::from_fn(move || {
            let count = fitting(letters.iter().map(|buried| (4, buried.entry_size)));
            letters.split_off(..count).filter(|group| !group.is_empty())
        })
    }

    /// The exact entry of each letter in a group; empty for one that is gone.
    pub async fn dead_entries(&self, group: &[Buried]) -> Result<Vec<Vec<u8>>> {
        let ids: Vec<&str> = group.iter().map(|buried| buried.place.id.as_str()).collect();
        let entries: Vec<Option<_>> =
            self.redis.query(cmd("HMGET").arg(self.keys.get(Key::DeadEntries)).arg(ids)).await?;
        Ok(entries.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// Files each letter's job again, with its uid and no attempts spent, and returns how many.
    /// A letter whose entry cannot be read stays.
    pub async fn retry_dead(&self, letters: &[Buried]) -> Result<usize> {
        let mut retried = 0;
        for group in Self::dead_groups(letters) {
            let (mut call, mut orders) = (self.call(), Vec::new());
            for (buried, bytes) in group.iter().zip(self.dead_entries(group).await?) {
                let Some(entry) = buried.parse_entry(bytes) else { continue };
                let marks = Marks { snoozes: 0, unique: None, batch: None, ..entry.marks.clone() };
                let file = Filing::new(&mut call, entry.refiled(0, &marks, self.now().as_second()), Due::Now);
                let result = call.key(self.keys.result(&entry.uid));
                orders.push(
                    json!({ "id": buried.place.id, "cause": buried.letter.cause(), "uid": entry.uid, "file": file, "result": result }),
                );
            }
            retried += self.run::<usize>(&scripts::UNBURY, &call, json!({ "letters": orders })).await?;
        }
        Ok(retried)
    }

    /// Deletes letters, and returns how many were still there.
    pub async fn forget_dead(&self, letters: &[Buried]) -> Result<usize> {
        let mut forgotten = 0;
        for group in Self::dead_groups(letters) {
            let orders: Vec<_> =
                group.iter().map(|buried| json!({ "id": buried.place.id, "cause": buried.letter.cause() })).collect();
            forgotten += self.run::<usize>(&scripts::UNBURY, &self.call(), json!({ "letters": orders })).await?;
        }
        Ok(forgotten)
    }
}
