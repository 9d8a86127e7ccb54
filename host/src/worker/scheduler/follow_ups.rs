//! Keeps a handler's jobs from adding to `ready` faster than this worker takes from it, which would hide other handlers' jobs
//! behind an ever longer line.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::share::HandlerId;

const MOST_AHEAD: u64 = 100;
const CAUTIOUS_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct UnreadFollowUps {
    /// By handler, how much longer its jobs have made `ready` than has been taken from it since.
    unread: HashMap<HandlerId, u64>,
    grew_at: Option<Instant>,
}

impl UnreadFollowUps {
    /// A job that pushes one other only takes its own place in the line.
    pub fn add(&mut self, handler: HandlerId, jobs: usize, now: Instant) {
        if jobs > 1 {
            *self.unread.entry(handler).or_default() += jobs as u64 - 1;
            self.grew_at = Some(now);
        }
    }

    pub fn note_taken(&mut self, taken: usize, still_ready: u64) {
        let each = taken.div_ceil(self.unread.len().max(1)) as u64;
        self.unread.retain(|_, unread| {
            *unread = unread.saturating_sub(each).min(still_ready);
            *unread > 0
        });
    }

    pub fn any(&self, handler: HandlerId) -> bool {
        self.unread.contains_key(&handler)
    }

    pub fn are_too_many(&self, handler: HandlerId) -> bool {
        self.unread.get(&handler).is_some_and(|unread| *unread > MOST_AHEAD)
    }

    /// What jobs in hand will push is not known yet, so while jobs multiply, few are fetched at once.
    pub fn most_to_fetch(&self, now: Instant) -> usize {
        if self.grew_at.is_some_and(|time| now < time + CAUTIOUS_FOR) { MOST_AHEAD as usize } else { usize::MAX }
    }
}
