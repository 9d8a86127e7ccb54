//! Gathers one queue's reports, and sends them on. None of it may hold up a job, so what cannot be sent is dropped.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::task::JoinHandle;

use super::events::EventBuffer;
use super::monitor::{HandlerMetrics, Monitor};
use super::report::Report;
use crate::job::{End, Happening};
use crate::store::queue::Flow;
use crate::store::registry::Costs;
use crate::store::{Queue, Registry};
use crate::throttle::Throttle;

const SEND_EVERY: Duration = Duration::from_secs(1);
/// For each handler.
const FAILURES_LOGGED_PER_SECOND: u32 = 20;

struct Ledger {
    /// By version.
    costs: BTreeMap<u32, Costs>,
    failure_lines: Throttle,
    metrics: Option<HandlerMetrics>,
}

pub struct Recorder {
    monitor: Monitor,
    queue: Queue,
    registry: Registry,
    events: Arc<EventBuffer>,
    /// By handler, with "" for jobs that had none. It starts empty after each sending.
    ledgers: BTreeMap<String, Ledger>,
    flow: BTreeMap<i64, Flow>,
    pub send_at: Option<Instant>,
    sending: Option<JoinHandle<()>>,
    publishing: Option<JoinHandle<()>>,
}

impl Recorder {
    pub fn new(monitor: Monitor, queue: Queue, registry: Registry, events: Arc<EventBuffer>) -> Self {
        let (ledgers, flow, send_at, sending, publishing) = Default::default();
        Self { monitor, queue, registry, events, ledgers, flow, send_at, sending, publishing }
    }

    pub fn record(&mut self, report: &Report, now: Timestamp) {
        let (happening, kind, handler) = (report.happening(), report.kind(), report.handler());
        self.events.announce(|| report.event(now));
        if report.run.is_none() && matches!(happening, Happening::Held | Happening::Forwarded) {
            return;
        }
        if !self.ledgers.contains_key(handler) {
            let metrics = self.monitor.handler_metrics(self.queue.prefix(), handler);
            let failure_lines = Throttle::new(FAILURES_LOGGED_PER_SECOND);
            self.ledgers.insert(handler.to_owned(), Ledger { costs: BTreeMap::new(), failure_lines, metrics });
            self.send_at.get_or_insert_with(|| Instant::now() + SEND_EVERY);
        }
        let Some(ledger) = self.ledgers.get_mut(handler) else { return };
        let is_routine = kind.is_none() && !matches!(report.end, End::Cancel | End::SetAside { .. });
        if if is_routine { tracing::enabled!(tracing::Level::DEBUG) } else { ledger.failure_lines.allows() } {
            report.log();
        }

        let usage = report.run.map(|run| &run.usage).filter(|usage| !usage.wall.is_zero());
        // Entries give their time in whole seconds. Taking the start's the same way keeps the mean right.
        let due = report.entry.and_then(|entry| entry.available_at);
        let waited = usage
            .zip(due)
            .map(|(usage, due)| (now - usage.wall).as_second().saturating_sub(due).max(0).cast_unsigned());
        if let Some((usage, (_, version))) = usage.zip(report.served_by) {
            ledger.costs.entry(version.number()).or_default().add(usage, kind.is_some());
        }
        if let Some(metrics) = &ledger.metrics {
            metrics.observe(happening, kind, usage, waited);
        }
        let flow = self.flow.entry(Flow::slot(now)).or_default();
        flow.done += u64::from(happening == Happening::Done);
        flow.failed += u64::from(kind.is_some());
        flow.timed += u64::from(waited.is_some());
        flow.waited_seconds += waited.unwrap_or(0);
    }

    /// Starts sending whatever is due.
    pub fn send(&mut self, now: Instant) {
        let is_free = |task: &Option<JoinHandle<()>>| task.as_ref().is_none_or(JoinHandle::is_finished);
        if is_free(&self.publishing)
            && let Some(lines) = self.events.take()
        {
            let queue = self.queue.clone();
            self.publishing = Some(tokio::spawn(async move { _ = queue.publish_events(&lines).await }));
        }
        if self.send_at.take_if(|send_at| *send_at <= now).is_none() {
            return;
        }
        let (mut ledgers, flow) = (std::mem::take(&mut self.ledgers), std::mem::take(&mut self.flow));
        for (handler, ledger) in &mut ledgers {
            if let Some(more) = ledger.failure_lines.take_dropped() {
                tracing::warn!(handler, "{more} more jobs failed or were stopped; see `jobcell failed list`");
            }
        }
        let (queue, registry) = (self.queue.clone(), self.registry.clone());
        let send = async move {
            let costs =
                ledgers.iter().flat_map(|(handler, ledger)| ledger.costs.iter().map(move |costs| (handler, costs)));
            let costs: Vec<_> =
                costs.map(|(handler, (version, costs))| registry.add_costs(handler, *version, costs)).collect();
            let flow: Vec<_> = flow.into_iter().map(|(slot, flow)| queue.add_flow(slot, flow)).collect();
            tokio::join!(futures_util::future::join_all(costs), futures_util::future::join_all(flow));
        };
        if is_free(&self.sending) {
            self.sending = Some(tokio::spawn(send));
        }
    }

    /// Sends what is left.
    pub async fn finish(&mut self) {
        for _ in 0..2 {
            for task in [self.sending.take(), self.publishing.take()].into_iter().flatten() {
                let _ = tokio::time::timeout(SEND_EVERY, task).await;
            }
            self.send(Instant::now() + SEND_EVERY);
        }
    }
}
