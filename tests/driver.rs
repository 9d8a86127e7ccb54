//! The driver's five operations, through the library.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use jobcell::job::{Due, Failure, Kind};
use jobcell::store::queue::{Consumer, LeaseLost, Reservation};
use jobcell::{NewJob, Queue, Redis};

use crate::support::*;

const LEASE: Duration = Duration::from_secs(10);

/// A queue whose clock moves only when told to, and whose uids count up.
struct Rig {
    queue: Queue,
    seconds: Arc<AtomicI64>,
    _server: Server,
}

impl Rig {
    async fn new() -> Self {
        let (server, seconds, uids) = (Server::start(""), Arc::new(AtomicI64::new(1_000_000)), AtomicU32::new(0));
        let clock = seconds.clone();
        let queue = Queue::open(&Redis::connect(&server.url()).await.unwrap(), "{q}").await.unwrap();
        let queue = queue
            .with_clock(move || jiff::Timestamp::from_second(clock.load(Relaxed)).unwrap())
            .with_uids(move || uids.fetch_add(1, Relaxed).to_string());
        Self { queue, seconds, _server: server }
    }

    async fn push(&self, count: usize, due: Due) {
        self.queue.push_all(&vec![NewJob::new("A", &()).unwrap().due(due); count]).await.unwrap();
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
}

fn uids(reservations: &[Reservation]) -> Vec<u32> {
    reservations.iter().map(|reservation| reservation.entry.uid.parse().unwrap()).collect()
}

#[tokio::test]
async fn jobs_come_out_in_order_and_end_in_three_ways() {
    let rig = Rig::new().await;
    rig.push(4, Due::Now).await;
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(3).await.unwrap();
    assert_eq!((uids(&jobs), rig.counts().await), (vec![0, 1, 2], [1, 3, 0, 0, 0]));

    consumer.ack(&jobs[0]).await.unwrap();
    consumer.release(&jobs[1], Duration::ZERO).await.unwrap();
    consumer.discard(&jobs[2], Failure::new(Kind::Discarded, "no")).await.unwrap();
    assert_eq!(rig.counts().await, [2, 0, 0, 1, 1]);
    let jobs = consumer.reserve(9).await.unwrap();
    assert_eq!((uids(&jobs), jobs[1].entry.attempts), (vec![3, 1], 1));
}

#[tokio::test]
async fn a_delayed_job_is_not_reserved_early() {
    let rig = Rig::new().await;
    rig.push(1, Due::After(Duration::from_secs(5))).await;
    let mut consumer = rig.consumer().await;
    for _ in 0..2 {
        rig.wait(4);
        assert!(consumer.reserve(1).await.unwrap().is_empty());
        rig.wait(1);
        let job = consumer.reserve(1).await.unwrap().remove(0);
        consumer.release(&job, Duration::from_secs(5)).await.unwrap();
    }
    assert_eq!(rig.counts().await, [0, 0, 1, 0, 0]);
}

#[tokio::test]
async fn ending_a_reservation_twice_spares_its_twin() {
    let rig = Rig::new().await;
    rig.queue.push_all(&vec![NewJob::new("A", &()).unwrap().uid("7").unwrap(); 2]).await.unwrap();
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(2).await.unwrap();
    consumer.ack(&jobs[0]).await.unwrap();
    consumer.ack(&jobs[0]).await.unwrap();
    consumer.release(&jobs[0], Duration::ZERO).await.unwrap();
    assert_eq!(rig.counts().await, [0, 1, 0, 0, 1]);
}

#[tokio::test]
async fn an_expired_run_loses_its_jobs_to_the_front_of_the_queue() {
    let rig = Rig::new().await;
    rig.push(10_001, Due::Now).await;
    let (mut gone, mut jobs) = (rig.consumer().await, Vec::new());
    while jobs.len() < 10_000 {
        jobs.extend(gone.reserve(500).await.unwrap());
    }
    let mut heir = rig.consumer().await;
    assert_eq!(rig.queue.recover(gone.lease().run()).await.unwrap(), 0, "its lease still holds");
    rig.wait(11);
    assert_eq!(heir.lease().renew().await.unwrap(), [gone.lease().run()]);
    assert_eq!(rig.queue.recover(gone.lease().run()).await.unwrap(), 10_000);

    assert!(gone.ack(&jobs[0]).await.unwrap_err().is::<LeaseLost>());
    assert!(gone.lease().renew().await.unwrap_err().is::<LeaseLost>());
    assert_eq!(rig.counts().await, [10_001, 0, 0, 0, 0]);
    let mut order = Vec::new();
    while order.len() < 10_001 {
        order.extend(uids(&heir.reserve(1000).await.unwrap()));
    }
    assert_eq!(order, Vec::from_iter(0..10_001));
}
