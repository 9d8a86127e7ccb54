//! The state of a queue and its workers.

use anyhow::Result;
use serde::Serialize;

use crate::job::{Gate, normal_class};
use crate::store::queue::Counts;
use crate::store::registry::{Snapshot, WorkerInfo};
use crate::store::{Queue, Registry};
use crate::text::plural;

const REASONS_SHOWN: usize = 20;

#[derive(Debug, Serialize)]
pub struct Status {
    pub queue: String,
    #[serde(flatten)]
    pub counts: Counts,
    /// How long the next ready job has been due.
    pub oldest_seconds: Option<u64>,
    /// The largest groups of held jobs.
    pub held_for: Vec<Held>,
    /// Those in `processing` whose worker's lease has run out.
    pub abandoned: usize,
    pub workers: Vec<WorkerInfo>,
}

impl Status {
    /// What is amiss with jobs that are not held, each with a name for the kind of trouble.
    pub fn troubles(&self) -> impl Iterator<Item = (&'static str, String)> {
        let (queue, jobs) = (&self.queue, |count: u64| (count > 0).then(|| plural(count, "job")));
        let unowned = jobs(self.counts.unowned).map(|jobs| {
            format!("no jobcell worker owns {jobs} in {queue}; if no PHP worker runs, `jobcell recover --yes`")
        });
        let abandoned = jobs(self.abandoned as u64).map(|jobs| {
            format!("a worker that has gone silent has {jobs} of {queue}; another will return them, as does `jobcell recover --yes`")
        });
        let misdated = jobs(self.counts.misdated).map(|jobs| format!("{queue} has {jobs} due {}", Counts::MISDATED));
        let troubles = [("unowned", unowned), ("unowned", abandoned), ("delayed", misdated)];
        troubles.into_iter().filter_map(|(kind, trouble)| Some((kind, trouble?)))
    }
}

#[derive(Debug, Serialize)]
pub struct Held {
    pub gate: Gate,
    pub reason: String,
    pub jobs: u64,
    /// Whether they would wait for ever if no one did anything.
    pub needs_a_person: bool,
}

pub async fn status(registry: &Registry, queue: &Queue) -> Result<Status> {
    let (counts, workers) = (queue.counts().await?, workers_of(registry, queue).await?);
    let oldest_seconds = queue.oldest_wait().await?.map(|wait| wait.as_secs());
    let mut gates = queue.gates().await?;
    gates.push((Gate::Room, queue.set_aside().await?));
    gates.retain(|(_, jobs)| *jobs > 0);
    gates.sort_by_key(|(_, jobs)| std::cmp::Reverse(*jobs));
    gates.truncate(REASONS_SHOWN);
    let snapshot = if gates.is_empty() { Snapshot::default() } else { registry.snapshot().await? };
    let held = |(gate, jobs): (Gate, u64)| {
        let stopped = gate.handler().and_then(|name| stoppage(&snapshot, &workers, name));
        let is_full = |name: &&str| workers.iter().any(|worker| worker.waiting_for_storage.contains(*name));
        let full =
            gate.handler().filter(is_full).map(|name| format!("the kept results of {name} fill its `max_stored`"));
        let limited = full.or_else(|| limits(&snapshot, &gate));
        let needs_a_person = stopped.is_some() || matches!(gate, Gate::Class(_) | Gate::Room);
        Held { reason: stopped.or(limited).unwrap_or_else(|| gate.reason()), gate, jobs, needs_a_person }
    };
    let held_for = gates.into_iter().map(held).collect();
    let abandoned = if counts.expired_leases > 0 { queue.abandoned().await?.len() } else { 0 };
    Ok(Status { queue: queue.prefix().to_owned(), counts, oldest_seconds, held_for, abandoned, workers })
}

/// Why a job of this class would not start, if there is a reason.
pub async fn obstacle(registry: &Registry, queue: &Queue, class: &str) -> Result<Option<String>> {
    let (workers, snapshot) = (workers_of(registry, queue).await?, registry.snapshot().await?);
    Ok(match snapshot.routes().get(normal_class(class)) {
        None => Some(format!("no handler serves {class}; deploy one with `jobcell deploy`")),
        Some(_) if workers.is_empty() => {
            Some(format!("no worker serves {}; start one with `jobcell work`", queue.prefix()))
        }
        Some(_) if queue.counts().await?.paused => Some(format!("{} is paused; see `jobcell resume`", queue.prefix())),
        Some(handler) => stoppage(&snapshot, &workers, handler),
    })
}

async fn workers_of(registry: &Registry, queue: &Queue) -> Result<Vec<WorkerInfo>> {
    let mut workers = registry.workers().await?;
    workers.retain(|worker| worker.queues.iter().any(|prefix| prefix == queue.prefix()));
    Ok(workers)
}

fn limits(snapshot: &Snapshot, gate: &Gate) -> Option<String> {
    let handler = gate.handler()?;
    let class = if let Gate::HandlerClass(_, class) = gate { format!(", for {class}") } else { String::new() };
    let limited = snapshot.handlers.get(handler)?.current().manifest.limits().hold_at(gate);
    limited.then(|| format!("waiting under the limits of handler {handler}{class}"))
}

/// The reason that no worker runs a handler's jobs, if none does.
fn stoppage(snapshot: &Snapshot, workers: &[WorkerInfo], handler: &str) -> Option<String> {
    if snapshot.handlers.get(handler)?.paused {
        return Some(format!("handler {handler} is paused; see `jobcell resume --handler {handler}`"));
    }
    let reasons: Option<Vec<_>> = workers.iter().map(|worker| worker.refusals.get(handler)).collect();
    reasons?.first().map(|reason| format!("no worker can serve {handler}: {reason}"))
}
