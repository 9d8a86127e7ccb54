//! Finds a job by its uid. Nothing indexes jobs, since a producer need only `LPUSH`, so this reads through them inside Redis.

use std::collections::VecDeque;

use anyhow::Result;
use serde_json::{Value, json};

use super::peek::Source;
use super::{JobSnapshot, JobState, PeekCursor, Queue};
use crate::config::Digest;

const ENTRIES_PER_STEP: usize = 4000;
const DIGEST_DIGITS: usize = 40;

/// Any job with a uid, or with a [`version`](JobSnapshot::version), only the one that was seen.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub uid: &'a str,
    pub version: Option<&'a Digest>,
}

impl<'a> From<&'a str> for Wanted<'a> {
    fn from(uid: &'a str) -> Self {
        Self { uid, version: None }
    }
}

impl Wanted<'_> {
    fn is(self, job: &JobSnapshot) -> bool {
        let has_uid = !self.uid.is_empty() && (job.uid == self.uid || job.digest == self.uid);
        has_uid && self.version.is_none_or(|version| *version == job.version())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Everywhere,
    /// The running jobs, and one step of each other place, which in a list has the newest.
    Glance,
}

pub(super) struct Search<'a> {
    queue: &'a Queue,
    wanted: Wanted<'a>,
    filter: Value,
    depth: Depth,
    left: VecDeque<PeekCursor>,
}

pub(super) enum Step {
    Found(Box<JobSnapshot>),
    NotYet,
    Nowhere,
}

impl<'a> Search<'a> {
    /// Unless a worker reserves it, a job moves only to a later state of this order.
    pub const ORDER: [JobState; 4] = [JobState::Processing, JobState::Held, JobState::Delayed, JobState::Ready];

    pub async fn new(queue: &'a Queue, wanted: Wanted<'a>, states: &[JobState], depth: Depth) -> Result<Self> {
        let uid = wanted.uid;
        // JSON may spell any other character with an escape.
        let plain_parts = uid.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.:".contains(c));
        let is_digest = uid.len() == DIGEST_DIGITS && uid.bytes().all(|byte| byte.is_ascii_hexdigit());
        let filter = json!({ "text": plain_parts.max_by_key(|part| part.len()), "digest": is_digest });
        let mut left = VecDeque::new();
        for &state in states {
            left.extend(queue.sources(state).await?.into_iter().map(PeekCursor::from));
        }
        Ok(Self { queue, wanted, filter, depth, left })
    }

    pub async fn step(&mut self) -> Result<Step> {
        let Some(cursor) = self.left.front_mut() else { return Ok(Step::Nowhere) };
        let (read, rows) = match &cursor.source {
            Source::Processing => (0, self.queue.unowned_rows(false).await?),
            // The uid that a worker gives a job is not in its entry.
            Source::Owned(consumer) if self.wanted.uid.starts_with(consumer) => {
                self.queue.read_stretch(cursor, ENTRIES_PER_STEP, None).await?
            }
            _ => self.queue.read_stretch(cursor, ENTRIES_PER_STEP, Some(&self.filter)).await?,
        };
        let found = rows.into_iter().map(|row| JobSnapshot::new(&cursor.source, row)).find(|job| self.wanted.is(job));
        if read == 0 || (self.depth == Depth::Glance && !matches!(cursor.source, Source::Owned(_))) {
            self.left.pop_front();
        }
        Ok(found.map_or(Step::NotYet, |job| Step::Found(Box::new(job))))
    }

    async fn finish(mut self) -> Result<Option<JobSnapshot>> {
        loop {
            match self.step().await? {
                Step::Found(job) => return Ok(Some(*job)),
                Step::NotYet => {}
                Step::Nowhere => return Ok(None),
            }
        }
    }
}

impl Queue {
    /// The job with this uid that has not ended.
    pub async fn find(&self, wanted: Wanted<'_>) -> Result<Option<JobSnapshot>> {
        if let Some(job) = Search::new(self, wanted, &Search::ORDER, Depth::Everywhere).await?.finish().await? {
            return Ok(Some(job));
        }
        // A worker may have taken it meanwhile, and perhaps put it somewhere else.
        Search::new(self, wanted, &Search::ORDER, Depth::Glance).await?.finish().await
    }

    /// Makes a delayed job ready now. Returns false if it is not delayed.
    pub async fn hasten(&self, wanted: Wanted<'_>) -> Result<bool> {
        let found = Search::new(self, wanted, &[JobState::Delayed], Depth::Everywhere).await?.finish().await?;
        let Some(job) = found else { return Ok(false) };
        let mut call = self.call();
        let request = json!({ "hasten": call.blob(job.bytes) });
        self.control(&call, request).await
    }
}
