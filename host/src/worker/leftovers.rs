//! What a worker that stops when its queues are empty has had to leave in them.

use anyhow::{Result, bail};

use super::handlers::Catalog;
use crate::store::Queue;

/// Fails if jobs are left only since this worker cannot serve their handler.
pub async fn check_none_is_left(queue: &Queue, catalog: &Catalog) -> Result<()> {
    let (gates, counts) = (queue.gates().await?, queue.counts().await?);
    let held = gates.iter().filter(|(_, jobs)| *jobs > 0).filter_map(|(gate, _)| catalog.handler_at(gate));
    let unread = catalog.handlers().filter(|_| catalog.handlers().len() == 1 && counts.ready > 0);
    match held.chain(unread).filter(|_| !counts.paused).find_map(|it| Some((&it.name, it.refusal()?))) {
        Some((name, reason)) => {
            bail!("jobs are left in {}, since this worker cannot serve {name}: {reason}", queue.prefix())
        }
        None => Ok(()),
    }
}
