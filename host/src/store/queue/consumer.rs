//! The worker's side of a queue: reserve, then ack, release or discard.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::{Result, ensure};
use redis::cluster_routing::Slot;

use super::ack_buffer::AckBuffer;
use super::keys::Key;
use super::{Driver, Exchange, FetchRequest, Lease, Queue};
use crate::job::{DeadLetter, End, Entry, Failure, FollowUps, JobResult, NoRoom, Policy, Progress, Settlement};

/// Proves ownership of one reserved entry, together with the consumer that reserved it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token {
    pub(super) sequence: u64,
    pub(super) slot: u16,
    /// Of the entry, which Redis reads to settle it.
    pub(super) bytes: u32,
}

impl Token {
    /// The uid of an entry that came without one. `deliveries.spare_uid` in Lua makes the same.
    pub(super) fn spare_uid(self, consumer: &str) -> String {
        format!("{consumer}{:012x}{:04x}", self.sequence, self.slot)
    }
}

/// The last exchange that can have reserved the job that a cancel is for. A later job with its uid is another job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cutoff(pub(super) u64);

impl Cutoff {
    pub fn covers(self, token: Token) -> bool {
        token.sequence <= self.0
    }
}

#[derive(Debug)]
pub struct Reservation {
    pub token: Token,
    pub entry: Entry,
    /// How many workers have died while they had this entry.
    pub crashes: u32,
    pub cancelled: bool,
    /// The index of the [`Pull`](super::Pull) that took it from a lane, and that lane's key.
    pub pulled_by: Option<(usize, String)>,
}

/// One worker's hold on one queue. Its [`Lease`] must be renewed while it holds reservations.
pub struct Consumer {
    pub(super) lease: Lease,
    pub(super) sequence: u64,
    pub(super) cancels_seen: u64,
    /// By uid, from whichever exchange heard of them.
    pub(super) cancels: Vec<(String, Cutoff)>,
    /// Sent but not answered. It is sent again before any other, since it may have reserved jobs.
    pub(super) unanswered: Option<Exchange>,
    pub(super) unsent: Vec<(Token, Settlement)>,
    pub(super) ack_buffer: AckBuffer,
    pub(super) progress: HashMap<String, Progress>,
    pub(super) forward_to: Option<String>,
    /// Those that needed room, with why each was refused if it was.
    pub(super) answered: Vec<(Token, Settlement, Option<NoRoom>)>,
    pub(super) watched_storage: BTreeSet<String>,
}

impl Queue {
    pub async fn consumer(&self, lease: Duration) -> Result<Consumer> {
        if self.driver == Driver::Stream {
            self.clone().with_driver(self.driver).await?;
        }
        let (unanswered, unsent, ack_buffer, progress, forward_to, answered, watched_storage) = Default::default();
        Ok(Consumer {
            lease: Lease::start(self, lease).await?,
            sequence: 0,
            cancels_seen: 0,
            cancels: Vec::new(),
            unanswered,
            unsent,
            ack_buffer,
            progress,
            forward_to,
            answered,
            watched_storage,
        })
    }

    /// Fails unless one script can move entries from this queue to the one under `target`.
    pub fn check_forwarding(&self, target: &str) -> Result<()> {
        ensure!(target != self.prefix(), "jobs cannot be forwarded to their own queue, {target}; name another prefix");
        ensure!(
            !self.redis.is_cluster() || Slot::for_key(target) == Slot::for_key(self.prefix()),
            "on a Redis Cluster, jobs can be forwarded only to a prefix with the same hash tag, such as '{}:php'",
            self.prefix()
        );
        Ok(())
    }

    /// Waits up to `limit` for an entry to be ready, and claims nothing. It blocks its connection.
    /// `cursor` is that of the last [`Reply`](super::Reply).
    pub async fn wait_until_ready(&self, cursor: Option<&str>, limit: Duration) -> Result<bool> {
        let (ready, stream, mut command) = (self.keys.get(Key::Ready), self.keys.get(Key::Stream), redis::Cmd::new());
        match cursor {
            Some(cursor) => command
                .arg(&["XREAD", "COUNT", "1", "BLOCK"])
                .arg(limit.as_millis() as u64)
                .arg(&["STREAMS", stream, cursor]),
            None => command.arg(&["BLMOVE", ready, ready, "RIGHT", "RIGHT"]).arg(limit.as_secs_f64()),
        };
        Ok(self.redis.query::<redis::Value>(&command).await? != redis::Value::Nil)
    }
}

impl Consumer {
    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    /// Names the queue that [`End::Forward`] moves entries to.
    pub fn forward_to(&mut self, other: &Queue) -> Result<()> {
        self.lease.queue.check_forwarding(other.prefix())?;
        self.forward_to = Some(other.keys.get(Key::Ready).to_owned());
        Ok(())
    }

    /// Notes the end of a reservation, for the next [`Consumer::exchange`] to send.
    pub fn settle(&mut self, token: Token, settlement: Settlement) {
        self.unsent.push((token, settlement));
    }

    /// Notes how far jobs have got, for the next exchange to send.
    pub fn report(&mut self, progress: impl IntoIterator<Item = (String, Progress)>) {
        self.progress.extend(progress);
    }

    /// The settlements that needed room, once Redis has answered. One that was refused is still reserved.
    pub fn take_answered(&mut self) -> Vec<(Token, Settlement, Option<NoRoom>)> {
        std::mem::take(&mut self.answered)
    }

    pub fn take_cancels(&mut self) -> Vec<(String, Cutoff)> {
        std::mem::take(&mut self.cancels)
    }

    /// Replies say what these handlers keep in Redis, as well as those whose settlements they answer.
    pub fn watch_storage(&mut self, handlers: BTreeSet<String>) {
        self.watched_storage = handlers;
    }

    /// Whether Redis has yet to confirm any settlement.
    pub fn is_behind(&self) -> bool {
        self.unanswered.is_some() || !self.unsent.is_empty()
    }

    /// Promotes due entries and reserves up to `most`, oldest first. Unreadable ones become dead letters,
    /// and cancelled ones are dropped.
    pub async fn reserve(&mut self, most: usize) -> Result<Vec<Reservation>> {
        let mut reply = self.exchange(FetchRequest::ready(most)).await?;
        self.cancels.clear();
        for dropped in reply.reservations.extract_if(.., |reservation| reservation.cancelled) {
            self.settle(dropped.token, Settlement::cancelled(&dropped.entry, &Policy::default()));
        }
        // If this fails, the next call sends them. The reservations must reach the caller either way.
        let _ = self.flush().await;
        Ok(reply.reservations)
    }

    pub async fn ack(&mut self, reservation: &Reservation) -> Result<()> {
        let (result, follow_ups) = (JobResult::Done { result: None }, FollowUps::default());
        self.end(reservation, Settlement::done(&reservation.entry, &Policy::default(), result, follow_ups)).await
    }

    /// Files the job again with one more attempt spent.
    pub async fn release(&mut self, reservation: &Reservation, delay: Duration) -> Result<()> {
        self.end(reservation, Settlement::released(&reservation.entry, delay, self.lease.queue.now())).await
    }

    /// Gives the job up, and keeps it as a dead letter.
    pub async fn discard(&mut self, reservation: &Reservation, failure: Failure) -> Result<()> {
        let entry = &reservation.entry;
        let letter = DeadLetter::of(entry, entry.attempts.saturating_add(1), failure, self.lease.queue.now());
        self.end(reservation, Settlement::discarded(entry, &Policy::default(), letter)).await
    }

    async fn end(&mut self, reservation: &Reservation, settlement: Settlement) -> Result<()> {
        self.settle(reservation.token, settlement);
        self.flush().await
    }

    /// Sends every settlement. Jobs that an unanswered exchange turns out to have reserved are put back.
    pub async fn flush(&mut self) -> Result<()> {
        while self.is_behind() {
            for unwanted in self.exchange(FetchRequest::default()).await?.reservations {
                self.settle(unwanted.token, Settlement::bare(&unwanted.entry, End::PutBack { started: false }));
            }
        }
        Ok(())
    }
}
