//! What a running job leaves beside its entry: its checkpoint and its progress.

use anyhow::{Result, ensure};
use redis::cmd;
use serde_json::json;

use super::keys::Key;
use super::{Lease, LeaseLost, Queue, scripts};
use crate::job::Progress;

impl Lease {
    pub async fn save_checkpoint(&self, uid: &str, state: String) -> Result<()> {
        let mut call = self.queue.call();
        let request = json!({ "run": self.run, "uid": uid, "state": call.blob(state) });
        ensure!(self.queue.run::<bool>(&scripts::CHECKPOINT, &call, request).await?, LeaseLost);
        Ok(())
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
