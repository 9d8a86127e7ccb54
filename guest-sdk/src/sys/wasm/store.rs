use std::collections::BTreeSet;
use std::io;

use super::wasi::keyvalue::atomics;
use super::wasi::keyvalue::store::{self, Bucket, Error};

fn with_bucket<T>(action: impl FnOnce(&Bucket) -> Result<T, Error>) -> io::Result<T> {
    store::open("default").and_then(|bucket| action(&bucket)).map_err(|error| match error {
        Error::NoSuchStore => io::ErrorKind::NotFound.into(),
        Error::AccessDenied => io::ErrorKind::PermissionDenied.into(),
        Error::Other(message) => io::Error::other(message),
    })
}

pub fn kv_get(key: &str) -> io::Result<Option<Vec<u8>>> {
    with_bucket(|bucket| bucket.get(key))
}

pub fn kv_set(key: &str, value: &[u8]) -> io::Result<()> {
    with_bucket(|bucket| bucket.set(key, value))
}

pub fn kv_delete(key: &str) -> io::Result<()> {
    with_bucket(|bucket| bucket.delete(key))
}

pub fn kv_increment(key: &str, delta: u64) -> io::Result<u64> {
    with_bucket(|bucket| atomics::increment(bucket, key, delta))
}

pub fn kv_keys() -> io::Result<Vec<String>> {
    with_bucket(|bucket| {
        // A set, since a key may be on more than one page.
        let (mut keys, mut cursor) = (BTreeSet::new(), None);
        loop {
            let page = bucket.list_keys(cursor)?;
            keys.extend(page.keys);
            cursor = page.cursor;
            if cursor.is_none() {
                return Ok(keys.into_iter().collect());
            }
        }
    })
}
