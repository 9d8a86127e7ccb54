//! What has flowed through a queue lately: counts for charts, and events for whoever listens.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures_util::Stream;
use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::Queue;

const SLOTS_PER_KEY: i64 = 120;
const KEEP: Duration = Duration::from_hours(1);

/// The attempts that ended in one slot of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Flow {
    pub done: u64,
    pub failed: u64,
    /// Of the attempts that say when they were due: how many, and how long they waited in all.
    pub timed: u64,
    pub waited_seconds: u64,
}

impl Flow {
    pub const SLOT_SECONDS: i64 = 5;

    pub fn slot(time: Timestamp) -> i64 {
        time.as_second() / Self::SLOT_SECONDS
    }
}

impl Queue {
    /// How long one call to [`Queue::ask_for_events`] lasts.
    pub const EVENTS_LAST: Duration = Duration::from_secs(10);

    pub async fn add_flow(&self, slot: i64, flow: Flow) -> Result<()> {
        let figures =
            [("done", flow.done), ("failed", flow.failed), ("timed", flow.timed), ("waited", flow.waited_seconds)];
        let counts = BTreeMap::from(figures.map(|(figure, count)| (format!("{slot}:{figure}"), count)));
        self.redis.add_counts(self.prefix(), self.keys.flow(slot / SLOTS_PER_KEY), &counts, KEEP).await
    }

    /// The last `slots` whole slots, oldest first.
    pub async fn flow(&self, slots: i64) -> Result<Vec<Flow>> {
        // Workers report once a second, so the slot that has just ended may lack some.
        let last = Flow::slot(self.now() - Duration::from_secs(1)) - 1;
        let first = last - slots + 1;
        let keys =
            (first / SLOTS_PER_KEY..=last / SLOTS_PER_KEY).map(|part| self.redis.read_counts(self.keys.flow(part)));
        let counts: BTreeMap<_, _> = try_join_all(keys).await?.into_iter().flatten().collect();
        let flow = |slot| {
            let [done, failed, timed, waited_seconds] = ["done", "failed", "timed", "waited"]
                .map(|figure| counts.get(&format!("{slot}:{figure}")).copied().unwrap_or(0));
            Flow { done, failed, timed, waited_seconds }
        };
        Ok((first..=last).map(flow).collect())
    }

    /// Makes workers publish events for a while. They cannot count subscribers, who may be on other nodes.
    pub async fn ask_for_events(&self) -> Result<()> {
        let until = (self.now() + Self::EVENTS_LAST).as_millisecond().to_string();
        self.control(&self.call(), json!({ "set": ["events_until", until] })).await.map(drop)
    }

    /// Each message is one or more lines of JSON.
    pub async fn events(&self) -> Result<impl Stream<Item = String> + use<>> {
        self.redis.subscribe(&[self.keys.events()]).await
    }

    pub async fn publish_events(&self, lines: &str) -> Result<()> {
        self.redis.query(redis::cmd("PUBLISH").arg(self.keys.events()).arg(lines)).await
    }
}
