//! What the SDK asks of the worker: the job's context, its settings and its store.

use rquickjs::{Ctx, Exception, FromJs, Result, Value};

use crate::jobcell::job::context::{self, FollowUp, Level};
use crate::values::{Bytes, NewBytes};
use crate::wasi::config::store as config;
use crate::wasi::keyvalue::atomics;
use crate::wasi::keyvalue::store::{self, Bucket};

crate::define! {
    "log" => log,
    "progress" => |done, total, note: String| context::progress(done, total, &note),
    "checkpoint" => context::checkpoint,
    "saveCheckpoint" => |state: String| context::save_checkpoint(&state),
    "push" => |ctx: Ctx, job: FollowUp| or_throw(&ctx, context::push(&job)),
    "pushBatch" => |ctx: Ctx, jobs: Vec<FollowUp>, then: Option<FollowUp>| or_throw(&ctx, context::push_batch(&jobs, then.as_ref())),
    "setting" => |key: String| config::get(&key).ok().flatten(),
    "storeGet" => get,
    "storeSet" => set,
    "storeDelete" => |ctx: Ctx, key: String| with_bucket(&ctx, |bucket| bucket.delete(&key)),
    "storeExists" => |ctx: Ctx, key: String| with_bucket(&ctx, |bucket| bucket.exists(&key)),
    "storeKeys" => keys,
    "storeIncrement" => |ctx: Ctx, key: String, by| with_bucket(&ctx, |bucket| atomics::increment(bucket, &key, by)),
}

impl<'js> FromJs<'js> for FollowUp {
    fn from_js(_: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let job: rquickjs::Object = value.get()?;
        Ok(Self {
            job_class: job.get("jobClass")?,
            params: job.get("params")?,
            delay_ms: job.get("delayMs")?,
            unique: job.get("unique")?,
        })
    }
}

fn or_throw<T>(ctx: &Ctx, answer: std::result::Result<T, String>) -> Result<T> {
    answer.map_err(|reason| Exception::throw_message(ctx, &reason))
}

fn log(ctx: Ctx, level: String, message: String) -> Result<()> {
    let level = match level.as_str() {
        "debug" => Level::Debug,
        "info" => Level::Info,
        "warn" => Level::Warn,
        "error" => Level::Error,
        _ => return Err(Exception::throw_type(&ctx, "a level is \"debug\", \"info\", \"warn\" or \"error\"")),
    };
    context::log(level, &message);
    Ok(())
}

fn with_bucket<T>(ctx: &Ctx, call: impl FnOnce(&Bucket) -> std::result::Result<T, store::Error>) -> Result<T> {
    let words = |error| if let store::Error::Other(reason) = error { reason } else { error.to_string() };
    or_throw(ctx, store::open("default").and_then(|bucket| call(&bucket)).map_err(words))
}

fn get(ctx: Ctx, key: String) -> Result<Option<NewBytes>> {
    Ok(with_bucket(&ctx, |bucket| bucket.get(&key))?.map(NewBytes))
}

fn set(ctx: Ctx, key: String, value: Bytes) -> Result<()> {
    with_bucket(&ctx, |bucket| bucket.set(&key, &value))
}

fn keys(ctx: Ctx) -> Result<Vec<String>> {
    with_bucket(&ctx, |bucket| {
        let (mut keys, mut cursor) = (std::collections::BTreeSet::new(), None);
        loop {
            let page = bucket.list_keys(cursor)?;
            keys.extend(page.keys);
            cursor = page.cursor;
            if cursor.is_none() {
                return Ok(Vec::from_iter(keys));
            }
        }
    })
}
