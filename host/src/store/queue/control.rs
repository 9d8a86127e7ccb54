//! What an operator changes while a queue runs.

use anyhow::Result;
use futures_util::Stream;
use redis::cmd;
use serde_json::{Value, json};

use super::keys::Key;
use super::{Queue, scripts};
use crate::job::{Entry, RateLimit};
use crate::store::script::Call;

impl Queue {
    pub(super) async fn control(&self, call: &Call<'_>, mut request: Value) -> Result<bool> {
        request["channel"] = self.keys.wakeups().into();
        self.run(&scripts::CONTROL, call, request).await
    }

    /// A paused queue takes pushes, and hands out no jobs.
    pub async fn set_paused(&self, paused: bool) -> Result<()> {
        let request = if paused { json!({ "set": ["paused", "1"] }) } else { json!({ "clear": ["paused"] }) };
        self.control(&self.call(), request).await.map(drop)
    }

    /// Limits how fast all workers together take jobs from the queue.
    pub async fn set_rate(&self, rate: Option<RateLimit>) -> Result<()> {
        let request = match rate {
            Some(rate) => json!({ "set": ["rate", json!(rate).to_string()] }),
            None => json!({ "clear": ["rate", "rate_state"] }),
        };
        self.control(&self.call(), request).await.map(drop)
    }

    /// Keeps a job from ever starting, or stops it if it is running. It does not check that there is such a job.
    pub async fn cancel(&self, uid: &str) -> Result<()> {
        self.control(&self.call(), json!({ "cancel": uid })).await.map(drop)
    }

    /// Whether each job is marked as cancelled, and has yet to be dropped.
    pub async fn cancelled(&self, uids: &[&str]) -> Result<Vec<bool>> {
        let marks: Vec<Option<u64>> =
            self.redis.query(cmd("ZMSCORE").arg(self.keys.get(Key::Cancelled)).arg(uids)).await?;
        Ok(marks.iter().map(Option::is_some).collect())
    }

    /// Makes a delayed job ready now. Returns false if it was no longer delayed.
    pub async fn hasten(&self, entry: &Entry) -> Result<bool> {
        let mut call = self.call();
        let request = json!({ "hasten": call.blob(entry.text().to_owned()) });
        self.control(&call, request).await
    }

    /// Yields whenever workers should look at the queue at once. Messages can be lost.
    pub async fn wakeups(&self) -> Result<impl Stream<Item = String> + use<>> {
        self.redis.subscribe(&[self.keys.wakeups()]).await
    }
}
