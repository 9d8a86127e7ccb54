//! Redis can ack a whole delivery without reading it. So under a backlog, when another exchange is sure to follow
//! soon, the acks of a delivery wait a moment for the rest of it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Token;
use crate::job::{End, Settlement};

const WAIT_AT_MOST: Duration = Duration::from_millis(30);
/// A smaller delivery costs Redis little either way.
const SMALLEST: usize = 32;

struct Delivery {
    sequence: u64,
    size: usize,
    reserved_at: Instant,
}

/// Recent deliveries of which nothing has been sent, oldest first.
#[derive(Default)]
pub(super) struct AckBuffer(VecDeque<Delivery>);

impl AckBuffer {
    pub fn note(&mut self, sequence: u64, size: usize, more_are_ready: bool) {
        if size == 0 || !more_are_ready {
            self.0.clear();
        } else if size >= SMALLEST {
            self.0.push_back(Delivery { sequence, size, reserved_at: Instant::now() });
        }
    }

    /// How many of `unsent`, which is in order, to send now. All go in an exchange that reserves nothing.
    pub fn due(&mut self, unsent: &[(Token, Settlement)], is_reserving: bool) -> usize {
        while let Some(delivery) = self.0.front() {
            let first = unsent.partition_point(|(token, _)| token.sequence < delivery.sequence);
            let ended = unsent[first..].partition_point(|(token, _)| token.sequence == delivery.sequence);
            let is_plain =
                |(_, settlement): &(_, Settlement)| settlement.end == End::Ack && settlement.effects.is_none();
            let may_wait = is_reserving && ended < delivery.size && delivery.reserved_at.elapsed() < WAIT_AT_MOST;
            if may_wait && unsent[first..].iter().all(is_plain) {
                return first;
            }
            self.0.pop_front();
        }
        unsent.len()
    }
}
