//! A consumer's hold on what it has reserved, and the return of entries whose owner is gone.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use redis::cmd;
use serde_json::json;

use super::keys::Key;
use super::{Queue, scripts};
use crate::store::script::Call;

/// The consumer's entries were returned to the queue, and nothing more that it sends has any effect.
#[derive(Debug)]
pub struct LeaseLost;

impl fmt::Display for LeaseLost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the lease was lost")
    }
}

impl std::error::Error for LeaseLost {}

#[derive(Clone)]
pub struct Lease {
    pub(super) queue: Queue,
    pub(super) consumer: String,
    length: Duration,
}

impl Lease {
    pub(super) async fn start(queue: &Queue, length: Duration) -> Result<Self> {
        let lease = Self { queue: queue.clone(), consumer: hex::encode(rand::random::<[u8; 8]>()), length };
        lease.extend(true).await?;
        Ok(lease)
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    #[cfg(feature = "internals")]
    pub fn consumer(&self) -> &str {
        &self.consumer
    }

    /// The same lease, renewed through another handle to its queue.
    pub fn with_connection(&self, queue: &Queue) -> Self {
        Self { queue: queue.clone(), ..self.clone() }
    }

    /// Renews the lease, or fails with [`LeaseLost`]. Returns consumers whose own leases have expired.
    pub async fn renew(&self) -> Result<Vec<String>> {
        self.extend(false).await
    }

    async fn extend(&self, starting: bool) -> Result<Vec<String>> {
        let request = json!({ "consumer": self.consumer, "lease": self.length.as_millis(), "starting": starting });
        let expired: Option<_> = self.queue.run(&scripts::RENEW, &self.queue.call(), request).await?;
        Ok(expired.ok_or(LeaseLost)?)
    }

    /// Ends the lease, and returns whatever it still holds to the front of the queue.
    pub async fn surrender(&self) -> Result<usize> {
        self.queue.return_entries(&self.consumer, false).await
    }
}

impl Queue {
    /// Returns the entries of a consumer whose lease has expired to the front of the queue, and says how many.
    pub async fn recover(&self, consumer: &str) -> Result<usize> {
        self.return_entries(consumer, true).await
    }

    async fn return_entries(&self, consumer: &str, crashed: bool) -> Result<usize> {
        let mut call = self.call();
        let request = json!({ "consumer": consumer, "crashed": crashed, "owned": call.key(self.keys.owned(consumer)) });
        let mut total = 0;
        loop {
            let (returned, more): (usize, bool) = self.run(&scripts::RECOVER, &call, &request).await?;
            total += returned;
            if !more {
                return Ok(total);
            }
        }
    }

    /// Declares the hash of each consumer that has a lease.
    pub(super) async fn declare_consumers(&self, call: &mut Call<'_>) -> Result<Vec<serde_json::Value>> {
        // In order of id, since the order of expiry changes between the pages of a listing.
        let consumers: BTreeSet<String> =
            self.redis.query(cmd("ZRANGE").arg(self.keys.get(Key::Leases)).arg(0).arg(-1)).await?;
        Ok(consumers
            .iter()
            .map(|consumer| json!({ "id": consumer, "key": call.key(self.keys.owned(consumer)) }))
            .collect())
    }

    /// The entries in `processing` that no jobcell worker owns, oldest first.
    /// With `return_them` they go back to the front of `ready`.
    pub async fn unowned(&self, return_them: bool) -> Result<Vec<Vec<u8>>> {
        let (mut found, mut skip) = (Vec::new(), 0);
        while skip >= 0 {
            let mut call = self.call();
            let consumers = self.declare_consumers(&mut call).await?;
            let request = json!({ "consumers": consumers, "skip": skip, "return": return_them });
            let stretch: Option<(i64, Vec<Vec<u8>>)> = self.run(&scripts::UNOWNED, &call, request).await?;
            if let Some((next, entries)) = stretch {
                found.extend(entries.into_iter().rev());
                skip = next;
            }
        }
        found.reverse();
        Ok(found)
    }
}
