//! Calls Lua scripts. A call is a JSON request, with blobs and keys that it names by index.

use anyhow::Result;
use redis::{Cmd, FromRedisValue};
use serde::Serialize;

use super::Redis;
use super::receipts::Slot;
use super::topology::Request;

pub struct Script {
    source: String,
    hash: String,
    has_receipt: bool,
}

impl Script {
    /// For one that does no harm if it runs twice, or late.
    pub fn repeatable(parts: &[&str]) -> Self {
        let source = format!("local FORMAT = {}\n{}", super::FORMAT, parts.join("\n"));
        Self { hash: redis::Script::new(&source).get_hash().to_owned(), source, has_receipt: false }
    }

    /// One that runs once, however often it is sent.
    pub fn once(parts: &[&str]) -> Self {
        let parts = [&["local function perform()"], parts, &["end", include_str!("receipts.lua")]].concat();
        Self { has_receipt: true, ..Self::repeatable(&parts) }
    }
}

pub struct Call<'a> {
    /// That of all its keys.
    prefix: &'a str,
    fixed_keys: &'a [String],
    keys: Vec<String>,
    blobs: Vec<bytes::Bytes>,
}

impl<'a> Call<'a> {
    pub fn new(prefix: &'a str, fixed_keys: &'a [String]) -> Self {
        Self { prefix, fixed_keys, keys: Vec::new(), blobs: Vec::new() }
    }

    /// Declares a key, and returns its index in `KEYS`.
    pub fn key(&mut self, key: String) -> usize {
        self.keys.push(key);
        self.fixed_keys.len() + self.keys.len()
    }

    /// Adds a blob, and returns its index in `ARGV`.
    pub fn blob(&mut self, blob: impl Into<bytes::Bytes>) -> usize {
        self.blobs.push(blob.into());
        self.blobs.len() + 1
    }

    pub async fn run<T: FromRedisValue>(&self, redis: &Redis, script: &Script, request: &impl Serialize) -> Result<T> {
        let (request, slot) = (serde_json::to_vec(request)?, script.has_receipt.then(|| redis.receipts.borrow_slot()));
        let command = |name, script| self.command(redis, name, script, &request, slot.as_ref());
        let mut reply = redis.send(Request::Command(&command("EVALSHA", &script.hash))).await;
        if reply.as_ref().is_err_and(|error| error.code() == Some("NOSCRIPT")) {
            reply = redis.send(Request::Command(&command("EVAL", &script.source))).await;
        }
        redis.read(reply)
    }

    /// Runs the script and then `next` on one connection, as WAIT needs. The reply is a pair.
    pub async fn run_then<T: FromRedisValue>(
        &self,
        redis: &Redis,
        script: &Script,
        request: &impl Serialize,
        next: Cmd,
    ) -> Result<T> {
        let (request, slot) = (serde_json::to_vec(request)?, script.has_receipt.then(|| redis.receipts.borrow_slot()));
        let mut both = redis::pipe();
        both.add_command(self.command(redis, "EVAL", &script.source, &request, slot.as_ref())).add_command(next);
        redis.read(redis.send(Request::Pipeline(&both)).await)
    }

    fn command(&self, redis: &Redis, name: &str, script: &str, request: &[u8], slot: Option<&Slot>) -> Cmd {
        let size = request.len() + self.blobs.iter().map(bytes::Bytes::len).sum::<usize>();
        let mut command = Cmd::with_capacity(self.blobs.len() + 40, size + 1024);
        let receipts = slot.map(|_| redis.receipts.key(self.prefix));
        command.arg(name).arg(script).arg(self.fixed_keys.len() + self.keys.len() + receipts.iter().len());
        command.arg(self.fixed_keys).arg(&self.keys).arg(receipts).arg(request);
        for blob in &self.blobs {
            command.arg(&blob[..]);
        }
        command.arg(slot.map(|slot| (slot.index, slot.call)));
        command
    }
}
