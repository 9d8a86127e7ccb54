//! One queue's loop: each exchange with Redis settles finished jobs and reserves the next ones.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::admit::{Admission, Admitter};
use super::catalog::Catalog;
use super::job::Job;
use super::listen::listen;
use super::outage::Outage;
use super::outlook::{LOOK_EVERY, Outlook};
use super::recorder::Recorder;
use super::report::Report;
use super::tenure::{Settled, Tenure};
use super::{Worker, heartbeat};
use crate::job::{End, Limits, RateLimit, Settlement};
use crate::store::Queue;
use crate::store::queue::{Consumer, LeaseLost, Reply, Wish};

/// While it has jobs, a feed wakes this often to send settlements and put back what has not started.
const BUSY_TICK: Duration = Duration::from_millis(10);
const REPORT_EVERY: Duration = Duration::from_millis(200);
const DOING: &str = "reserve and settle jobs";

pub struct Feed {
    worker: Arc<Worker>,
    /// Among the worker's queues.
    index: usize,
    consumer: Consumer,
    tenure: Arc<Tenure>,
    /// Changes only together with a survey of the gates, so that no new job overtakes held ones.
    catalog: Arc<Catalog>,
    outlook: Outlook,
    recorder: Recorder,
    /// Jobs on the board, or parked.
    in_hand: usize,
    /// Suspects start only after the holds of their fellows are in Redis, or a crash would count against all.
    parked: Vec<Job>,
    /// Ends when the lease is lost.
    heartbeat: AbortOnDropHandle<()>,
    nudges: mpsc::Receiver<()>,
    blocker: Queue,
    blocked: Fuse<BoxFuture<'static, bool>>,
    schedule_trouble: Outage,
}

enum Step {
    Exchanged,
    Waited,
    Finished,
}

impl Feed {
    pub async fn open(worker: &Arc<Worker>, index: usize, queue: &Queue) -> Result<Self> {
        let (queue, length) = (queue.through(queue.redis().apart()), worker.options.lease);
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
        let ((nudge, nudges), outage) = (mpsc::channel(1), Outage::watched(&worker.monitor));
        let heartbeat = tokio::spawn(async move {
            tokio::select! {
                () = heartbeat::run(&lease, length, outage) => {}
                () = listen(|| lease.queue().nudges(), || _ = nudge.try_send(())) => {}
            }
            ended.cancel();
            wakers.wake_all();
        });
        Ok(Self {
            worker: worker.clone(),
            index,
            consumer,
            recorder: Recorder::new(worker, &tenure),
            tenure,
            catalog: Arc::default(),
            outlook: Outlook::new(Instant::now()),
            in_hand: 0,
            parked: Vec::new(),
            heartbeat: AbortOnDropHandle::new(heartbeat),
            nudges,
            blocker: queue.through(queue.redis().apart().with_patience(LOOK_EVERY * 4)),
            blocked: Fuse::terminated(),
            schedule_trouble: Outage::default(),
        })
    }

    pub async fn run(mut self) -> Result<()> {
        let mut outage = Outage::watched(&self.worker.monitor);
        loop {
            let stepped = match self.step().await {
                Err(error) if error.is::<LeaseLost>() => self.start_over().await,
                stepped => stepped,
            };
            if matches!(stepped, Ok(Step::Finished) | Err(_)) {
                self.set_has_work(false);
            }
            match stepped {
                Ok(Step::Finished) => break,
                Ok(Step::Exchanged) => outage.succeeded(DOING),
                Ok(Step::Waited) => {}
                Err(error) => tokio::time::sleep(outage.failed(DOING, &error)).await,
            }
        }
        self.recorder.finish().await;
        self.consumer.lease().surrender().await.map(drop)
    }

    /// Stops the jobs of a lease that was lost, since others may be running them, and takes a new one.
    async fn start_over(&mut self) -> Result<Step> {
        self.tenure.ended.cancel();
        self.heartbeat.abort();
        self.consumer.lease().surrender().await?;
        // Deploys do not wait for a worker that was away, so it may have missed one.
        self.worker.catch_up().await;
        let next = Self::open(&self.worker, self.index, &self.tenure.queue).await?;
        tracing::warn!(jobs = self.in_hand, "the lease was lost, so its jobs were stopped here and will run again");
        *self = next;
        Ok(Step::Waited)
    }

    async fn step(&mut self) -> Result<Step> {
        let worker = self.worker.clone();
        let board = &worker.board;
        let woken = board.wakers.feeds.notified();
        if self.heartbeat.is_finished() {
            return Err(LeaseLost.into());
        }
        board.tidy(|release| release.prepare(&worker));
        self.collect();
        self.follow_catalog().await?;
        self.fire_schedules().await;

        let (now, behind, closed) = (Instant::now(), self.consumer.is_behind(), board.is_closed());
        if self.in_hand == 0
            && !behind
            && (closed || (worker.options.stop_when_empty && self.outlook.is_empty(&self.catalog)))
        {
            return Ok(Step::Finished);
        }
        self.recorder.send(now);
        worker.monitor.set_running(board.running());
        let has_work = self.outlook.has_work(&self.catalog, now);
        self.set_has_work(has_work);
        let may_reserve = !closed && worker.rota.is_next(self.index);
        let wish = if may_reserve { self.outlook.wish(board, &self.catalog, now) } else { Wish::default() };
        let wants = !wish.pulls.is_empty() || (self.outlook.can_take(now) && !wish.is_nothing());
        let owes = behind && (board.is_low() || now >= self.outlook.heard_at + BUSY_TICK);
        if wants || owes || !self.parked.is_empty() || now >= self.outlook.look_at || self.nudges.try_recv().is_ok() {
            let reply = self.consumer.exchange(wish).await?;
            board.pace.round_trip.add(now.elapsed().min(Duration::from_millis(100)));
            self.take(reply);
            return Ok(Step::Exchanged);
        }

        if !self.outlook.has_ready && self.blocked.is_terminated() {
            self.blocked = wait_until_ready(self.blocker.clone(), self.outlook.cursor.clone()).boxed().fuse();
        }
        let alarm = self.recorder.send_at.into_iter().fold(self.outlook.alarm(now), Instant::min);
        let alarm = if self.in_hand > 0 || has_work || behind || self.tenure.has_events() {
            alarm.min(now + BUSY_TICK)
        } else {
            alarm
        };
        tokio::select! {
            () = woken => {}
            found = &mut self.blocked => self.outlook.has_ready |= found,
            Some(()) = self.nudges.recv() => self.outlook.look_at = now,
            () = tokio::time::sleep_until(alarm.into()) => {}
        }
        Ok(Step::Waited)
    }

    fn set_has_work(&self, has_work: bool) {
        if self.worker.rota.set_has_work(self.index, has_work) {
            self.worker.board.wakers.feeds.notify_waiters();
        }
    }

    /// Takes what the runners have left for Redis.
    fn collect(&mut self) {
        let settled = std::mem::take(&mut *self.tenure.outbox.lock());
        self.in_hand -= settled.len();
        let time = self.tenure.queue.now();
        for Settled { token, settlement, entry, handler, release, run } in settled {
            if handler.limits().is_some() {
                self.outlook.gates.note_permit_freed(&handler, self.outlook.heard_at);
            }
            if let run @ Some(_) = run.as_ref() {
                let (uid, end, served_by) = (&settlement.uid, &settlement.end, Some((&*handler, &release)));
                self.recorder.record(&Report { entry: Some(&entry), uid, end, served_by, run }, time);
            }
            self.consumer.settle(token, settlement);
        }
        // After the settlements, so that no report comes after the end of its job.
        let progress = std::mem::take(&mut *self.tenure.progress.lock());
        if !progress.is_empty() {
            self.outlook.look_at = self.outlook.look_at.min(self.outlook.heard_at + REPORT_EVERY);
            self.consumer.report(progress);
        }
    }

    async fn follow_catalog(&mut self) -> Result<()> {
        let catalog = self.worker.board.catalog();
        let changed = !Arc::ptr_eq(&catalog, &self.catalog);
        if changed {
            self.consumer.flush().await?;
            // That may have put jobs back.
            self.outlook.has_ready = true;
        }
        if changed || self.outlook.gates.next_survey().is_some_and(|time| time <= Instant::now()) {
            self.outlook.gates.survey(self.consumer.lease().queue(), &catalog).await?;
            self.catalog = catalog;
        }
        Ok(())
    }

    /// A schedule that cannot fire, as when Redis is full, must not keep the queue from draining.
    async fn fire_schedules(&mut self) {
        const DOING: &str = "fire a schedule";
        if self.outlook.tick_at.take_if(|tick_at| *tick_at <= Instant::now()).is_none() {
            return;
        }
        match self.consumer.lease().queue().fire_schedules().await {
            Ok(()) => {
                self.schedule_trouble.succeeded(DOING);
                self.outlook.look_at = Instant::now();
            }
            Err(error) => _ = self.schedule_trouble.failed(DOING, &error),
        }
    }

    fn take(&mut self, mut reply: Reply) {
        let (board, now) = (&self.worker.board, Instant::now());
        self.outlook.note_reply(&reply, now);
        self.tenure.wants_events.store(reply.wants_events, Relaxed);
        let time = self.tenure.queue.now();
        for letter in std::mem::take(&mut reply.malformed) {
            let (uid, end) = (&letter.uid.clone(), &End::Discard(letter));
            self.recorder.record(&Report { entry: None, uid, end, served_by: None, run: None }, time);
        }
        self.tenure.note_cancels(reply.new_cancels(), now);
        if self.worker.rota.note_reserved(self.index, reply.reservations.len()) {
            board.wakers.feeds.notify_waiters();
        }

        let patience = board.pace.patience().min(reply.rate.map_or(Duration::MAX, RateLimit::leeway));
        let mut jobs = std::mem::take(&mut self.parked);
        let mut admitter = Admitter::new(&self.tenure.queue, board, &self.catalog);
        let (mut from_ready, mut passed_on) = (0, 0);
        for reservation in std::mem::take(&mut reply.reservations) {
            let origin = reservation.pulled_by.map(|index| &reply.wish.pulls[index]);
            from_ready += usize::from(origin.is_none());
            let settlement = match admitter.admit(&reservation, origin, &self.outlook.gates) {
                Admission::Run { handler, release, quarantine } => {
                    self.tenure.forget_cancel(&reservation.entry.uid);
                    let start_by = now + patience.min(handler.limits().and_then(Limits::leeway).unwrap_or(patience));
                    let line = if quarantine.is_some() { &mut self.parked } else { &mut jobs };
                    let (token, entry, tenure) = (reservation.token, Arc::new(reservation.entry), self.tenure.clone());
                    line.push(Job { token, entry, handler, release, tenure, start_by, quarantine });
                    self.in_hand += 1;
                    continue;
                }
                Admission::Hold(lane) => {
                    self.outlook.gates.note_hold(&lane.gate, &self.catalog, now);
                    Settlement::bare(&reservation.entry, End::Hold(lane))
                }
                Admission::Drop(settlement) => settlement,
            };
            let (entry, Settlement { uid, end, .. }) = (Some(&reservation.entry), &settlement);
            self.recorder.record(&Report { entry, uid, end, served_by: None, run: None }, time);
            passed_on += usize::from(origin.is_none());
            self.consumer.settle(reservation.token, settlement);
        }
        self.outlook.note_admitted(from_ready, passed_on);
        board.add(jobs, &self.catalog);
    }
}

async fn wait_until_ready(queue: Queue, cursor: Option<String>) -> bool {
    match queue.wait_until_ready(cursor.as_deref(), LOOK_EVERY).await {
        Ok(found) => found,
        // A full Redis refuses to block. The exchange reports any trouble that is real.
        Err(_) => tokio::time::sleep(LOOK_EVERY / 4).map(|()| true).await,
    }
}
