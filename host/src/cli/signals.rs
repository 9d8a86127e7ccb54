//! The first signal to stop drains a worker, and the second ends its grace.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::worker::Shutdown;

pub fn shutdown() -> Result<Shutdown> {
    let shutdown = Shutdown::default();
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::user_defined2()] {
        let (mut signals, Shutdown { drain, abort }) = (signal(kind)?, shutdown.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if drain.is_cancelled() { abort.cancel() } else { drain.cancel() }
            }
        });
    }
    Ok(shutdown)
}
