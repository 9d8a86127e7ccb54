//! A worker's health and its Prometheus metrics.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::job::{Happening, Kind, Usage};
use crate::store::queue::Counts;

/// Handlers past this many share one label.
const MAX_HANDLER_LABELS: usize = 200;

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// The default keeps no metrics, and so costs a job nothing.
#[derive(Clone, Default)]
pub struct Monitor {
    /// How many loops are working, and how many cannot reach Redis.
    working: Arc<AtomicUsize>,
    troubled: Arc<AtomicUsize>,
    unfitness: Arc<Mutex<Option<String>>>,
    metrics: Option<Arc<Metrics>>,
}

/// Counts for as long as it lives.
pub struct Mark(Arc<AtomicUsize>);

impl Mark {
    fn new(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count.clone())
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

struct Metrics {
    registry: Registry,
    handlers: Mutex<HashSet<String>>,
    jobs: Family<Labels, Counter>,
    failures: Family<Labels, Counter>,
    /// Wall time, CPU time, memory and waiting time.
    histograms: [Histograms; 4],
    queue_jobs: Family<Labels, Gauge>,
    oldest: Family<Labels, Gauge>,
    running: Gauge,
    waiting_for_memory: Gauge,
    ready: Gauge,
}

impl Metrics {
    fn new() -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("jobcell");
        let into = &mut registry;
        let seconds = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_1, 4.0, 13)));
        let bytes =
            Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(f64::from(1 << 20), 2.0, 13)));
        let waits = Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(1.0, 4.0, 9)));
        Self {
            handlers: Mutex::default(),
            jobs: add(into, "jobs", "Attempts and drops on this worker, by how they ended", Family::default()),
            failures: add(into, "job_failures", "Failed attempts, by kind", Family::default()),
            histograms: [
                add(into, "job_duration_seconds", "Wall time of an attempt", seconds()),
                add(into, "job_cpu_seconds", "CPU time of an attempt", seconds()),
                add(into, "job_memory_bytes", "Peak memory of an attempt", bytes),
                add(into, "job_wait_seconds", "From when a job was due to its start", waits),
            ],
            queue_jobs: add(into, "queue_jobs", "Jobs in a queue, by state, across the fleet", Family::default()),
            oldest: add(into, "queue_oldest_seconds", "How long the next ready job has been due", Family::default()),
            running: add(into, "worker_running_jobs", "Jobs that this worker is running", Gauge::default()),
            waiting_for_memory: add(
                into,
                "worker_handlers_waiting_for_memory",
                "Handlers whose jobs wait for memory",
                Gauge::default(),
            ),
            ready: add(into, "worker_ready", "1 while this worker is taking jobs", Gauge::default()),
            registry,
        }
    }
}

impl Monitor {
    pub fn with_metrics() -> Self {
        Self { metrics: Some(Arc::new(Metrics::new())), ..Self::default() }
    }

    /// Why the worker cannot be relied on to run jobs, if it cannot.
    pub fn unreadiness(&self) -> Option<String> {
        match (self.working.load(Relaxed), self.troubled.load(Relaxed)) {
            (0, _) => Some("starting or stopping".to_owned()),
            (_, 1..) => Some("out of touch with Redis".to_owned()),
            _ => self.unfitness.lock().clone(),
        }
    }

    pub(in crate::worker) fn set_unfitness(&self, reason: Option<String>) {
        *self.unfitness.lock() = reason;
    }

    pub(in crate::worker) fn mark_working(&self) -> Mark {
        Mark::new(&self.working)
    }

    pub(in crate::worker) fn mark_troubled(&self) -> Mark {
        Mark::new(&self.troubled)
    }

    pub(in crate::worker) fn set_running(&self, jobs: usize) {
        self.metrics.iter().for_each(|metrics| _ = metrics.running.set(jobs as i64));
    }

    pub(super) fn set_waiting_for_memory(&self, handlers: usize) {
        self.metrics.iter().for_each(|metrics| _ = metrics.waiting_for_memory.set(handlers as i64));
    }

    pub(super) fn handler_metrics(&self, queue: &str, handler: &str) -> Option<HandlerMetrics> {
        let metrics = self.metrics.clone()?;
        let mut known = metrics.handlers.lock();
        if known.len() < MAX_HANDLER_LABELS {
            known.insert(handler.to_owned());
        }
        let labels = vec![
            ("queue", queue.to_owned()),
            ("handler", if known.contains(handler) { handler } else { "(other)" }.to_owned()),
        ];
        drop(known);
        let histograms = metrics.histograms.each_ref().map(|family| family.get_or_create_owned(&labels));
        let done = metrics.jobs.get_or_create_owned(&with(&labels, "outcome", Happening::Done));
        Some(HandlerMetrics { metrics, labels, histograms, done })
    }

    /// In the OpenMetrics text format, with the counts and the oldest job's age in seconds for each of `queues`.
    pub fn render(&self, queues: &[(&str, Counts, u64)]) -> String {
        let (Some(metrics), mut text) = (&self.metrics, String::new()) else { return String::new() };
        metrics.ready.set(self.unreadiness().is_none().into());
        metrics.queue_jobs.clear();
        metrics.oldest.clear();
        for (prefix, counts, oldest) in queues {
            let labels = vec![("queue", (*prefix).to_owned())];
            metrics.oldest.get_or_create(&labels).set(oldest.cast_signed());
            for (state, jobs) in counts.by_state() {
                metrics.queue_jobs.get_or_create(&with(&labels, "state", state)).set(jobs.cast_signed());
            }
        }
        let _ = prometheus_client::encoding::text::encode(&mut text, &metrics.registry);
        text
    }
}

fn with(labels: &Labels, name: &'static str, value: impl ToString) -> Labels {
    labels.iter().cloned().chain([(name, value.to_string())]).collect()
}

pub(in crate::worker) struct HandlerMetrics {
    metrics: Arc<Metrics>,
    labels: Labels,
    histograms: [Histogram; 4],
    done: Counter,
}

impl HandlerMetrics {
    pub fn observe(&self, happening: Happening, kind: Option<Kind>, usage: Option<&Usage>, waited: Option<u64>) {
        match happening {
            Happening::Done => self.done.inc(),
            _ => self.metrics.jobs.get_or_create(&with(&self.labels, "outcome", happening)).inc(),
        };
        if let Some(kind) = kind {
            self.metrics.failures.get_or_create(&with(&self.labels, "kind", kind)).inc();
        }
        let [wall, cpu, memory, wait] = &self.histograms;
        if let Some(usage) = usage {
            wall.observe(usage.wall.as_secs_f64());
            cpu.observe(usage.cpu.as_secs_f64());
            memory.observe(usage.peak_memory as f64);
        }
        waited.iter().for_each(|&seconds| wait.observe(seconds as f64));
    }
}
