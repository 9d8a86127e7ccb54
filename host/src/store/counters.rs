//! Hashes of counts that many workers add to, and that expire.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::Redis;
use super::script::{Call, Script};

static ADD: LazyLock<Script> = LazyLock::new(|| Script::once(&[include_str!("add_counts.lua")]));

impl Redis {
    /// `counts` serialises to a map of numbers.
    pub(super) async fn add_counts(
        &self,
        prefix: &str,
        key: String,
        counts: &impl Serialize,
        keep: Duration,
    ) -> Result<()> {
        Call::new(prefix, &[key]).run(self, &ADD, &json!({ "counts": counts, "keep": keep.as_secs() })).await
    }

    pub(super) async fn read_counts(&self, key: String) -> Result<BTreeMap<String, u64>> {
        self.query(redis::cmd("HGETALL").arg(key)).await
    }
}
