//! What each handler's jobs have cost lately, and what workers grant it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use redis::cmd;

use super::Registry;
use crate::config::Granted;
use crate::job::Usage;

const SECONDS_PER_KEY: i64 = 900;
const KEYS_SHOWN: i64 = 4;

/// Counts values in buckets that each span a quarter of a doubling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram(Vec<u64>);

impl Histogram {
    const BUCKETS: usize = 256;

    fn add(&mut self, value: u64) {
        let shift = value.max(4).ilog2() - 2;
        self.add_to_bucket((u64::from(shift) * 4 + (value >> shift)) as usize, 1);
    }

    fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        let bucket = bucket.min(Self::BUCKETS - 1);
        self.0.resize(self.0.len().max(bucket + 1), 0);
        self.0[bucket] += count;
    }

    /// The middle of the bucket that `share` of the values do not pass, which is within an eighth of the truth.
    pub fn percentile(&self, share: f64) -> Option<u64> {
        let (wanted, mut seen) = ((self.0.iter().sum::<u64>() as f64 * share).ceil().max(1.0) as u64, 0);
        let bucket = self.0.iter().position(|count| {
            seen += count;
            seen >= wanted
        })? as u64;
        let shift = (bucket / 4).saturating_sub(1);
        Some(((bucket - shift * 4) << shift) + (1 << shift) / 2)
    }
}

/// The attempts of one version of a handler. Times are in microseconds, and memory in bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Costs {
    pub runs: u64,
    pub failures: u64,
    pub wall: Histogram,
    pub cpu: Histogram,
    pub memory: Histogram,
}

impl Costs {
    pub fn add(&mut self, usage: &Usage, failed: bool) {
        self.runs += 1;
        self.failures += u64::from(failed);
        self.wall.add(usage.wall.as_micros() as u64);
        self.cpu.add(usage.cpu.as_micros() as u64);
        self.memory.add(usage.peak_memory);
    }

    fn fields(&self, version: u32) -> BTreeMap<String, u64> {
        let totals = [("runs", 0, self.runs), ("failures", 0, self.failures)];
        let histograms = [("wall", &self.wall), ("cpu", &self.cpu), ("memory", &self.memory)];
        let buckets = histograms
            .into_iter()
            .flat_map(|(name, histogram)| (0..).zip(&histogram.0).map(move |(bucket, &count)| (name, bucket, count)));
        let present = buckets.chain(totals).filter(|&(.., count)| count > 0);
        present.map(|(name, bucket, count)| (format!("{version}:{name}:{bucket}"), count)).collect()
    }

    fn add_field(&mut self, name: &str, bucket: usize, count: u64) {
        match name {
            "runs" => self.runs += count,
            "failures" => self.failures += count,
            "wall" => self.wall.add_to_bucket(bucket, count),
            "cpu" => self.cpu.add_to_bucket(bucket, count),
            "memory" => self.memory.add_to_bucket(bucket, count),
            _ => {}
        }
    }
}

impl Registry {
    fn costs_key(&self, handler: &str, keys_ago: i64) -> String {
        self.key(&format!("costs:{handler}:{}", self.redis.now().as_second() / SECONDS_PER_KEY - keys_ago))
    }

    pub async fn add_costs(&self, handler: &str, version: u32, costs: &Costs) -> Result<()> {
        let keep = Duration::from_secs((SECONDS_PER_KEY * KEYS_SHOWN).cast_unsigned());
        self.redis.add_counts(&self.prefix, self.costs_key(handler, 0), &costs.fields(version), keep).await
    }

    /// By version, over about the last hour.
    pub async fn costs(&self, handler: &str) -> Result<BTreeMap<u32, Costs>> {
        let parts =
            try_join_all((0..KEYS_SHOWN).map(|ago| self.redis.read_counts(self.costs_key(handler, ago)))).await?;
        let mut costs = BTreeMap::<u32, Costs>::new();
        for (field, count) in parts.into_iter().flatten() {
            if let [version, name, bucket] = field.split(':').collect::<Vec<_>>()[..] {
                costs.entry(version.parse()?).or_default().add_field(name, bucket.parse()?, count);
            }
        }
        Ok(costs)
    }

    /// `None` is for a handler that was removed.
    pub async fn publish_grants(&self, grants: &[(&str, Option<Granted>)]) -> Result<()> {
        for some in grants.chunks(200) {
            let commands = some.iter().map(|(name, granted)| match granted {
                Some(granted) => {
                    cmd("HSET").arg(self.key("grants")).arg(name).arg(serde_json::json!(granted).to_string()).clone()
                }
                None => cmd("HDEL").arg(self.key("grants")).arg(name).clone(),
            });
            try_join_all(commands.map(|command| async move { self.redis.query::<()>(&command).await })).await?;
        }
        Ok(())
    }

    /// According to the last worker that took up the handler.
    pub async fn grants(&self, handler: &str) -> Result<Option<Granted>> {
        let stored: Option<String> = self.redis.query(cmd("HGET").arg(self.key("grants")).arg(handler)).await?;
        Ok(stored.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// So that a later handler of this name starts with none.
    pub async fn forget_usage(&self, handler: &str) -> Result<()> {
        let costs = Vec::from_iter((0..KEYS_SHOWN).map(|ago| self.costs_key(handler, ago)));
        self.redis.query::<()>(cmd("UNLINK").arg(costs)).await?;
        self.publish_grants(&[(handler, None)]).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_within_an_eighth() {
        for value in [0, 3, 4, 7, 8, 1000, 123_456_789, u64::MAX] {
            let mut histogram = Histogram::default();
            (0..99).for_each(|_| histogram.add(0));
            histogram.add(value);
            assert_eq!(histogram.percentile(0.99), Some(0));
            assert!(histogram.percentile(1.0).unwrap().abs_diff(value) <= value / 8, "{value}");
        }
        assert_eq!(Histogram::default().percentile(0.5), None);
    }
}
