//! The one call that settles finished jobs and reserves the next ones. See exchange.lua.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ending::Ending;
use super::push::fitting;
use super::{Consumer, Cutoff, LeaseLost, Queue, Reservation, Token, scripts};
use crate::job::{DeadLetter, End, Entry, Gate, GateLimits, NewJob, NoRoom, RateLimit, Settlement, StorageUsed};
use crate::store::script::Call;

/// The most that one exchange reserves.
const MAX_DELIVERY: usize = 1000;

/// What to reserve.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FetchRequest {
    /// Served first.
    pub pulls: Vec<Pull>,
    /// From the pulls and `ready` together.
    pub most: usize,
    pub most_ready: usize,
    /// More from `ready`, which the worker expects to hold.
    pub look_ahead: usize,
}

impl FetchRequest {
    pub fn ready(most: usize) -> Self {
        Self { most, most_ready: most, ..Self::default() }
    }

    pub fn is_nothing(&self) -> bool {
        self.look_ahead == 0 && (self.most == 0 || (self.most_ready == 0 && self.pulls.is_empty()))
    }
}

/// Takes held jobs from a gate.
#[derive(Clone, Debug, Serialize)]
pub struct Pull {
    pub gate: Gate,
    pub most: usize,
    pub limits: GateLimits,
    /// As in [`Limits`](crate::job::Limits).
    pub since: i64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct GateState {
    pub pulled: usize,
    pub waiting: u64,
    /// In Unix milliseconds; `None` once the gate has no lanes.
    pub next_turn: Option<i64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reply {
    #[serde(skip)]
    pub reservations: Vec<Reservation>,
    /// What this answers. After a failure, that is the request of the call that failed.
    #[serde(skip)]
    pub request: FetchRequest,
    /// Redis's clock, in Unix milliseconds.
    pub now: i64,
    /// How many entries are still ready.
    pub ready: u64,
    /// When the next delayed entry is due.
    pub next_due: Option<i64>,
    /// For the stream driver, the id that unread entries come after.
    pub cursor: Option<String>,
    pub gates: HashMap<Gate, GateState>,
    /// Changes whenever jobs start to wait at a gate.
    pub gates_opened: u64,
    /// By the jobs that this exchange held.
    pub gates_opened_here: u64,
    /// Whether Redis is past its `maxmemory`, and many jobs have been held since it was not.
    pub is_too_full_to_hold: bool,
    pub paused: bool,
    pub wants_events: bool,
    /// Entries that could not be read. The next exchange makes them dead letters.
    #[serde(skip)]
    pub malformed: Vec<DeadLetter>,
    /// The queue's own limit, and when it next allows a job.
    pub rate: Option<RateLimit>,
    pub ready_at: Option<i64>,
    /// When the next schedule is due.
    pub next_tick: Option<i64>,
    /// When entries that were set aside are next moved back.
    pub next_release: Option<i64>,
    /// By handler.
    pub stored: HashMap<String, StorageUsed>,
    /// By the place of the end in the request, from 1.
    refusals: HashMap<usize, NoRoom>,
    crashes: HashMap<u16, u32>,
    /// `None` while no job at all is marked.
    cancels: Option<HashMap<String, IgnoredAny>>,
    cancels_seen: u64,
    /// The uids of cancelled jobs that were taken from this consumer, by `SEQUENCE:SLOT`.
    withdrawn: HashMap<String, String>,
    /// Of each job that was pulled.
    lanes: Vec<String>,
}

impl Reply {
    /// How long after this reply `time` comes.
    pub fn until(&self, time: i64) -> Duration {
        Duration::from_millis(u64::try_from(time - self.now).unwrap_or(0))
    }
}

pub struct Exchange {
    settlements: Vec<(Token, Settlement)>,
    /// Each uid, followed by its report.
    progress: Vec<String>,
    request: FetchRequest,
}

#[derive(Serialize)]
struct Request<'a> {
    consumer: &'a str,
    sequence: u64,
    owned: usize,
    acks: Vec<(u64, Vec<u16>)>,
    ends: Vec<Ending<'a>>,
    progress: &'a [String],
    ended: usize,
    cancels_seen: u64,
    storage_of: BTreeSet<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    forward: Option<usize>,
    #[serde(flatten)]
    request: &'a FetchRequest,
}

impl Consumer {
    /// Sends as many settlements as fit in one call, and if that is all of them, reserves what `request` asks for.
    ///
    /// After an error, call it again: nothing is lost or done twice. [`LeaseLost`] is final.
    pub async fn exchange(&mut self, mut request: FetchRequest) -> Result<Reply> {
        let exchange = self.unanswered.get_or_insert_with(|| {
            self.sequence += 1;
            request.look_ahead = request.look_ahead.min(MAX_DELIVERY);
            request.most = request.most.min(MAX_DELIVERY - request.look_ahead);
            // Oldest first, which is the order that the script needs.
            self.unsent.sort_unstable_by_key(|(token, _)| *token);
            let due = self.ack_buffer.due(&self.unsent, request.most_ready > 0);
            let count = fitting(self.unsent[..due].iter().map(|(token, settlement)| load(*token, settlement)));
            if count < due {
                request = FetchRequest::default();
            }
            let progress = self.progress.drain().flat_map(|(uid, report)| [uid, json!(report).to_string()]).collect();
            Exchange { settlements: self.unsent.drain(..count).collect(), progress, request }
        });
        let (queue, consumer) = (&self.lease.queue, &self.lease.consumer);
        let mut call = queue.call();
        let owned = call.key(queue.keys.owned(consumer));
        let forward = self.forward_to.clone().map(|key| call.key(key));
        let cancels_seen = self.cancels_seen;
        let ended = exchange.settlements.iter().filter(|(_, settlement)| settlement.end.is_last());
        let ended = call.blob(serde_json::to_vec(&ended.map(|(_, settlement)| &settlement.uid).collect::<Vec<_>>())?);
        let (Exchange { progress, request, .. }, sequence) = (&*exchange, self.sequence);
        let mut body = Request {
            consumer,
            sequence,
            owned,
            acks: Vec::new(),
            ends: Vec::new(),
            progress,
            ended,
            cancels_seen,
            storage_of: self.watched_storage.iter().map(String::as_str).collect(),
            forward,
            request,
        };
        for (token, settlement) in &exchange.settlements {
            body.add(queue, &mut call, *token, settlement)?;
        }
        let answer: Option<(String, Vec<Vec<u8>>)> = queue.run(&scripts::EXCHANGE, &call, body).await?;
        let (reply, entries) = answer.ok_or(LeaseLost)?;
        let mut reply: Reply = serde_json::from_str(&reply)?;
        if queue.clock.is_none() {
            queue.redis.set_now(Timestamp::from_millisecond(reply.now)?);
        }
        reply.request = exchange.request.clone();
        let reserved = entries.len();
        self.read_entries(&mut reply, entries);
        if reply.cancels.is_some() && !reply.reservations.is_empty() {
            let uids: Vec<_> = reply.reservations.iter().map(|reservation| reservation.entry.uid.as_str()).collect();
            let marks = self.lease.queue.marked(&uids).await?;
            reply.reservations.iter_mut().zip(marks).for_each(|(reservation, marked)| reservation.cancelled = marked);
        }
        self.ack_buffer.note(self.sequence, reserved, reply.ready > 0);
        self.cancels_seen = reply.cancels_seen;
        self.cancels.extend(reply.cancels.iter().flatten().map(|(uid, _)| (uid.clone(), Cutoff(sequence - 1))));
        for (place, uid) in reply.withdrawn.drain() {
            let reserved_by = place.split(':').next().and_then(|sequence| sequence.parse().ok());
            self.cancels.extend(reserved_by.map(|sequence| (uid, Cutoff(sequence))));
        }
        for job in reply.reservations.extract_if(.., |job| job.entry.unclaimed_key.is_some() && !job.cancelled) {
            self.settle(job.token, Settlement::claiming_key(&job.entry, self.lease.queue.now()));
        }
        let sent = self.unanswered.take().into_iter().flat_map(|exchange| exchange.settlements);
        for (place, (token, settlement)) in (1..).zip(sent.filter(|(_, settlement)| !is_plain_ack(settlement))) {
            if settlement.needs_room() {
                self.answered.push((token, settlement, reply.refusals.get(&place).copied()));
            }
        }
        Ok(reply)
    }

    fn read_entries(&mut self, reply: &mut Reply, entries: Vec<Vec<u8>>) {
        let pulled = |pull: &Pull| reply.gates.get(&pull.gate).map_or(0, |gate| gate.pulled);
        let pulls = reply.request.pulls.iter().enumerate().flat_map(|(index, pull)| vec![index; pulled(pull)]);
        let mut pulls =
            pulls.zip(reply.lanes.iter().map(|lane| lane.split_once('\0').unwrap_or_default().1.to_owned()));
        reply.reservations.reserve(entries.len());
        for (slot, bytes) in (1..).zip(entries) {
            let (token, pulled_by) = (Token { sequence: self.sequence, slot, bytes: bytes.len() as u32 }, pulls.next());
            let spare_uid = || token.spare_uid(&self.lease.consumer);
            match Entry::parse(bytes, spare_uid) {
                Ok(entry) => {
                    let crashes = reply.crashes.get(&slot).copied().unwrap_or(0);
                    reply.reservations.push(Reservation { token, entry, crashes, pulled_by, cancelled: false });
                }
                Err(malformed) => {
                    let uid = malformed.uid.unwrap_or_else(spare_uid);
                    let settlement = Settlement::malformed(uid, &malformed.reason, self.lease.queue.now());
                    if let End::Discard(letter) = &settlement.end {
                        reply.malformed.push(DeadLetter::clone(letter));
                    }
                    self.settle(token, settlement);
                }
            }
        }
    }
}

fn is_plain_ack(settlement: &Settlement) -> bool {
    matches!(settlement, Settlement { end: End::Ack, effects: None, .. })
}

/// The work that a settlement gives Redis, counted in pushed jobs, and its bytes.
fn load(token: Token, settlement: &Settlement) -> (usize, usize) {
    let (mut work, mut bytes) = match &settlement.end {
        End::Ack | End::PutBack { .. } | End::Forward | End::Cancel => (1, 0),
        End::Hold(_) => (4, 0),
        End::Release { entry, .. } | End::SetAside { entry, .. } | End::ClaimKey { entry, .. } => (2, entry.len()),
        End::Discard(letter) => (4, letter.size()),
    };
    if let Some(effects) = &settlement.effects {
        work += 1 + effects.follow_ups.all().count();
        bytes += effects.follow_ups.all().map(NewJob::size).sum::<usize>();
        bytes += effects.result.as_ref().map_or(0, |(result, _)| result.size());
    }
    (work, bytes + token.bytes as usize)
}

impl<'a> Request<'a> {
    fn add(&mut self, queue: &Queue, call: &mut Call, token: Token, settlement: &'a Settlement) -> Result<()> {
        let Token { sequence, slot, .. } = token;
        if is_plain_ack(settlement) {
            match self.acks.last_mut() {
                Some((last, slots)) if *last == sequence => slots.extend((slots.last() != Some(&slot)).then_some(slot)),
                _ => self.acks.push((sequence, vec![slot])),
            }
            return Ok(());
        }
        anyhow::ensure!(settlement.end != End::Forward || self.forward.is_some(), "there is no queue to forward to");
        let mut ending = Ending::new(queue, call, settlement)?;
        (ending.sequence, ending.slot) = (sequence, slot);
        self.storage_of.extend(ending.needs.map(|needs| needs.handler.as_str()));
        self.ends.push(ending);
        Ok(())
    }
}
