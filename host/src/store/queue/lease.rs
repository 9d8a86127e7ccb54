//! A consumer's hold on what it has reserved, and the return of entries whose owner is gone.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use redis::cmd;
use serde::Deserialize;
use serde_json::json;

use super::keys::Key;
use super::{Queue, scripts};

/// The consumer's entries were returned to the queue, and nothing more that it sends has any effect.
#[derive(Debug)]
pub struct LeaseLost;

impl fmt::Display for LeaseLost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the lease was lost")
    }
}

impl std::error::Error for LeaseLost {}

/// What Redis said when a lease was renewed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Renewal {
    /// In Unix milliseconds. Until then, no one can take its jobs.
    pub expires_at: i64,
    /// Some consumers whose own leases have run out.
    pub expired: Vec<String>,
    /// How many jobs all consumers have.
    pub owned: i64,
    /// As in [`Counts`](super::Counts).
    pub misdated: u64,
}

#[derive(Clone)]
pub struct Lease {
    pub(super) queue: Queue,
    pub(super) consumer: String,
    length: Duration,
    last_renewal: Arc<Mutex<Renewal>>,
}

impl Lease {
    pub(super) async fn start(queue: &Queue, length: Duration) -> Result<Self> {
        let (consumer, last_renewal) = (hex::encode(rand::random::<[u8; 8]>()), Arc::default());
        let lease = Self { queue: queue.clone(), consumer, length, last_renewal };
        lease.extend(true).await?;
        Ok(lease)
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn consumer(&self) -> &str {
        &self.consumer
    }

    /// The same lease, renewed through another handle to its queue.
    pub fn with_connection(&self, queue: &Queue) -> Self {
        Self { queue: queue.clone(), ..self.clone() }
    }

    pub fn last_renewal(&self) -> Renewal {
        self.last_renewal.lock().clone()
    }

    /// Whether, at the last renewal, a consumer whose lease had run out may have had jobs.
    pub fn sees_abandoned_jobs(&self) -> bool {
        let renewal = self.last_renewal.lock();
        !renewal.expired.is_empty() && renewal.owned > 0
    }

    /// Renews the lease, or fails with [`LeaseLost`]. Returns consumers whose own leases have expired.
    pub async fn renew(&self) -> Result<Vec<String>> {
        self.extend(false).await
    }

    async fn extend(&self, starting: bool) -> Result<Vec<String>> {
        let request = json!({ "consumer": self.consumer, "lease": self.length.as_millis(), "starting": starting });
        let renewal: Option<String> = self.queue.run(&scripts::RENEW, &self.queue.call(), request).await?;
        let renewal: Renewal = serde_json::from_str(&renewal.ok_or(LeaseLost)?)?;
        *self.last_renewal.lock() = renewal.clone();
        Ok(renewal.expired)
    }

    /// Ends the lease, and returns whatever it still holds to the front of the queue.
    pub async fn surrender(&self) -> Result<usize> {
        self.queue.return_entries(&self.consumer, json!({})).await
    }

    /// The same, for a consumer that cannot go on. As after a crash, one of its jobs may be the cause.
    pub async fn abandon(&self) -> Result<usize> {
        self.queue.return_entries(&self.consumer, json!({ "blame": true })).await
    }
}

impl Queue {
    /// Returns the entries of a consumer whose lease has expired to the front of the queue, and says how many.
    pub async fn recover(&self, consumer: &str) -> Result<usize> {
        self.return_entries(consumer, json!({ "expired": true, "blame": true })).await
    }

    async fn return_entries(&self, consumer: &str, mut request: serde_json::Value) -> Result<usize> {
        let mut call = self.call();
        (request["consumer"], request["owned"]) = (consumer.into(), call.key(self.keys.owned(consumer)).into());
        let mut total = 0;
        loop {
            let (returned, more): (usize, bool) = self.run(&scripts::RECOVER, &call, &request).await?;
            total += returned;
            if !more {
                return Ok(total);
            }
        }
    }

    /// In order of id, since the order of expiry changes between the pages of a listing.
    pub(super) async fn consumers(&self) -> Result<BTreeSet<String>> {
        self.redis.query(cmd("ZRANGE").arg(self.keys.get(Key::Leases)).arg(0).arg(-1)).await
    }

    pub async fn expired_consumers(&self) -> Result<Vec<String>> {
        let before_now = format!("({}", self.now().as_millisecond());
        self.redis.query(cmd("ZRANGEBYSCORE").arg(self.keys.get(Key::Leases)).arg(0).arg(before_now)).await
    }
}
