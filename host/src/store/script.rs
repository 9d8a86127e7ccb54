//! Calls Lua scripts. A call is a JSON request, with blobs and keys that it names by index.

use anyhow::Result;
use redis::{Cmd, FromRedisValue};
use serde::Serialize;

use super::Redis;
use super::topology::Request;

pub struct Script {
    source: String,
    hash: String,
}

impl Script {
    pub fn new(parts: &[&str]) -> Self {
        let source = format!("local FORMAT = {}\n{}", super::FORMAT, parts.join("\n"));
        Self { hash: redis::Script::new(&source).get_hash().to_owned(), source }
    }
}

#[derive(Default)]
pub struct Call<'a> {
    fixed_keys: &'a [String],
    keys: Vec<String>,
    blobs: Vec<bytes::Bytes>,
}

impl<'a> Call<'a> {
    pub fn new(fixed_keys: &'a [String]) -> Self {
        Self { fixed_keys, ..Self::default() }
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
        let request = serde_json::to_vec(request)?;
        let mut reply = redis.send(Request::Command(&self.command("EVALSHA", &script.hash, &request))).await;
        if reply.as_ref().is_err_and(|error| error.code() == Some("NOSCRIPT")) {
            reply = redis.send(Request::Command(&self.command("EVAL", &script.source, &request))).await;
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
        let mut both = redis::pipe();
        both.add_command(self.command("EVAL", &script.source, &serde_json::to_vec(request)?)).add_command(next);
        redis.read(redis.send(Request::Pipeline(&both)).await)
    }

    fn command(&self, name: &str, script: &str, request: &[u8]) -> Cmd {
        let size = request.len() + self.blobs.iter().map(bytes::Bytes::len).sum::<usize>();
        let mut command = Cmd::with_capacity(self.blobs.len() + 32, size + 1024);
        command.arg(name).arg(script).arg(self.fixed_keys.len() + self.keys.len());
        command.arg(self.fixed_keys).arg(&self.keys).arg(request);
        for blob in &self.blobs {
            command.arg(&blob[..]);
        }
        command
    }
}
