//! Random sequences of driver operations, against a model of the queue in plain collections.

mod plain;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use jobcell::internals::{
    Cancelled, Consumer, Counts, Driver, FetchRequest, JobState, LeaseLost, PeekCursor, Pull, Reservation, Token,
};
use jobcell::internals::{
    DeadLetter, Due, End, Entry, Failure, FollowUps, Gate, GateLimits, JobResult, Kind, Limit, NewBatch, Policy,
    Settlement,
};
use jobcell::internals::{NewJob, Queue, Redis};
use proptest::collection::vec;
use proptest::prelude::*;

use self::plain::*;
use crate::support::*;

const LEASE: u64 = 10;
const RUNS: usize = 3;
const GATES: usize = 2;
const THEN_DELAY: u64 = 1;

#[derive(Clone, Debug)]
enum Step {
    Push {
        jobs: usize,
        delay: u64,
        shape: Shape,
    },
    /// Counts back from the last uid.
    Cancel(u32),
    /// Ends reservations and takes more, in one exchange. A reservation may have ended before.
    Exchange {
        run: usize,
        ends: Vec<(usize, Ending)>,
        pull: Option<(usize, usize)>,
        most: usize,
    },
    Wait(u64),
    Renew(usize),
    Recover(usize),
    Surrender(usize),
    RemoveDead {
        letter: usize,
        retry: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Plain,
    Twins,
    /// Among this many keys.
    Unique(u32),
    Batch,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Ack,
    Cancel,
    Release(u64),
    Discard,
    Hold(usize),
    PutBack,
}

fn step() -> impl Strategy<Value = Step> {
    let delay = || prop_oneof![Just(0), 1..8_u64];
    let ending = prop_oneof![
        Just(Ending::Ack),
        Just(Ending::Cancel),
        delay().prop_map(Ending::Release),
        Just(Ending::Discard),
        (0..GATES).prop_map(Ending::Hold),
        Just(Ending::PutBack),
    ];
    let shape =
        prop_oneof![Just(Shape::Plain), Just(Shape::Twins), (1..6_u32).prop_map(Shape::Unique), Just(Shape::Batch)];
    let exchange = (0..RUNS, vec((0..16_usize, ending), 0..12), prop::option::of((0..GATES, 1..6_usize)), 0..12_usize);
    prop_oneof![
        5 => (1..12_usize, delay(), shape).prop_map(|(jobs, delay, shape)| Step::Push { jobs, delay, shape }),
        2 => (0..20_u32).prop_map(Step::Cancel),
        12 => exchange.prop_map(|(run, ends, pull, most)| Step::Exchange { run, ends, pull, most }),
        3 => (1..8_u64).prop_map(Step::Wait),
        1 => (0..RUNS).prop_map(Step::Renew),
        2 => (0..RUNS).prop_map(Step::Recover),
        1 => (0..RUNS).prop_map(Step::Surrender),
        2 => (0..16_usize, any::<bool>()).prop_map(|(letter, retry)| Step::RemoveDead { letter, retry }),
    ]
}

/// The real queue and the model, side by side.
struct Pair {
    model: Model,
    queue: Queue,
    driver: Driver,
    clock: Arc<AtomicU64>,
    /// Each with all that it has ever reserved.
    runs: Vec<(Consumer, Vec<Reservation>)>,
    uids: std::ops::RangeFrom<u32>,
}

impl Pair {
    async fn new(redis: &Redis, driver: Driver) -> Self {
        let model = Model { now: 1000, expiries: [1000 + LEASE; RUNS], ..Model::default() };
        let clock = Arc::new(AtomicU64::new(model.now));
        let seconds = clock.clone();
        let queue = Queue::open(redis, "q").await.unwrap();
        let queue = queue.with_clock(move || Timestamp::from_second(seconds.load(Relaxed) as i64).unwrap());
        let (queue, mut runs) = (queue.with_driver(driver).await.unwrap(), Vec::new());
        for _ in 0..RUNS {
            runs.push((queue.consumer(Duration::from_secs(LEASE)).await.unwrap(), Vec::new()));
        }
        Self { model, queue, driver, clock, runs, uids: 0.. }
    }

    async fn take(&mut self, step: Step) {
        let Self { model, queue, .. } = self;
        match step {
            Step::Push { jobs, delay, shape } => self.push(jobs, delay, shape).await,
            Step::Cancel(back) => {
                let uid = format!("{:05}", self.uids.start.saturating_sub(back));
                // Of twins it takes any, and a consumer whose lease has not run out is waited for.
                let owner = model.owned.iter().position(|jobs| jobs.values().any(|(job, _)| job.0 == uid));
                if model.live(&uid) < 2 && owner.is_none_or(|run| model.expiries[run] < model.now) {
                    let cancelled = queue.cancel(uid.as_str().into(), &|_| Policy::default()).await.unwrap();
                    assert_eq!(matches!(cancelled, Cancelled::Withdrawn(_)), model.cancel(&uid), "{uid}");
                }
            }
            Step::Exchange { run, ends, pull, most } => self.exchange(run, &ends, pull, most).await,
            Step::Wait(seconds) => {
                model.now += seconds;
                self.clock.store(model.now, Relaxed);
            }
            Step::Renew(run) => {
                model.expiries[run] = model.now + LEASE;
                let expired = self.runs[run].0.lease().renew().await.unwrap();
                for ((consumer, _), expiry) in self.runs.iter().zip(model.expiries) {
                    assert_eq!(expired.iter().any(|run| run == consumer.lease().consumer()), expiry < model.now);
                }
            }
            Step::Recover(run) => {
                let returned = queue.recover(self.runs[run].0.lease().consumer()).await.unwrap();
                if model.expiries[run] < model.now {
                    self.replace(run, returned).await
                } else {
                    assert_eq!(returned, 0)
                }
            }
            Step::Surrender(run) => {
                let returned = self.runs[run].0.lease().surrender().await.unwrap();
                self.replace(run, returned).await;
            }
            Step::RemoveDead { letter, retry } => {
                let letters = queue.dead_page(None, false, 16).await.unwrap();
                let Some(chosen) = letters.chunks(1).cycle().nth(letter) else { return };
                for found in [1, 0] {
                    let moved = if retry { queue.retry_dead(chosen).await } else { queue.forget_dead(chosen).await };
                    assert_eq!(moved.unwrap(), found);
                }
                let uid = model.dead.remove(model.dead.iter().position(|uid| *uid == chosen[0].letter.uid).unwrap());
                model.ready.extend(retry.then_some((uid, 0)));
            }
        }
    }

    async fn push(&mut self, count: usize, delay: u64, shape: Shape) {
        let Self { model, queue, uids, .. } = self;
        let new_job = |uid: &str, delay| {
            NewJob::new("A", &()).unwrap().uid(uid).unwrap().due(Due::After(Duration::from_secs(delay)))
        };
        let numbers = uids.by_ref().flat_map(|number| vec![number; if shape == Shape::Twins { 3 } else { 1 }]);
        let (mut jobs, mut added) = (Vec::new(), Vec::new());
        for (number, uid) in numbers.take(count).map(|number| (number, format!("{number:05}"))) {
            if let Shape::Unique(keys) = shape {
                jobs.push(new_job(&uid, delay).unique(&(number % keys).to_string()).unwrap());
                added.extend(model.push_unique(number % keys, &uid, delay).then_some(uid));
            } else {
                jobs.push(new_job(&uid, delay));
                model.file((uid.clone(), 0), delay);
                added.push(uid);
            }
        }
        let batch = (shape == Shape::Batch).then(|| {
            let then = format!("{:05}", uids.next().unwrap());
            let batch = NewBatch::new(&mut jobs, Some(new_job(&then, THEN_DELAY)));
            model.batches.push(Batch {
                id: batch.id.clone(),
                unfinished: added.iter().cloned().collect(),
                failed: 0,
                then,
            });
            batch
        });
        let pushed = queue.push_with_progress(&jobs, batch.as_ref(), |_| {}).await.unwrap();
        assert_eq!(Vec::from_iter(pushed.into_iter().filter(|job| !job.duplicate).map(|job| job.uid)), added);
    }

    /// Each of `ends` counts back from the run's newest reservation.
    async fn exchange(&mut self, run: usize, ends: &[(usize, Ending)], pull: Option<(usize, usize)>, most: usize) {
        let ((consumer, history), now, mut sent) = (&mut self.runs[run], self.queue.now(), BTreeMap::new());
        for (back, ending) in BTreeMap::from_iter(ends.iter().copied()) {
            let Some(Reservation { token, entry, .. }) = history.iter().nth_back(back) else { break };
            let letter = || DeadLetter::of(entry, 1, Failure::new(Kind::Discarded, "no"), now);
            let settlement = match ending {
                Ending::Ack => {
                    Settlement::done(entry, &Policy::default(), JobResult::Done { result: None }, FollowUps::default())
                }
                Ending::Cancel => Settlement::cancelled(entry, &Policy::default()),
                Ending::Release(delay) => Settlement::released(entry, Duration::from_secs(delay), now),
                Ending::Discard => Settlement::discarded(entry, &Policy::default(), letter()),
                Ending::Hold(index) => Settlement::bare(entry, End::Hold(gate(index).into())),
                Ending::PutBack => Settlement::bare(entry, End::PutBack { started: false }),
            };
            consumer.settle(*token, settlement);
            sent.insert(*token, ending);
        }
        self.model.settle(run, sent);
        let pulls =
            Vec::from_iter(pull.map(|(index, most)| Pull { gate: gate(index), most, limits: limits(index), since: 0 }));
        let reserved =
            consumer.exchange(FetchRequest { pulls, ..FetchRequest::ready(most) }).await.unwrap().reservations;
        let seen = |taken: &Reservation| (job(&taken.entry), taken.pulled_by.as_ref().and(pull).map(|(gate, _)| gate));
        assert_eq!(reserved.iter().map(seen).collect::<Vec<_>>(), self.model.reserve(pull, most));
        self.model.owned[run].extend(reserved.iter().map(|taken| (taken.token, seen(taken))));
        assert!(reserved.iter().all(|taken| !taken.cancelled));
        history.extend(reserved);
    }

    /// Follows the end of a lease: its jobs are back, its last words change nothing, and another starts.
    async fn replace(&mut self, run: usize, returned: usize) {
        let owned = std::mem::take(&mut self.model.owned[run]);
        assert_eq!(returned, owned.len());
        self.model.put_back(owned.into_values().collect());
        self.model.expiries[run] = self.model.now + LEASE;
        let next = self.queue.consumer(Duration::from_secs(LEASE)).await.unwrap();
        let (mut gone, history) = std::mem::replace(&mut self.runs[run], (next, Vec::new()));
        history.iter().for_each(|late| gone.settle(late.token, Settlement::bare(&late.entry, End::Ack)));
        assert!(gone.exchange(FetchRequest::ready(1)).await.unwrap_err().is::<LeaseLost>());
        assert!(gone.lease().renew().await.unwrap_err().is::<LeaseLost>());
    }

    async fn compare_counts(&self) {
        let (Model { done, failed, .. }, driver) = (&self.model, self.driver);
        let [ready, processing, delayed, held] = PLACES.map(|place| self.model.jobs_in(place).len() as u64);
        let (dead, done, failed) = (self.model.dead.len() as u64, *done, *failed);
        let expected = Counts {
            ready,
            processing,
            delayed,
            held,
            dead,
            done,
            failed,
            cancelled: self.model.cancelled,
            expired_leases: self.model.expiries.iter().filter(|expiry| **expiry < self.model.now).count() as u64,
            driver,
            ..Counts::default()
        };
        assert_eq!(self.queue.counts().await.unwrap(), expected);
    }

    async fn compare_places(&self) {
        for batch in &self.model.batches {
            let found = self.queue.batch(&batch.id).await.unwrap().unwrap();
            let expected = (batch.unfinished.len() as u64, batch.failed, batch.unfinished.is_empty());
            assert_eq!((found.total - found.done - found.failed, found.failed, found.finished_at.is_some()), expected);
        }
        for place in PLACES {
            let (mut cursor, mut found, mut expected) = (PeekCursor::default(), Vec::new(), self.model.jobs_in(place));
            while let page @ [_, ..] = &*self.queue.peek(place, &mut cursor, 7).await.unwrap() {
                found.extend(page.iter().map(|seen| job(seen.entry.as_ref().unwrap())));
            }
            if place != JobState::Ready {
                found.sort();
                expected.sort();
            }
            assert_eq!(found, expected, "{place}");
        }
    }

    /// Acks every job, forgets every letter, and ends every lease.
    async fn empty(&mut self) {
        self.take(Step::Wait(100)).await;
        for run in 0..RUNS {
            self.take(Step::Recover(run)).await;
        }
        let acks = Vec::from_iter((0..100).map(|back| (back, Ending::Ack)));
        while PLACES.iter().any(|place| !self.model.jobs_in(*place).is_empty()) {
            let waiting = self.model.lanes.iter().position(|lane| !lane.is_empty());
            self.exchange(0, &acks, waiting.map(|gate| (gate, 100)), 100).await;
            self.take(Step::Wait(THEN_DELAY)).await;
        }
        self.exchange(0, &[], None, 0).await;
        while !self.model.dead.is_empty() {
            self.take(Step::RemoveDead { letter: 0, retry: false }).await;
        }
        for (consumer, _) in &self.runs {
            assert_eq!(consumer.lease().surrender().await.unwrap(), 0);
        }
    }
}

const PLACES: [JobState; 4] = [JobState::Ready, JobState::Processing, JobState::Delayed, JobState::Held];

fn follows_the_model(driver: Driver) {
    let (server, runtime) = (Server::start(""), tokio::runtime::Builder::new_current_thread().enable_all().build());
    let runtime = runtime.unwrap();
    let redis = runtime.block_on(Redis::connect(&server.url())).unwrap();
    for_all(48, vec(step(), 1..120), |steps| {
        server.call::<()>("FLUSHALL");
        runtime.block_on(async {
            let mut pair = Pair::new(&redis, driver).await;
            for step in steps {
                pair.take(step).await;
                pair.compare_counts().await;
            }
            pair.compare_places().await;
            pair.empty().await;
            pair.compare_counts().await;
        });
        let mut left: Vec<String> = server.call("KEYS *");
        // Receipts and crash counts expire, finished batches are kept for a day, and an empty stream keeps its group.
        left.retain(|key| !key.starts_with("q:receipts:"));
        left.retain(|key| !["q:crashes", "q:batches", "q:batch_order", "q:stream"].contains(&key.as_str()));
        assert_eq!((left, server.call("XLEN q:stream")), (vec!["q:meta".to_owned()], 0));
    });
}

#[test]
fn the_list_driver_follows_the_model() {
    follows_the_model(Driver::List);
}

#[test]
fn the_stream_driver_follows_the_model() {
    follows_the_model(Driver::Stream);
}
