//! wasi:keyvalue: one store for each handler, whose name comes from the host and never from the guest.

use wasmtime::component::Resource;

use super::bindings::Bucket;
use super::bindings::wasi::keyvalue::store::{self, Error, KeyResponse};
use super::bindings::wasi::keyvalue::{atomics, batch};
use super::diagnosis::Breach;
use super::state::State;
use crate::config::Size;
use crate::job::{KeyChange, KeyChanged, Kind};

const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 1 << 20;
/// What one `get-many` may gather in the host's memory.
const MAX_BATCH_BYTES: usize = 4 << 20;

/// A trap, or else what the guest is told.
type Answer<T> = wasmtime::Result<Result<T, Error>>;

impl State {
    async fn read_key(&mut self, key: &str) -> wasmtime::Result<Option<Vec<u8>>> {
        let (shared, services) = (&self.shared, &self.attempt()?.services);
        let value = shared.call_store(key.len(), services.get(&shared.config().handler, key)).await?;
        shared.quotas.transfer(value.as_ref().map_or(0, Vec::len))?;
        Ok(value)
    }

    async fn change_key(&mut self, key: &str, change: KeyChange) -> Answer<u64> {
        let value_bytes = if let KeyChange::Set(value) = &change { value.len() } else { 0 };
        if key.len() > MAX_KEY_BYTES || value_bytes > MAX_VALUE_BYTES {
            return Ok(Err(Error::Other(format!("a key may be {MAX_KEY_BYTES} bytes, and a value 1MiB"))));
        }
        let (shared, services) = (&self.shared, &self.attempt()?.services);
        let (handler, quota) = (&shared.config().handler, shared.config().quotas.key_value);
        match shared.call_store(key.len() + value_bytes, services.change(handler, key, change, quota)).await? {
            KeyChanged::Done => Ok(Ok(0)),
            KeyChanged::Counted(count) => Ok(Ok(count)),
            KeyChanged::NotACount => Ok(Err(not_a_count())),
            KeyChanged::OverQuota => {
                Err(Breach(Kind::Quota, format!("its key-value store would pass {} (`max_key_value`)", Size(quota)))
                    .into())
            }
        }
    }

    async fn change_keys(&mut self, changes: impl IntoIterator<Item = (String, KeyChange)>) -> Answer<()> {
        for (key, change) in changes {
            if let Err(error) = self.change_key(&key, change).await? {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }
}

fn not_a_count() -> Error {
    Error::Other("the value is not a count in decimal, or the sum would not fit in 63 bits".to_owned())
}

impl store::Host for State {
    async fn open(&mut self, name: String) -> Answer<Resource<Bucket>> {
        Ok(match name.as_str() {
            _ if self.shared.config().quotas.key_value == 0 => Err(Error::AccessDenied),
            "" | "default" => Ok(self.table.push(Bucket)?),
            _ => Err(Error::NoSuchStore),
        })
    }
}

impl store::HostBucket for State {
    async fn get(&mut self, _: Resource<Bucket>, key: String) -> Answer<Option<Vec<u8>>> {
        self.read_key(&key).await.map(Ok)
    }

    async fn set(&mut self, _: Resource<Bucket>, key: String, value: Vec<u8>) -> Answer<()> {
        self.change_keys([(key, KeyChange::Set(value))]).await
    }

    async fn delete(&mut self, _: Resource<Bucket>, key: String) -> Answer<()> {
        self.change_keys([(key, KeyChange::Delete)]).await
    }

    async fn exists(&mut self, _: Resource<Bucket>, key: String) -> Answer<bool> {
        Ok(Ok(self.read_key(&key).await?.is_some()))
    }

    async fn list_keys(&mut self, _: Resource<Bucket>, cursor: Option<u64>) -> Answer<KeyResponse> {
        let (shared, services) = (&self.shared, &self.attempt()?.services);
        let (keys, cursor) = shared.call_store(0, services.keys(&shared.config().handler, cursor.unwrap_or(0))).await?;
        Ok(Ok(KeyResponse { keys, cursor: (cursor != 0).then_some(cursor) }))
    }

    async fn drop(&mut self, bucket: Resource<Bucket>) -> wasmtime::Result<()> {
        self.table.delete(bucket)?;
        Ok(())
    }
}

impl atomics::Host for State {
    async fn increment(&mut self, _: Resource<Bucket>, key: String, delta: u64) -> Answer<u64> {
        let Ok(delta) = delta.try_into() else { return Ok(Err(not_a_count())) };
        self.change_key(&key, KeyChange::Increment(delta)).await
    }
}

impl batch::Host for State {
    async fn get_many(&mut self, _: Resource<Bucket>, keys: Vec<String>) -> Answer<Vec<Option<(String, Vec<u8>)>>> {
        let (mut found, mut bytes) = (Vec::new(), 0);
        for key in keys {
            let value = self.read_key(&key).await?;
            bytes += value.as_ref().map_or(0, Vec::len);
            if bytes > MAX_BATCH_BYTES {
                return Ok(Err(Error::Other("the values come to more than 4MiB; ask for fewer".to_owned())));
            }
            found.push(value.map(|value| (key, value)));
        }
        Ok(Ok(found))
    }

    async fn set_many(&mut self, _: Resource<Bucket>, pairs: Vec<(String, Vec<u8>)>) -> Answer<()> {
        let changes: Vec<_> = pairs.into_iter().map(|(key, value)| (key, KeyChange::Set(value))).collect();
        self.change_keys(changes).await
    }

    async fn delete_many(&mut self, _: Resource<Bucket>, keys: Vec<String>) -> Answer<()> {
        let changes: Vec<_> = keys.into_iter().map(|key| (key, KeyChange::Delete)).collect();
        self.change_keys(changes).await
    }
}
