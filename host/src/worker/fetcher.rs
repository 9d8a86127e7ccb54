//! One queue's loop. It carries out the scheduler's commands: each exchange with Redis settles finished jobs and
//! reserves the next ones.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::handlers::{Catalog, Handler};
use super::heartbeat;
use super::intake::Intake;
use super::job::Job;
use super::leftovers::check_none_is_left;
use super::listen::listen;
use super::outbox::Outbox;
use super::parts::Worker;
use super::scheduler::{BUSY_TICK, Command, LOOK_EVERY, Ticket, Unfinished};
use super::session::Session;
use super::telemetry::{Outage, Recorder};
use crate::job::Gate;
use crate::store::Queue;
use crate::store::queue::{Consumer, FetchRequest, LeaseLost};

const REPORT_EVERY: Duration = Duration::from_millis(200);
const DOING: &str = "reserve and settle jobs";

/// The count of jobs at each gate, and how long it took to read them.
type Survey = (Result<Vec<(Gate, u64)>>, Duration);

pub struct Fetcher {
    worker: Arc<Worker>,
    /// Among the worker's queues.
    index: usize,
    consumer: Consumer,
    session: Arc<Session>,
    /// Changes only together with a survey of the gates, so that no new job overtakes held ones.
    catalog: Arc<Catalog>,
    outbox: Outbox,
    recorder: Recorder,
    /// Jobs that are admitted, and not yet handed to `consumer`.
    in_hand: usize,
    /// Suspects start only after the holds of their fellows are in Redis, or a crash would count against all.
    parked: Vec<(Ticket, Job)>,
    /// Ends when the lease is lost.
    heartbeat: AbortOnDropHandle<()>,
    wakeups: mpsc::Receiver<()>,
    /// For the stream driver, the id that unread entries come after.
    cursor: Option<String>,
    watcher: Queue,
    watching: Fuse<BoxFuture<'static, bool>>,
    surveying: Fuse<AbortOnDropHandle<Survey>>,
    schedule_trouble: Outage,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    LeaseLost,
    Stuck,
}

impl Cause {
    fn reason(self) -> &'static str {
        match self {
            Self::LeaseLost => "the lease was lost",
            Self::Stuck => "the lease was given up for lack of progress",
        }
    }
}

enum Step {
    Exchanged,
    Waited,
    Finished,
}

impl Fetcher {
    pub async fn open(worker: &Arc<Worker>, index: usize, queue: &Queue) -> Result<Self> {
        let (queue, length) = (queue.with_connection(queue.redis().dedicated()), worker.options.lease);
        let mut consumer = queue.consumer(length).await?;
        if let Some(prefix) = &worker.options.forward_unknown {
            let forwarding = Queue::open(queue.redis(), prefix).await.and_then(|other| consumer.forward_to(&other));
            if let Err(error) = forwarding {
                consumer.lease().surrender().await?;
                return Err(error);
            }
        }
        let session = Arc::new(Session::new(consumer.lease(), &worker.stores, worker.shutdown.abort.child_token()));
        let (lease, ended, dispatcher) = (consumer.lease().clone(), session.ended.clone(), worker.dispatcher.clone());
        let ((wake, wakeups), outage) = (mpsc::channel(1), Outage::watched(&worker.monitor));
        let heartbeat = tokio::spawn(async move {
            tokio::select! {
                () = heartbeat::run(&lease, length, outage) => {}
                () = listen(|| lease.queue().wakeups(), || _ = wake.try_send(())) => {}
            }
            ended.cancel();
            dispatcher.wake_all();
        });
        worker.dispatcher.with(|scheduler| scheduler.reset_queue(index, Instant::now()));
        let (monitor, events) = (worker.monitor.clone(), session.events.clone());
        Ok(Self {
            worker: worker.clone(),
            index,
            consumer,
            recorder: Recorder::new(monitor, session.queue.clone(), worker.stores.clone(), events),
            session,
            catalog: Arc::default(),
            outbox: Outbox::default(),
            in_hand: 0,
            parked: Vec::new(),
            heartbeat: AbortOnDropHandle::new(heartbeat),
            wakeups,
            cursor: None,
            watcher: queue.with_connection(queue.redis().dedicated().with_timeout(LOOK_EVERY * 4)),
            watching: Fuse::terminated(),
            surveying: Fuse::terminated(),
            schedule_trouble: Outage::default(),
        })
    }

    pub async fn run(mut self) -> Result<()> {
        let (mut outage, mut stuck_since) = (Outage::watched(&self.worker.monitor), None);
        loop {
            let is_stuck = stuck_since.take_if(|since: &mut Instant| since.elapsed() > self.patience()).is_some();
            let stepped = if is_stuck { self.start_over(Cause::Stuck).await } else { self.step().await };
            let stepped = match stepped {
                Err(error) if error.is::<LeaseLost>() => self.start_over(Cause::LeaseLost).await,
                stepped => stepped,
            };
            match stepped {
                Ok(Step::Finished) => break,
                Ok(Step::Exchanged) => {
                    stuck_since = None;
                    outage.succeeded(DOING);
                }
                Ok(Step::Waited) => {}
                Err(error) => {
                    // While Redis is away, the lease runs out by itself. Otherwise it would be renewed for ever.
                    let expires_at = self.consumer.lease().last_renewal().expires_at;
                    let is_renewed = expires_at > self.session.queue.now().as_millisecond();
                    stuck_since = is_renewed.then(|| stuck_since.unwrap_or_else(Instant::now));
                    self.worker.dispatcher.with(|scheduler| scheduler.note_unavailable(self.index));
                    tokio::time::sleep(outage.failed(DOING, &error)).await;
                }
            }
        }
        self.recorder.finish().await;
        self.consumer.lease().surrender().await?;
        if self.worker.options.stop_when_empty && !self.worker.shutdown.drain.is_cancelled() {
            check_none_is_left(&self.session.queue, &self.worker.dispatcher.catalog()).await?;
        }
        Ok(())
    }

    /// How long exchanges may fail while the lease is renewed.
    fn patience(&self) -> Duration {
        2 * self.worker.options.lease
    }

    /// Stops the jobs of a lease, since others may run them, and takes a new one.
    async fn start_over(&mut self, cause: Cause) -> Result<Step> {
        self.session.ended.cancel();
        self.heartbeat.abort();
        self.worker.dispatcher.with(|scheduler| {
            self.parked.drain(..).for_each(|(ticket, _)| scheduler.withdraw(&ticket));
            scheduler.retain_waiting(|job| !Arc::ptr_eq(&job.session, &self.session))
        });
        let (lease, why) = (self.consumer.lease(), cause.reason());
        if cause == Cause::Stuck {
            lease.abandon().await?
        } else {
            lease.surrender().await?
        };
        // Deploys do not wait for a worker that was away, so it may have missed one.
        self.worker.freshness.catch_up().await;
        let next = Self::open(&self.worker, self.index, &self.session.queue).await?;
        tracing::warn!(jobs = self.in_hand, "{why}, so its jobs were stopped here and will run again");
        *self = next;
        Ok(Step::Waited)
    }

    async fn step(&mut self) -> Result<Step> {
        let worker = self.worker.clone();
        let woken = worker.dispatcher.fetchers.notified();
        if self.heartbeat.is_finished() {
            return Err(LeaseLost.into());
        }
        let now = Instant::now();
        worker.dispatcher.tick(|handler, version| worker.loader.prepare(handler.id, version, now), now);
        self.collect();
        if self.follow_catalog().await? {
            return Ok(Step::Waited);
        }
        if let Some(Ok(survey)) = (&mut self.surveying).now_or_never() {
            self.end_survey(survey)?;
        }
        self.recorder.send(now);

        let is_urgent = !self.parked.is_empty() || self.wakeups.try_recv().is_ok();
        let awaits_recovery = self.consumer.lease().sees_abandoned_jobs() && !worker.shutdown.drain.is_cancelled();
        let unfinished =
            Unfinished { jobs: self.in_hand, has_settlements: self.consumer.is_behind(), is_urgent, awaits_recovery };
        let (command, running) =
            worker.dispatcher.with(|it| (it.next_command(self.index, unfinished, Instant::now()), it.running()));
        worker.monitor.set_running(running);
        match command {
            Command::Finish => return Ok(Step::Finished),
            Command::Exchange(request) => return self.exchange(request).await.map(|()| Step::Exchanged),
            Command::Survey => {
                self.surveying = AbortOnDropHandle::new(tokio::spawn(survey(self.session.queue.clone()))).fuse()
            }
            Command::FireSchedules => self.fire_schedules().await,
            Command::Wait { until, watches_ready } => self.wait(woken, until, watches_ready).await?,
        }
        Ok(Step::Waited)
    }

    async fn wait(&mut self, woken: impl Future<Output = ()>, until: Instant, watches_ready: bool) -> Result<()> {
        if watches_ready && self.watching.is_terminated() {
            self.watching = wait_until_ready(self.watcher.clone(), self.cursor.clone()).boxed().fuse();
        }
        let to_publish = (!self.session.events.is_empty()).then(|| Instant::now() + BUSY_TICK);
        let until = self.recorder.send_at.into_iter().chain(to_publish).fold(until, Instant::min);
        let (dispatcher, index) = (&self.worker.dispatcher, self.index);
        tokio::select! {
            () = woken => {}
            is_ready = &mut self.watching => if is_ready { dispatcher.with(|it| it.note_ready(index, Instant::now())) },
            Ok(survey) = &mut self.surveying => self.end_survey(survey)?,
            Some(()) = self.wakeups.recv() => dispatcher.with(|it| it.look_within(index, Duration::ZERO)),
            () = tokio::time::sleep_until(until.into()) => {}
        }
        Ok(())
    }

    async fn exchange(&mut self, request: FetchRequest) -> Result<()> {
        let began = Instant::now();
        let mut reply = self.consumer.exchange(request).await?;
        self.cursor = reply.cursor.take();
        if let Some(names) = self.outbox.note_storage(&reply, &self.catalog) {
            let handlers = names.iter().filter_map(|name| Some(self.catalog.handler(name)?.id));
            self.worker.dispatcher.with(|scheduler| scheduler.set_storage_full(self.index, handlers));
            self.consumer.watch_storage(names.clone());
        }
        let Self { worker, index, consumer, session, catalog, recorder, .. } = self;
        let intake = Intake { dispatcher: &worker.dispatcher, queue: *index, consumer, session, catalog, recorder };
        let admitted = intake.admit(reply, began.elapsed());
        self.in_hand += admitted.len();
        let (suspects, others): (Vec<_>, _) = admitted.into_iter().partition(|(ticket, _)| ticket.is_for_a_suspect());
        let mut jobs = std::mem::replace(&mut self.parked, suspects);
        if jobs.is_empty() {
            jobs = others
        } else {
            jobs.extend(others)
        }
        self.worker.dispatcher.enqueue(jobs, &self.catalog, Instant::now());
        Ok(())
    }

    /// Takes what the executors have left for Redis.
    fn collect(&mut self) {
        let collected = self.outbox.collect(&self.session, &mut self.consumer, &mut self.recorder);
        self.in_hand -= collected.jobs;
        // After the settlements, so that no report comes after the end of its job.
        let progress = self.session.services.take_progress();
        self.worker.dispatcher.with(|scheduler| {
            collected.limited_handlers.iter().for_each(|handler| scheduler.note_permit_freed(self.index, handler));
            collected
                .follow_ups
                .iter()
                .for_each(|&(handler, jobs)| scheduler.note_follow_ups(self.index, handler, jobs, Instant::now()));
            if !progress.is_empty() {
                scheduler.look_within(self.index, REPORT_EVERY);
            }
        });
        self.consumer.report(progress);
    }

    /// Returns whether it had changed.
    async fn follow_catalog(&mut self) -> Result<bool> {
        let catalog = self.worker.dispatcher.catalog();
        if Arc::ptr_eq(&catalog, &self.catalog) {
            return Ok(false);
        }
        self.consumer.flush().await?;
        self.session.note_cancels(self.consumer.take_cancels(), Instant::now());
        for gate in catalog.gates_with_new_limits(&self.catalog) {
            self.consumer.lease().queue().review_lanes(&gate).await?;
        }
        let (gates, took) = survey(self.consumer.lease().queue().clone()).await;
        let gates = gates?;
        (self.catalog, self.surveying) = (catalog, Fuse::terminated());
        self.worker.dispatcher.with(|scheduler| {
            // The flush may have put jobs back.
            scheduler.note_ready(self.index, Instant::now());
            scheduler.begin_survey_afresh(self.index);
        });
        self.end_survey((Ok(gates), took)).map(|()| true)
    }

    fn end_survey(&self, (gates, took): Survey) -> Result<()> {
        let open =
            |gates: Vec<_>| gates.into_iter().filter_map(|(gate, waiting)| self.if_open(gate, waiting)).collect();
        let (found, outcome) = match gates {
            Ok(gates) => (Some(open(gates)), Ok(())),
            Err(error) => (None, Err(error)),
        };
        self.worker.dispatcher.with(|scheduler| scheduler.end_survey(self.index, found, took, Instant::now()));
        outcome
    }

    /// The jobs of a handler that was removed are pulled too, to be sorted by class.
    fn if_open(&self, gate: Gate, waiting: u64) -> Option<(Gate, Option<Arc<Handler>>, u64)> {
        let handler = self.catalog.handler_at(&gate);
        let without_handler = self.worker.options.forward_unknown.is_some() || !matches!(gate, Gate::Class(_));
        handler.map_or(without_handler, |handler| handler.stable().is_some()).then(|| (gate, handler.cloned(), waiting))
    }

    /// A schedule that cannot fire, as when Redis is full, must not keep the queue from draining.
    async fn fire_schedules(&mut self) {
        const DOING: &str = "fire a schedule";
        match self.consumer.lease().queue().fire_schedules().await {
            Ok(()) => {
                self.schedule_trouble.succeeded(DOING);
                self.worker.dispatcher.with(|scheduler| scheduler.look_within(self.index, Duration::ZERO));
            }
            Err(error) => _ = self.schedule_trouble.failed(DOING, &error),
        }
    }
}

async fn survey(queue: Queue) -> Survey {
    let began = Instant::now();
    (queue.gates().await, began.elapsed())
}

async fn wait_until_ready(queue: Queue, cursor: Option<String>) -> bool {
    match queue.wait_until_ready(cursor.as_deref(), LOOK_EVERY).await {
        Ok(found) => found,
        // A full Redis refuses to block. The exchange reports any trouble that is real.
        Err(_) => tokio::time::sleep(LOOK_EVERY / 4).map(|()| true).await,
    }
}
