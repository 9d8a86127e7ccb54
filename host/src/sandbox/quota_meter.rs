//! What one attempt has used of its quotas. Going over one ends the job, whatever the guest makes of the error.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::diagnosis::Breach;
use crate::config::{Quotas, Size};
use crate::job::Kind;

pub struct QuotaMeter {
    quotas: Quotas,
    requests: AtomicU64,
    store_calls: AtomicU64,
    transferred: AtomicU64,
    breach: Mutex<Option<String>>,
}

impl QuotaMeter {
    pub fn new(quotas: Quotas) -> Self {
        let (requests, store_calls, transferred, breach) = Default::default();
        Self { quotas, requests, store_calls, transferred, breach }
    }

    /// Readies the meter for the next job, and says which quota the last one passed, if any.
    pub fn close(&self) -> Option<String> {
        for count in [&self.requests, &self.store_calls, &self.transferred] {
            count.store(0, Relaxed);
        }
        self.breach.lock().take()
    }

    pub fn is_breached(&self) -> bool {
        self.breach.lock().is_some()
    }

    pub fn request(&self) -> Result<(), Breach> {
        let most = self.quotas.requests;
        self.spend(&self.requests, 1, most, || {
            format!("made more than {most} requests and connections (`max_requests`)")
        })
    }

    pub fn store_call(&self, bytes: usize) -> Result<(), Breach> {
        let most = self.quotas.store_calls;
        self.spend(&self.store_calls, 1, most, || {
            format!("made more than {most} calls to its store (`max_store_calls`)")
        })?;
        self.transfer(bytes)
    }

    pub fn transfer(&self, bytes: usize) -> Result<(), Breach> {
        let most = self.quotas.transfer;
        self.spend(&self.transferred, bytes as u64, most, || {
            format!("sent and received more than {} (`max_transfer`)", Size(most))
        })
    }

    fn spend(&self, count: &AtomicU64, amount: u64, most: u64, message: impl Fn() -> String) -> Result<(), Breach> {
        if count.fetch_add(amount, Relaxed) + amount <= most {
            return Ok(());
        }
        Err(Breach(Kind::Quota, self.breach.lock().get_or_insert_with(message).clone()))
    }
}
