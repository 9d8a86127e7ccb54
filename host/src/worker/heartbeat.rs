//! Renews one lease, and returns the jobs of workers whose leases have run out.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::telemetry::Outage;
use crate::store::Queue;
use crate::store::queue::{Counts, Lease, LeaseLost};

/// Returns when the lease is lost.
pub async fn run(lease: &Lease, length: Duration, outage: Outage) {
    let queue = lease.queue();
    // On a connection of its own, a renewal never waits behind a large batch.
    let own = queue.with_connection(queue.redis().dedicated().with_timeout(length / 4));
    let (found, expired) = watch::channel(Vec::new());
    tokio::select! {
        () = renew(lease.with_connection(&own), length, outage, found) => {}
        () = recover(queue, expired) => {}
    }
}

async fn renew(lease: Lease, length: Duration, mut outage: Outage, found: watch::Sender<Vec<String>>) {
    const DOING: &str = "renew the lease";
    let (mut unbroken_since, mut renewed_at) = (Instant::now(), Instant::now());
    let (mut pause, mut has_misdated) = (length / 4, false);
    loop {
        let jobs = lease.last_renewal().misdated;
        if !std::mem::replace(&mut has_misdated, jobs > 0) && jobs > 0 {
            tracing::warn!(jobs, queue = lease.queue().prefix(), "jobs are due {}", Counts::MISDATED);
        }
        tokio::time::sleep(pause).await;
        match lease.renew().await {
            Ok(expired) => {
                if outage.is_on() || renewed_at.elapsed() > length * 3 / 4 {
                    unbroken_since = Instant::now();
                }
                outage.succeeded(DOING);
                (renewed_at, pause) = (Instant::now(), length / 4);
                // After an outage every lease has run out. Others get as long to renew as they ever do.
                if unbroken_since.elapsed() >= length && !expired.is_empty() {
                    found.send_replace(expired);
                }
            }
            Err(error) if error.is::<LeaseLost>() => return,
            Err(error) => pause = outage.failed(DOING, &error).min(length / 4),
        }
    }
}

async fn recover(queue: &Queue, mut expired: watch::Receiver<Vec<String>>) {
    while expired.changed().await.is_ok() {
        let consumers = expired.borrow_and_update().clone();
        for consumer in consumers {
            match queue.recover(&consumer).await {
                Ok(0) => {}
                Ok(jobs) => tracing::warn!(jobs, queue = queue.prefix(), "recovered the jobs of a worker that is gone"),
                Err(error) => tracing::warn!("cannot recover the jobs of a worker that is gone: {error:#}"),
            }
        }
    }
}
