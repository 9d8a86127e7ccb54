//! Redis can ack a whole batch without reading it. So under a backlog, when another exchange is sure to follow
//! soon, the acks of a batch wait a moment for the rest of it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Token;
use crate::job::{End, Settlement};

const WAIT_AT_MOST: Duration = Duration::from_millis(30);
/// A smaller batch costs Redis little either way.
const SMALLEST: usize = 32;

struct Batch {
    sequence: u64,
    size: usize,
    reserved_at: Instant,
}

/// Recent batches of which nothing has been sent, oldest first.
#[derive(Default)]
pub(super) struct YoungBatches(VecDeque<Batch>);

impl YoungBatches {
    pub fn note(&mut self, sequence: u64, size: usize, more_are_ready: bool) {
        if size == 0 || !more_are_ready {
            self.0.clear();
        } else if size >= SMALLEST {
            self.0.push_back(Batch { sequence, size, reserved_at: Instant::now() });
        }
    }

    /// How many of `unsent`, which is in order, to send now. All go in an exchange that reserves nothing.
    pub fn due(&mut self, unsent: &[(Token, Settlement)], is_reserving: bool) -> usize {
        while let Some(batch) = self.0.front() {
            let first = unsent.partition_point(|(token, _)| token.sequence < batch.sequence);
            let ended = unsent[first..].partition_point(|(token, _)| token.sequence == batch.sequence);
            let is_plain =
                |(_, settlement): &(_, Settlement)| settlement.end == End::Ack && settlement.effects.is_none();
            let may_wait = is_reserving && ended < batch.size && batch.reserved_at.elapsed() < WAIT_AT_MOST;
            if may_wait && unsent[first..].iter().all(is_plain) {
                return first;
            }
            self.0.pop_front();
        }
        unsent.len()
    }
}
