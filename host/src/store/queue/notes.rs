//! What a running job leaves beside its entry: its checkpoint and its progress.

use anyhow::Result;
use redis::cmd;
use serde_json::json;

use super::keys::Key;
use super::{Lease, LeaseLost, Queue, Token, scripts};
use crate::job::{NoRoom, Progress};

impl Lease {
    pub async fn save_checkpoint(
        &self,
        token: Token,
        handler: &str,
        uid: &str,
        state: String,
        quota: u64,
    ) -> Result<Option<NoRoom>> {
        let mut call = self.queue.call();
        let request = json!({
            "consumer": self.consumer,
            "owned": call.key(self.queue.keys.owned(&self.consumer)),
            "place": format!("{}:{}", token.sequence, token.slot),
            "handler": handler,
            "quota": quota,
            "uid": uid,
            "state": call.blob(state),
        });
        let answer = self.queue.run::<Option<String>>(&scripts::CHECKPOINT, &call, request).await?.ok_or(LeaseLost)?;
        Ok((answer != "saved").then(|| serde_json::from_value(answer.into())).transpose()?)
    }
}

impl Queue {
    pub async fn checkpoint(&self, uid: &str) -> Result<Option<String>> {
        self.redis.query(cmd("HGET").arg(self.keys.get(Key::Checkpoints)).arg(uid)).await
    }

    /// The last report of a job that has not ended.
    pub async fn progress(&self, uid: &str) -> Result<Option<Progress>> {
        let report: Option<String> = self.redis.query(cmd("HGET").arg(self.keys.get(Key::Progress)).arg(uid)).await?;
        Ok(report.map(|json| serde_json::from_str(&json)).transpose()?)
    }
}
