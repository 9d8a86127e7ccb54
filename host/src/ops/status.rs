//! The state of a queue and its workers.

use anyhow::Result;
use serde::Serialize;

use crate::job::{Gate, Routes, normal_class};
use crate::store::queue::Counts;
use crate::store::registry::WorkerInfo;
use crate::store::{Queue, Registry};

const REASONS_SHOWN: usize = 20;

#[derive(Debug, Serialize)]
pub struct Status {
    pub queue: String,
    #[serde(flatten)]
    pub counts: Counts,
    /// The largest groups of held jobs.
    pub held_for: Vec<Held>,
    pub workers: Vec<WorkerInfo>,
}

#[derive(Debug, Serialize)]
pub struct Held {
    pub gate: Gate,
    pub reason: String,
    pub jobs: u64,
}

pub async fn status(registry: &Registry, queue: &Queue) -> Result<Status> {
    let (counts, workers) = (queue.counts().await?, workers_of(registry, queue).await?);
    let mut gates = queue.gates().await?;
    gates.retain(|(_, jobs)| *jobs > 0);
    gates.sort_by_key(|(_, jobs)| std::cmp::Reverse(*jobs));
    let held = |(gate, jobs): (Gate, u64)| {
        let refusal = match &gate {
            Gate::Handler(name) => refusal(&workers, name),
            _ => None,
        };
        Held { reason: refusal.unwrap_or_else(|| gate.reason()), gate, jobs }
    };
    let held_for = gates.into_iter().take(REASONS_SHOWN).map(held).collect();
    Ok(Status { queue: queue.prefix().to_owned(), counts, held_for, workers })
}

/// Why a job of this class would not start, if there is a reason.
pub async fn obstacle(registry: &Registry, queue: &Queue, class: &str) -> Result<Option<String>> {
    let (workers, snapshot) = (workers_of(registry, queue).await?, registry.snapshot().await?);
    let routes: Routes<&str> = snapshot.claims().collect();
    Ok(match routes.get(normal_class(class)) {
        None => Some(format!("no handler serves {class}; deploy one with `jobcell deploy`")),
        Some(_) if workers.is_empty() => {
            Some(format!("no worker serves {}; start one with `jobcell work`", queue.prefix()))
        }
        Some(handler) => refusal(&workers, handler),
    })
}

async fn workers_of(registry: &Registry, queue: &Queue) -> Result<Vec<WorkerInfo>> {
    let mut workers = registry.workers().await?;
    workers.retain(|worker| worker.queues.iter().any(|prefix| prefix == queue.prefix()));
    Ok(workers)
}

/// The reason that no worker serves a handler, if none does.
fn refusal(workers: &[WorkerInfo], handler: &str) -> Option<String> {
    let reasons: Option<Vec<_>> = workers.iter().map(|worker| worker.refusals.get(handler)).collect();
    reasons?.first().map(|reason| format!("no worker can serve {handler}: {reason}"))
}
