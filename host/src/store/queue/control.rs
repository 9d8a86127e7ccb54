//! What an operator changes while a queue runs.

use anyhow::Result;
use futures_util::Stream;
use serde_json::{Value, json};

use super::{Queue, scripts};
use crate::job::{Gate, RateLimit};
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

    /// Makes every lane of a gate due, for when the limits that set their turns have changed.
    pub async fn review_lanes(&self, gate: &Gate) -> Result<()> {
        const LANES_PER_CALL: u64 = 200;
        let (mut request, mut left) = (json!({ "gate": gate, "most": LANES_PER_CALL }), u64::MAX);
        while left > 0 {
            let (after, later): (String, u64) = self.run(&scripts::REVIEW_LANES, &self.call(), &request).await?;
            // Workers keep adding later turns, which are under the new limits.
            (request["after"], left) = (after.into(), later.min(left.saturating_sub(LANES_PER_CALL)));
        }
        Ok(())
    }

    /// Yields whenever workers should look at the queue at once. Messages can be lost.
    pub async fn wakeups(&self) -> Result<impl Stream<Item = String> + use<>> {
        self.redis.subscribe(&[self.keys.wakeups()]).await
    }
}
