//! How a canary is doing against the stable version, over the whole fleet.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Registry, Version};

const KEEP: Duration = Duration::from_hours(7 * 24);

/// Jobs that run on stable because they failed on the canary are not counted, as they are no fair sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub canary_runs: u64,
    pub canary_failures: u64,
    pub stable_runs: u64,
    pub stable_failures: u64,
}

impl Trial {
    /// At least five failures, half as many again as stable's share, and too many to be chance.
    /// Four standard errors allow for the test being made twice a second.
    pub fn is_clearly_worse(&self) -> bool {
        let [canary, canary_failures, stable, stable_failures] =
            [self.canary_runs, self.canary_failures, self.stable_runs, self.stable_failures].map(|count| count as f64);
        let (ours, theirs) = (canary_failures / canary, stable_failures / stable);
        let pooled = (canary_failures + stable_failures) / (canary + stable);
        let standard_error = (pooled * (1.0 - pooled) * (1.0 / canary + 1.0 / stable)).sqrt();
        self.canary_failures >= 5 && ours > theirs * 1.5 && ours - theirs > 4.0 * standard_error
    }
}

impl std::fmt::Display for Trial {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { canary_runs, canary_failures, stable_runs, stable_failures } = self;
        write!(
            f,
            "{canary_failures} of {canary_runs} runs failed, against {stable_failures} of {stable_runs} on stable"
        )
    }
}

impl Registry {
    /// The time tells this canary from one with the same number under a handler that was removed.
    fn trial_key(&self, canary: &Version) -> String {
        self.key(&format!("trial:{}:{}:{}", canary.manifest.name, canary.number, canary.deployed_at.as_millisecond()))
    }

    pub async fn add_to_trial(&self, canary: &Version, counts: Trial) -> Result<()> {
        self.redis.add_counts(&self.prefix, self.trial_key(canary), &counts, KEEP).await
    }

    pub async fn trial(&self, canary: &Version) -> Result<Trial> {
        Ok(serde_json::from_value(serde_json::json!(self.redis.read_counts(self.trial_key(canary)).await?))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worse((canary_failures, canary_runs): (u64, u64), (stable_failures, stable_runs): (u64, u64)) -> bool {
        Trial { canary_runs, canary_failures, stable_runs, stable_failures }.is_clearly_worse()
    }

    #[test]
    fn only_a_clear_difference_counts() {
        assert!(worse((5, 5), (0, 45)) && worse((60, 1000), (90, 9000)));
        assert!(!worse((4, 4), (0, 900)), "too few");
        assert!(!worse((9, 20), (50, 180)), "could be chance");
        assert!(!worse((110_000, 1_000_000), (900_000, 9_000_000)), "too slight");
        assert!(!worse((50, 50), (0, 0)), "nothing to compare with");
    }
}
