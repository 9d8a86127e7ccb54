//! Random sequences of driver operations, against a model of the queue in plain collections.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use jobcell::job::{DeadLetter, Due, End, Entry, Failure, Gate, Kind, Policy, Settlement};
use jobcell::store::queue::{Consumer, Counts, Driver, LeaseLost, PeekCursor, Place, Pull, Reservation, Token, Wish};
use jobcell::{NewJob, Queue, Redis};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::*;

const LEASE: u64 = 10;
const RUNS: usize = 3;
const GATES: usize = 2;

#[derive(Clone, Debug)]
enum Step {
    Push {
        jobs: usize,
        delay: u64,
        twins: bool,
    },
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
    Unbury {
        letter: usize,
        retry: bool,
    },
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Ack,
    Release(u64),
    Discard,
    Hold(usize),
    PutBack,
}

fn step() -> impl Strategy<Value = Step> {
    let delay = || prop_oneof![Just(0), 1..8_u64];
    let ending = prop_oneof![
        Just(Ending::Ack),
        delay().prop_map(Ending::Release),
        Just(Ending::Discard),
        (0..GATES).prop_map(Ending::Hold),
        Just(Ending::PutBack),
    ];
    let exchange = (0..RUNS, vec((0..16_usize, ending), 0..12), prop::option::of((0..GATES, 1..6_usize)), 0..12_usize);
    prop_oneof![
        5 => (1..12_usize, delay(), any::<bool>()).prop_map(|(jobs, delay, twins)| Step::Push { jobs, delay, twins }),
        12 => exchange.prop_map(|(run, ends, pull, most)| Step::Exchange { run, ends, pull, most }),
        3 => (1..8_u64).prop_map(Step::Wait),
        1 => (0..RUNS).prop_map(Step::Renew),
        2 => (0..RUNS).prop_map(Step::Recover),
        1 => (0..RUNS).prop_map(Step::Surrender),
        2 => (0..16_usize, any::<bool>()).prop_map(|(letter, retry)| Step::Unbury { letter, retry }),
    ]
}

/// A uid, and the attempts spent.
type Job = (String, u32);
/// With the gate that it was pulled from.
type Reserved = (Job, Option<usize>);

fn job(entry: &Entry) -> Job {
    (entry.uid.clone(), entry.attempts)
}

fn gate(index: usize) -> Gate {
    Gate::Class(index.to_string())
}

#[derive(Default)]
struct Model {
    now: u64,
    ready: VecDeque<Job>,
    delayed: Vec<(u64, Job)>,
    lanes: [VecDeque<Job>; GATES],
    owned: [BTreeMap<Token, Reserved>; RUNS],
    expiries: [u64; RUNS],
    dead: Vec<String>,
    done: u64,
    failed: u64,
}

impl Model {
    fn file(&mut self, job: Job, delay: u64) {
        if delay == 0 { self.ready.push_back(job) } else { self.delayed.push((self.now + delay, job)) }
    }

    fn put_back(&mut self, oldest_first: Vec<Reserved>) {
        for (job, origin) in oldest_first.into_iter().rev() {
            origin.map_or(&mut self.ready, |gate| &mut self.lanes[gate]).push_front(job);
        }
    }

    fn settle(&mut self, run: usize, ends: BTreeMap<Token, Ending>) {
        let mut returning = Vec::new();
        for (token, ending) in ends {
            let Some((job, origin)) = self.owned[run].remove(&token) else { continue };
            match ending {
                Ending::Ack => self.done += 1,
                Ending::Release(delay) => self.file((job.0, job.1 + 1), delay),
                Ending::Discard => {
                    self.failed += 1;
                    self.dead.push(job.0);
                }
                Ending::Hold(gate) => self.lanes[gate].push_back(job),
                Ending::PutBack => returning.push((job, origin)),
            }
        }
        self.put_back(returning);
    }

    fn reserve(&mut self, pull: Option<(usize, usize)>, most: usize) -> Vec<Reserved> {
        self.delayed.sort();
        self.ready.extend(self.delayed.extract_if(.., |(due, _)| *due <= self.now).map(|(_, job)| job));
        let mut taken = Vec::new();
        if let Some((gate, asked)) = pull {
            let count = asked.min(most).min(self.lanes[gate].len());
            taken.extend(self.lanes[gate].drain(..count).map(|job| (job, Some(gate))));
        }
        taken.extend(self.ready.drain(..self.ready.len().min(most - taken.len())).map(|job| (job, None)));
        taken
    }

    fn jobs_in(&self, place: Place) -> Vec<Job> {
        match place {
            Place::Ready => self.ready.iter().cloned().collect(),
            Place::Processing => self.owned.iter().flat_map(BTreeMap::values).map(|(job, _)| job.clone()).collect(),
            Place::Delayed => self.delayed.iter().map(|(_, job)| job.clone()).collect(),
            Place::Held => self.lanes.iter().flatten().cloned().collect(),
        }
    }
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
            Step::Push { jobs, delay, twins } => {
                let uids = self.uids.by_ref().flat_map(|uid| vec![format!("{uid:05}"); if twins { 3 } else { 1 }]);
                let new_job = |uid: String| {
                    model.file((uid.clone(), 0), delay);
                    NewJob::new("A", &()).unwrap().uid(&uid).unwrap().due(Due::After(Duration::from_secs(delay)))
                };
                queue.push_all(&uids.take(jobs).map(new_job).collect::<Vec<_>>()).await.unwrap();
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
                    assert_eq!(expired.iter().any(|run| run == consumer.lease().run()), expiry < model.now);
                }
            }
            Step::Recover(run) => {
                let returned = queue.recover(self.runs[run].0.lease().run()).await.unwrap();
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
            Step::Unbury { letter, retry } => {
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

    /// Each of `ends` counts back from the run's newest reservation.
    async fn exchange(&mut self, run: usize, ends: &[(usize, Ending)], pull: Option<(usize, usize)>, most: usize) {
        let ((consumer, history), now, mut sent) = (&mut self.runs[run], self.queue.now(), BTreeMap::new());
        for (back, ending) in BTreeMap::from_iter(ends.iter().copied()) {
            let Some(Reservation { token, entry, .. }) = history.iter().nth_back(back) else { break };
            let letter = || DeadLetter::of(entry, 1, Failure::new(Kind::Discarded, "no"), now);
            let settlement = match ending {
                Ending::Ack => Settlement::bare(entry, End::Ack),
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
            Vec::from_iter(pull.map(|(index, most)| Pull { gate: gate(index), most, limits: Default::default() }));
        let reserved = consumer.exchange(Wish { pulls, ..Wish::ready(most) }).await.unwrap().reservations;
        let seen = |taken: &Reservation| (job(&taken.entry), taken.pulled_by.and(pull).map(|(gate, _)| gate));
        assert_eq!(reserved.iter().map(seen).collect::<Vec<_>>(), self.model.reserve(pull, most));
        self.model.owned[run].extend(reserved.iter().map(|taken| (taken.token, seen(taken))));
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
        assert!(gone.exchange(Wish::ready(1)).await.unwrap_err().is::<LeaseLost>());
        assert!(gone.lease().renew().await.unwrap_err().is::<LeaseLost>());
    }

    async fn compare_counts(&self) {
        let (Model { done, failed, .. }, driver) = (&self.model, self.driver);
        let [ready, processing, delayed, held] = PLACES.map(|place| self.model.jobs_in(place).len() as u64);
        let (dead, done, failed) = (self.model.dead.len() as u64, *done, *failed);
        let expected = Counts { ready, processing, delayed, held, dead, done, failed, driver, ..Counts::default() };
        assert_eq!(self.queue.counts().await.unwrap(), expected);
    }

    async fn compare_places(&self) {
        for place in PLACES {
            let (mut cursor, mut found, mut expected) = (PeekCursor::default(), Vec::new(), self.model.jobs_in(place));
            while let page @ [_, ..] = &*self.queue.peek(place, &mut cursor, 7).await.unwrap() {
                found.extend(page.iter().map(|sighting| job(sighting.entry.as_ref().unwrap())));
            }
            if place != Place::Ready {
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
        }
        while !self.model.dead.is_empty() {
            self.take(Step::Unbury { letter: 0, retry: false }).await;
        }
        for (consumer, _) in &self.runs {
            assert_eq!(consumer.lease().surrender().await.unwrap(), 0);
        }
    }
}

const PLACES: [Place; 4] = [Place::Ready, Place::Processing, Place::Delayed, Place::Held];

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
        // Crash counts expire, and an empty stream keeps its group.
        left.retain(|key| key != "q:crashes" && key != "q:stream");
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
