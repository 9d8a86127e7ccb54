//! One queue's loop: each exchange with Redis settles finished jobs and reserves the next ones.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use tokio_util::task::AbortOnDropHandle;

use super::admit::{Admission, Admitter};
use super::catalog::Catalog;
use super::gates::Gates;
use super::job::Job;
use super::outage::Outage;
use super::tenure::Tenure;
use super::{Worker, heartbeat};
use crate::job::{End, Settlement};
use crate::store::Queue;
use crate::store::queue::{Consumer, LeaseLost, Reply, Wish};

/// Blocking cannot see a producer's `ZADD`, so a feed looks this often in any case.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// While it has jobs, a feed wakes this often to send settlements and put back what has not started.
const BUSY_TICK: Duration = Duration::from_millis(10);
const REPORT_EVERY: Duration = Duration::from_millis(200);
const DOING: &str = "reserve and settle jobs";

pub struct Feed {
    worker: Arc<Worker>,
    consumer: Consumer,
    tenure: Arc<Tenure>,
    heartbeat: AbortOnDropHandle<()>,
    /// Changes only together with a survey of the gates, so that no new job overtakes held ones.
    catalog: Arc<Catalog>,
    gates: Gates,
    /// Jobs on the board, or parked.
    in_hand: usize,
    /// Suspects start only after the holds of their fellows are in Redis, or a crash would count against all.
    parked: Vec<Job>,
    /// Whether `ready` may have entries.
    has_ready: bool,
    cursor: Option<String>,
    look_ahead: usize,
    exchanged_at: Instant,
    look_at: Instant,
    blocker: Queue,
    blocked: Fuse<BoxFuture<'static, bool>>,
}

impl Feed {
    pub async fn open(worker: &Arc<Worker>, queue: &Queue) -> Result<Self> {
        let queue = queue.through(queue.redis().apart());
        let length = worker.options.lease;
        let mut consumer = queue.consumer(length).await?;
        if let Some(prefix) = &worker.options.forward_unknown {
            let forwarding = Queue::open(queue.redis(), prefix).await.and_then(|other| consumer.forward_to(&other));
            if let Err(error) = forwarding {
                consumer.lease().surrender().await?;
                return Err(error);
            }
        }
        let tenure = Arc::new(Tenure::new(worker, &queue, consumer.lease()));
        let (lease, ended, wakers) = (consumer.lease().clone(), tenure.ended.clone(), worker.board.wakers.clone());
        let heartbeat = tokio::spawn(async move {
            heartbeat::run(&lease, length).await;
            ended.cancel();
            wakers.wake_all();
        });
        Ok(Self {
            worker: worker.clone(),
            consumer,
            tenure,
            heartbeat: AbortOnDropHandle::new(heartbeat),
            catalog: Arc::default(),
            gates: Gates::default(),
            in_hand: 0,
            parked: Vec::new(),
            has_ready: true,
            cursor: None,
            look_ahead: 0,
            exchanged_at: Instant::now(),
            look_at: Instant::now(),
            blocker: queue.through(queue.redis().apart().with_patience(LOOK_EVERY * 4)),
            blocked: Fuse::terminated(),
        })
    }

    pub async fn run(mut self) -> Result<()> {
        let mut outage = Outage::default();
        loop {
            let stepped = match self.step().await {
                Err(error) if error.is::<LeaseLost>() => self.start_over().await,
                stepped => stepped,
            };
            match stepped {
                Ok(Step::Finished) => return self.consumer.lease().surrender().await.map(drop),
                Ok(Step::Exchanged) => outage.succeeded(DOING),
                Ok(Step::Waited) => {}
                Err(error) => tokio::time::sleep(outage.failed(DOING, &error)).await,
            }
        }
    }

    /// Stops the jobs of a lease that was lost, since others may be running them, and takes a new one.
    async fn start_over(&mut self) -> Result<Step> {
        if !self.heartbeat.is_finished() || self.in_hand > 0 {
            tracing::warn!(jobs = self.in_hand, "the lease was lost, so its jobs stop here and will run again");
        }
        self.tenure.ended.cancel();
        self.heartbeat.abort();
        self.in_hand = 0;
        self.consumer.lease().surrender().await?;
        // Deploys do not wait for a worker that was away, so it may have missed one.
        self.worker.catch_up().await;
        *self = Self::open(&self.worker, &self.tenure.queue).await?;
        Ok(Step::Waited)
    }

    async fn step(&mut self) -> Result<Step> {
        let worker = self.worker.clone();
        let board = &worker.board;
        let woken = board.wakers.feeds.notified();
        if self.heartbeat.is_finished() {
            return Err(LeaseLost.into());
        }
        board.tidy(|job| job.release.prepare(&worker));
        for (token, settlement) in std::mem::take(&mut *self.tenure.outbox.lock()) {
            self.in_hand -= 1;
            self.consumer.settle(token, settlement);
        }
        // Collected after the settlements, so that no report comes after the end of its job.
        let progress = std::mem::take(&mut *self.tenure.progress.lock());
        if !progress.is_empty() {
            self.look_at = self.look_at.min(self.exchanged_at + REPORT_EVERY);
            self.consumer.report(progress);
        }
        self.follow_catalog().await?;

        let now = Instant::now();
        let settled = self.in_hand == 0 && !self.consumer.is_behind();
        let empty = || !self.has_ready && !self.gates.has_work(&self.catalog);
        if settled && (board.is_closed() || (worker.options.stop_when_empty && empty())) {
            return Ok(Step::Finished);
        }
        let wish = self.wish(now);
        let wants = !wish.pulls.is_empty() || (self.has_ready && !wish.is_nothing());
        let owes = self.consumer.is_behind() && (board.is_low() || now >= self.exchanged_at + BUSY_TICK);
        if wants || owes || !self.parked.is_empty() || now >= self.look_at {
            let reply = self.consumer.exchange(wish).await?;
            board.pace.round_trip.add(now.elapsed().min(Duration::from_millis(100)));
            self.take(reply);
            return Ok(Step::Exchanged);
        }

        if !self.has_ready && self.blocked.is_terminated() {
            self.blocked = wait_until_ready(self.blocker.clone(), self.cursor.clone()).boxed().fuse();
        }
        let tick = (self.in_hand > 0 || self.has_ready || self.consumer.is_behind()).then(|| now + BUSY_TICK);
        let alarms = [tick, self.gates.next_look(now), self.gates.next_survey()];
        tokio::select! {
            () = woken => {}
            found = &mut self.blocked => self.has_ready |= found,
            () = tokio::time::sleep_until(alarms.into_iter().flatten().fold(self.look_at, Instant::min).into()) => {}
        }
        Ok(Step::Waited)
    }

    async fn follow_catalog(&mut self) -> Result<()> {
        let catalog = self.worker.board.catalog();
        let changed = !Arc::ptr_eq(&catalog, &self.catalog);
        if changed {
            self.consumer.flush().await?;
            // That may have put jobs back.
            self.has_ready = true;
        }
        if changed || self.gates.next_survey().is_some_and(|time| time <= Instant::now()) {
            self.gates.survey(self.consumer.lease().queue(), &catalog).await?;
            self.catalog = catalog;
        }
        Ok(())
    }

    fn wish(&self, now: Instant) -> Wish {
        let board = &self.worker.board;
        if board.is_closed() {
            return Wish::default();
        }
        let most = board.room(&self.catalog);
        let pulls = self.gates.pulls(board, &self.catalog, most, now);
        if self.gates.has_passed_over_enough(&self.catalog) {
            return Wish { pulls, most, ..Wish::default() };
        }
        Wish { pulls, most, most_ready: most, look_ahead: if board.is_low() { self.look_ahead } else { 0 } }
    }

    fn take(&mut self, mut reply: Reply) {
        let (board, now) = (&self.worker.board, Instant::now());
        self.exchanged_at = now;
        self.look_at = now + reply.next_due.map_or(LOOK_EVERY, |due| reply.until(due).min(LOOK_EVERY));
        (self.has_ready, self.cursor) = (reply.ready > 0, reply.cursor.take());
        self.gates.note_reply(&reply, now);

        let start_by = now + board.pace.patience();
        let mut jobs = std::mem::take(&mut self.parked);
        jobs.iter_mut().for_each(|job| job.start_by = start_by);
        let mut admitter = Admitter::new(&self.tenure.queue, board, &self.catalog);
        let (mut from_ready, mut passed_on) = (0, 0);
        for reservation in std::mem::take(&mut reply.reservations) {
            let origin = reservation.pulled_by.map(|index| &reply.wish.pulls[index].gate);
            from_ready += usize::from(origin.is_none());
            match admitter.admit(&reservation, origin, &self.gates) {
                Admission::Run { handler, release, quarantine } => {
                    let line = if quarantine.is_some() { &mut self.parked } else { &mut jobs };
                    let (token, entry, tenure) = (reservation.token, Arc::new(reservation.entry), self.tenure.clone());
                    line.push(Job { token, entry, handler, release, tenure, start_by, quarantine });
                    self.in_hand += 1;
                }
                Admission::Hold(lane) => {
                    passed_on += usize::from(origin.is_none());
                    self.gates.note_hold(&lane.gate, &self.catalog, now);
                    self.consumer.settle(reservation.token, Settlement::bare(&reservation.entry, End::Hold(lane)));
                }
                Admission::Drop(settlement) => {
                    passed_on += usize::from(origin.is_none());
                    self.consumer.settle(reservation.token, settlement);
                }
            }
        }
        if from_ready > 0 || !self.has_ready {
            self.look_ahead = if passed_on * 2 > from_ready { (passed_on * 2).min(400) } else { 0 };
        }
        board.add(jobs, &self.catalog);
    }
}

enum Step {
    Exchanged,
    Waited,
    Finished,
}

async fn wait_until_ready(queue: Queue, cursor: Option<String>) -> bool {
    match queue.wait_until_ready(cursor.as_deref(), LOOK_EVERY).await {
        Ok(found) => found,
        // A full Redis refuses to block. The exchange reports any trouble that is real.
        Err(_) => tokio::time::sleep(LOOK_EVERY / 4).map(|()| true).await,
    }
}
