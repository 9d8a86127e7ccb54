//! Cancelling a job. Its uid is marked first, so that it cannot slip through a worker while it is looked for. See marks.lua.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use redis::cmd;
use serde_json::json;

use super::ending::Ending;
use super::keys::Key;
use super::peek::Source;
use super::search::{Depth, Search, Step};
use super::{JobSnapshot, JobState, Queue, Wanted, scripts};
use crate::job::{End, Policy, Settlement};

/// A worker is given this long to stop a job, which keeps its place under any limit until it has.
const WAIT_FOR_OWNER: Duration = Duration::from_secs(2);
const WAIT_FOR_TURN: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub enum Cancelled {
    ByItsWorker,
    /// It was waiting, or its worker did not answer.
    Withdrawn(Box<JobSnapshot>),
    NoLiveJob,
}

impl Queue {
    /// Ends a job wherever it is. `policy` gives that of a class.
    pub async fn cancel(&self, wanted: Wanted<'_>, policy: &(impl Fn(&str) -> Policy + Sync)) -> Result<Cancelled> {
        // A mark is for any job with the uid, so one particular job gets none while it waits.
        while wanted.version.is_some() {
            match self.find(wanted).await? {
                None => return Ok(Cancelled::NoLiveJob),
                Some(job) if job.state() == JobState::Processing => break,
                Some(job) if self.withdraw(&job, policy).await? => return Ok(Cancelled::Withdrawn(Box::new(job))),
                Some(_) => {}
            }
        }
        let uid = wanted.uid;
        let mut mark = Mark { queue: self, uid, expires: 0, cancelled: 0 };
        mark.renew(false).await?;
        loop {
            let job = match mark.search().await? {
                Continue(job) => job,
                Break(outcome) => return Ok(outcome),
            };
            if job.source == Source::Processing {
                mark.renew(true).await?;
                bail!(
                    "job {uid} is with a worker that is not jobcell's; if none is running, `jobcell recover --yes` first"
                );
            } else if job.uid != uid {
                mark.renew(true).await?;
                return Box::pin(self.cancel(job.uid.as_str().into(), policy)).await;
            } else if let Source::Owned(owner) = &job.source
                && !self.expired_consumers().await?.contains(owner)
                && let Some(outcome) = mark.await_owner().await?
            {
                return Ok(outcome);
            } else if self.withdraw(&job, policy).await? {
                return Ok(Cancelled::Withdrawn(job));
            }
        }
    }

    /// Whether each job is marked, and has yet to be dropped.
    pub(super) async fn marked(&self, uids: &[&str]) -> Result<Vec<bool>> {
        self.members(Key::Cancelled, uids).await
    }

    /// Whether a job that is still in the queue will surely be dropped, as after a cancel by 0.1.0, whose marks never lapse.
    pub async fn is_cancelled(&self, uid: &str) -> Result<bool> {
        Ok(self.marked(&[uid]).await?[0] && !self.members(Key::CancelLeases, &[uid]).await?[0])
    }

    async fn members(&self, key: Key, uids: &[&str]) -> Result<Vec<bool>> {
        let scores: Vec<Option<f64>> = self.redis.query(cmd("ZMSCORE").arg(self.keys.get(key)).arg(uids)).await?;
        Ok(scores.iter().map(Option::is_some).collect())
    }

    /// Returns whether it was still where it was seen.
    async fn withdraw(&self, job: &JobSnapshot, policy: &impl Fn(&str) -> Policy) -> Result<bool> {
        let settlement = match &job.entry {
            Ok(entry) => Settlement::cancelled(entry, &policy(&entry.class)),
            Err(_) => Settlement { uid: job.uid.clone(), end: End::Cancel, effects: None },
        };
        let mut call = self.call();
        let mut request = job.source.request(self, &mut call);
        (request["position"], request["entry"]) = (json!(job.position), call.blob(job.bytes.clone()).into());
        request["ending"] = json!(Ending::new(self, &mut call, &settlement)?);
        self.run(&scripts::WITHDRAW, &call, request).await
    }
}

struct Mark<'a> {
    queue: &'a Queue,
    uid: &'a str,
    expires: i64,
    cancelled: u64,
}

enum Marked {
    /// For the first time, or again after it lapsed.
    Afresh,
    Still,
    Over(Cancelled),
}

impl Mark<'_> {
    async fn renew(&mut self, is_last: bool) -> Result<Marked> {
        let Self { queue, uid, expires, cancelled } = *self;
        let request = json!({ "uid": uid, "expires": expires, "cancelled": cancelled, "last": is_last, "channel": queue.keys.wakeups() });
        let state: String;
        (state, self.expires, self.cancelled) = queue.run(&scripts::MARK, &queue.call(), request).await?;
        Ok(match state.as_str() {
            "busy" => {
                tokio::time::sleep(WAIT_FOR_TURN).await;
                Box::pin(self.renew(is_last)).await?
            }
            "marked" => Marked::Afresh,
            "renewed" => Marked::Still,
            "cancelled" => Marked::Over(Cancelled::ByItsWorker),
            _ => Marked::Over(Cancelled::NoLiveJob),
        })
    }

    /// Keeps the mark while it looks, and gives it up if the job is nowhere.
    async fn search(&mut self) -> Result<ControlFlow<Cancelled, Box<JobSnapshot>>> {
        loop {
            let mut search = Search::new(self.queue, self.uid.into(), &Search::ORDER, Depth::Everywhere).await?;
            loop {
                let is_nowhere = match search.step().await? {
                    Step::Found(job) => return Ok(Continue(job)),
                    step => matches!(step, Step::Nowhere),
                };
                match self.renew(is_nowhere).await? {
                    Marked::Over(outcome) => return Ok(Break(outcome)),
                    Marked::Afresh => break,
                    Marked::Still => {}
                }
            }
        }
    }

    async fn await_owner(&mut self) -> Result<Option<Cancelled>> {
        let began = Instant::now();
        while began.elapsed() < WAIT_FOR_OWNER {
            if let Marked::Over(outcome) = self.renew(false).await? {
                return Ok(Some(outcome));
            }
            tokio::time::sleep(began.elapsed() / 8).await;
        }
        Ok(None)
    }
}
