//! Shares what is loaded among those who ask for it, for as long as any of them keeps it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use anyhow::Result;
use parking_lot::Mutex;

use crate::config::Digest;

type Slot<T> = Arc<tokio::sync::Mutex<Weak<T>>>;

pub struct InUse<T>(Mutex<HashMap<Digest, Slot<T>>>);

impl<T> Default for InUse<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> InUse<T> {
    pub async fn get_or_load(&self, digest: &Digest, load: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let slot = {
            let mut slots = self.0.lock();
            let is_live = |slot: &Slot<T>| slot.try_lock().is_ok_and(|value| value.strong_count() > 0);
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || is_live(slot));
            slots.entry(digest.clone()).or_default().clone()
        };
        let mut kept = slot.lock().await;
        if let Some(value) = kept.upgrade() {
            return Ok(value);
        }
        let value = Arc::new(load.await?);
        *kept = Arc::downgrade(&value);
        Ok(value)
    }
}
