//! Each handler's key-value store, which is one hash.

use std::sync::LazyLock;

use anyhow::Result;
use redis::cmd;
use serde_json::json;

use super::Registry;
use crate::job::{BYTES_PER_KEY, KeyChange, KeyChanged};
use crate::store::script::Script;

static CHANGE_KEY: LazyLock<Script> = LazyLock::new(|| Script::once(&[include_str!("lua/change_key.lua")]));
static LIST_KEYS: LazyLock<Script> = LazyLock::new(|| Script::repeatable(&[include_str!("lua/list_keys.lua")]));

impl Registry {
    fn store_keys(&self, handler: &str) -> [String; 2] {
        [self.key(&format!("kv:{handler}")), self.key("kv_sizes")]
    }

    pub async fn get_key(&self, handler: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.redis.query(cmd("HGET").arg(&self.store_keys(handler)[0]).arg(key)).await
    }

    /// Past `deadline`, in Unix milliseconds, it changes nothing and returns `None`.
    pub async fn change_key(
        &self,
        handler: &str,
        key: &str,
        change: &KeyChange,
        quota: u64,
        deadline: i64,
    ) -> Result<Option<KeyChanged>> {
        let keys = self.store_keys(handler);
        let mut call = self.call(&keys);
        call.blob(key.to_owned());
        let (action, operand) = match change {
            KeyChange::Delete => ("delete", Vec::new()),
            KeyChange::Set(value) => ("set", value.clone()),
            KeyChange::Increment(delta) => ("increment", delta.to_string().into()),
        };
        call.blob(operand);
        let request = json!({ "handler": handler, "action": action, "quota": quota, "per_key": BYTES_PER_KEY, "deadline": deadline });
        let reply: Option<String> = call.run(&self.redis, &CHANGE_KEY, &request).await?;
        Ok(reply.map(|reply| match reply.as_str() {
            "done" => KeyChanged::Done,
            "over quota" => KeyChanged::OverQuota,
            count => count.parse().map_or(KeyChanged::NotACount, KeyChanged::Counted),
        }))
    }

    pub async fn list_keys(&self, handler: &str, cursor: u64) -> Result<(Vec<String>, u64)> {
        let keys = self.store_keys(handler);
        self.call(&keys).run(&self.redis, &LIST_KEYS, &json!({ "cursor": cursor.to_string() })).await
    }

    /// How many bytes of its quota a handler's store takes.
    pub async fn store_size(&self, handler: &str) -> Result<u64> {
        let size: Option<u64> = self.redis.query(cmd("HGET").arg(&self.store_keys(handler)[1]).arg(handler)).await?;
        Ok(size.unwrap_or(0))
    }

    pub async fn delete_store(&self, handler: &str) -> Result<()> {
        let [store, sizes] = self.store_keys(handler);
        self.redis.query::<()>(cmd("UNLINK").arg(store)).await?;
        self.redis.query(cmd("HDEL").arg(sizes).arg(handler)).await
    }
}
