//! Makes a script safe to send twice. Redis keeps its reply as a receipt, and answers a second copy with that.
//!
//! A call borrows a slot of this client's hash of receipts, so the hash is no larger than the most calls it has had at once.

use parking_lot::Mutex;

use crate::job::random_uid;

pub struct Receipts {
    client: String,
    slots: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    free: Vec<u32>,
    made: u32,
    calls: u64,
}

impl Default for Receipts {
    fn default() -> Self {
        Self { client: random_uid()[..16].to_owned(), slots: Mutex::default() }
    }
}

impl Receipts {
    pub fn key(&self, prefix: &str) -> String {
        format!("{prefix}:receipts:{}", self.client)
    }

    pub fn borrow_slot(&self) -> Slot<'_> {
        let mut slots = self.slots.lock();
        let index = slots.free.pop().unwrap_or(slots.made);
        (slots.made, slots.calls) = (slots.made.max(index + 1), slots.calls + 1);
        Slot { receipts: self, index, call: slots.calls }
    }
}

pub struct Slot<'a> {
    receipts: &'a Receipts,
    pub index: u32,
    /// Higher than that of any call that had the slot before.
    pub call: u64,
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.receipts.slots.lock().free.push(self.index);
    }
}
