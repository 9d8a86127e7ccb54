//! Services in memory, for a job that runs with no Redis.

use std::collections::BTreeMap;

use anyhow::Result;
use parking_lot::Mutex;

use crate::job::{BYTES_PER_KEY, KeyChange, KeyChanged, NoRoom, Progress, Services};

#[derive(Default)]
pub struct LocalServices {
    keys: Mutex<BTreeMap<String, Vec<u8>>>,
    checkpoint: Mutex<Option<String>>,
}

#[async_trait::async_trait]
impl Services for LocalServices {
    async fn get(&self, _: &str, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.keys.lock().get(key).cloned())
    }

    async fn change(&self, _: &str, key: &str, change: KeyChange, quota: u64) -> Result<KeyChanged> {
        let mut keys = self.keys.lock();
        let (value, changed) = match change {
            KeyChange::Delete => {
                keys.remove(key);
                return Ok(KeyChanged::Done);
            }
            KeyChange::Set(value) => (value, KeyChanged::Done),
            KeyChange::Increment(delta) => {
                let count = keys.get(key).map_or(Some(0), |value| str::from_utf8(value).ok()?.parse::<i64>().ok());
                let Some(sum) = count.filter(|count| *count >= 0).and_then(|count| count.checked_add(delta)) else {
                    return Ok(KeyChanged::NotACount);
                };
                (sum.to_string().into(), KeyChanged::Counted(sum.cast_unsigned()))
            }
        };
        let cost = |key: &str, value: &[u8]| BYTES_PER_KEY + (key.len() + value.len()) as u64;
        let others: u64 = keys.iter().filter(|(other, _)| *other != key).map(|(key, value)| cost(key, value)).sum();
        if others + cost(key, &value) > quota {
            return Ok(KeyChanged::OverQuota);
        }
        keys.insert(key.to_owned(), value);
        Ok(changed)
    }

    async fn keys(&self, _: &str, _: u64) -> Result<(Vec<String>, u64)> {
        Ok((self.keys.lock().keys().cloned().collect(), 0))
    }

    async fn checkpoint(&self, _: &str) -> Result<Option<String>> {
        Ok(self.checkpoint.lock().clone())
    }

    async fn save_checkpoint(&self, _: &str, _: &str, state: String, _: u64) -> Result<Option<NoRoom>> {
        *self.checkpoint.lock() = Some(state);
        Ok(None)
    }

    fn report(&self, _: &str, progress: Progress) {
        tracing::info!("progress: {progress}");
    }
}
