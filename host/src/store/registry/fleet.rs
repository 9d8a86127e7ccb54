//! The live workers of a namespace, and their votes on a deploy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use jiff::Timestamp;
use redis::cmd;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Registry, Version};
use crate::store::script::Script;

static POST: LazyLock<Script> = LazyLock::new(|| Script::repeatable(&[include_str!("lua/post.lua")]));

/// What a worker says of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerInfo {
    pub id: String,
    pub host: String,
    pub pid: u32,
    pub jobcell_version: String,
    pub started_at: Timestamp,
    pub queues: Vec<String>,
    pub concurrency: usize,
    pub running: usize,
    /// Of the registry: no job that it starts from now on runs an older one.
    pub revision: u64,
    /// The handlers that it cannot serve, and why.
    pub refusals: BTreeMap<String, String>,
    /// The handlers whose jobs wait for the worker's memory, and for some of their `max_stored` to be freed.
    pub waiting_for_memory: Vec<String>,
    pub waiting_for_storage: BTreeSet<String>,
    /// In Unix milliseconds. A worker that has not spoken by then is gone.
    pub expires: i64,
}

/// A version that workers are asked to prepare before it is committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub id: String,
    pub version: Version,
    pub expires: i64,
}

#[derive(Serialize, Deserialize)]
struct Vote {
    objection: Option<String>,
    expires: i64,
}

impl Registry {
    /// Sets one field of a hash whose values expire, and clears out some that have.
    async fn post(&self, hash: &str, field: &str, value: &impl Serialize, publish: bool) -> Result<()> {
        let keys = [self.key(hash)];
        let channel = if publish { self.key("news") } else { String::new() };
        let request = json!({ "field": field, "value": serde_json::to_string(value)?, "channel": channel });
        let now = self.call(&keys).run(&self.redis, &POST, &request).await?;
        self.redis.set_now(Timestamp::from_millisecond(now)?);
        Ok(())
    }

    pub async fn announce(&self, worker: &WorkerInfo) -> Result<()> {
        self.post("workers", &worker.id, worker, false).await
    }

    pub async fn leave(&self, worker_id: &str) -> Result<()> {
        self.redis.query(cmd("HDEL").arg(self.key("workers")).arg(worker_id)).await
    }

    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let format: Option<u32> = self.redis.query(cmd("HGET").arg(self.key("meta")).arg("format")).await?;
        self.check_format(format.unwrap_or_default())?;
        let now = self.redis.now().as_millisecond();
        let all: BTreeMap<_, String> = self.redis.scan_hash(&self.key("workers")).await?;
        let workers = all.values().filter_map(|json| serde_json::from_str::<WorkerInfo>(json).ok());
        Ok(workers.filter(|worker| worker.expires > now).collect())
    }

    pub async fn propose(&self, proposal: &Proposal) -> Result<()> {
        self.post("proposals", &proposal.id, proposal, true).await
    }

    pub async fn withdraw(&self, proposal: &Proposal) -> Result<()> {
        self.redis.query::<()>(cmd("HDEL").arg(self.key("proposals")).arg(&proposal.id)).await?;
        self.redis.query(cmd("DEL").arg(self.key(&votes_key(proposal)))).await
    }

    pub async fn vote(&self, proposal: &Proposal, worker_id: &str, objection: Option<String>) -> Result<()> {
        self.post(&votes_key(proposal), worker_id, &Vote { objection, expires: proposal.expires }, false).await
    }

    /// By worker: its objection, if it has one.
    pub async fn votes(&self, proposal: &Proposal) -> Result<BTreeMap<String, Option<String>>> {
        let votes: BTreeMap<_, String> = self.redis.scan_hash(&self.key(&votes_key(proposal))).await?;
        votes.into_iter().map(|(id, json)| Ok((id, serde_json::from_str::<Vote>(&json)?.objection))).collect()
    }
}

fn votes_key(proposal: &Proposal) -> String {
    format!("votes:{}", proposal.id)
}

impl std::fmt::Display for WorkerInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.pid)
    }
}
