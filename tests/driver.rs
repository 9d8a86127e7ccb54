//! The conformance suite: both drivers through the library, on the topology that `TEST_REDIS_TOPOLOGY` names.

/// Makes a test for each driver of each function that takes a [`Rig`].
macro_rules! on_both_drivers {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::{Driver, Rig};

            #[tokio::test]
            async fn list() {
                super::$case(Rig::new(Driver::List).await).await;
            }

            #[tokio::test]
            async fn stream() {
                super::$case(Rig::new(Driver::Stream).await).await;
            }
        }
    )*};
}

mod enqueuing;
mod lanes;
mod moves;
mod sizes;
mod streams;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use jobcell::internals::{Consumer, Driver, JobSnapshot, JobState, PeekCursor, Reservation};
use jobcell::internals::{Due, End, Failure, Gate, Kind, Lane, Settlement};
use jobcell::internals::{NewJob, Queue, Redis};

use crate::support::*;

const LEASE: Duration = Duration::from_secs(10);

/// The queue `{q}`, whose clock moves only when told to, and whose uids count up.
struct Rig {
    queue: Queue,
    seconds: Arc<AtomicI64>,
    _redis: Deployment,
}

impl Rig {
    async fn new(driver: Driver) -> Self {
        let redis = Deployment::start(Topology::chosen(), "");
        let (seconds, uids) = (Arc::new(AtomicI64::new(1_000_000)), AtomicU32::new(0));
        let clock = seconds.clone();
        let queue = Queue::open(&Redis::connect(&redis.url()).await.unwrap(), "{q}").await.unwrap();
        let queue = queue
            .with_clock(move || jiff::Timestamp::from_second(clock.load(Relaxed)).unwrap())
            .with_uids(move || uids.fetch_add(1, Relaxed).to_string());
        Self { queue: queue.with_driver(driver).await.unwrap(), seconds, _redis: redis }
    }

    async fn push(&self, count: usize, due: Due) {
        self.queue.push_all(&vec![job().due(due); count]).await.unwrap();
    }

    async fn consumer(&self) -> Consumer {
        self.queue.consumer(LEASE).await.unwrap()
    }

    fn wait(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, Relaxed);
    }

    /// Ready, processing, delayed, dead and done.
    async fn counts(&self) -> [u64; 5] {
        let counts = self.queue.counts().await.unwrap();
        [counts.ready, counts.processing, counts.delayed, counts.dead, counts.done]
    }

    async fn call<T: redis::FromRedisValue>(&self, line: &str) -> T {
        self.queue.redis().query(redis::Cmd::new().arg(words(line))).await.unwrap()
    }

    /// Everything in a place, read in pages of three.
    async fn peek(&self, place: JobState) -> Vec<JobSnapshot> {
        let (mut all, mut cursor) = (Vec::new(), PeekCursor::default());
        loop {
            let page = self.queue.peek(place, &mut cursor, 3).await.unwrap();
            if page.is_empty() {
                return all;
            }
            all.extend(page);
        }
    }
}

fn job() -> NewJob {
    NewJob::new("A", &()).unwrap()
}

fn uids(reservations: &[Reservation]) -> Vec<u32> {
    reservations.iter().map(|reservation| reservation.entry.uid.parse().unwrap()).collect()
}

fn refusal() -> Failure {
    Failure::new(Kind::Discarded, "no")
}

fn lane(key: &str) -> Lane {
    Lane { gate: Gate::Class("A".into()), key: key.into() }
}

/// Ends reservations in one exchange.
async fn end_all(consumer: &mut Consumer, jobs: &[Reservation], end: impl Fn() -> End) {
    jobs.iter().for_each(|job| consumer.settle(job.token, Settlement::bare(&job.entry, end())));
    consumer.flush().await.unwrap();
}
