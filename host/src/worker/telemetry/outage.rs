//! Logs a trouble once, and its length when it ends.

use std::time::{Duration, Instant};

use super::monitor::{Mark, Monitor};

#[derive(Default)]
pub struct Outage {
    monitor: Monitor,
    mark: Option<Mark>,
    began: Option<Instant>,
    last_error: String,
}

impl Outage {
    /// One that makes the worker unready while it lasts.
    pub fn watched(monitor: &Monitor) -> Self {
        Self { monitor: monitor.clone(), ..Self::default() }
    }

    /// Notes a failure, and returns how long to wait before trying again.
    pub fn failed(&mut self, doing: &str, error: &anyhow::Error) -> Duration {
        let error = format!("{error:#}");
        if error != self.last_error {
            tracing::warn!("cannot {doing}, and will keep trying: {}", crate::text::OneLine(&error));
            self.last_error = error;
        }
        self.mark.get_or_insert_with(|| self.monitor.mark_troubled());
        let length = self.began.get_or_insert_with(Instant::now).elapsed();
        (length / 2).clamp(Duration::from_millis(20), Duration::from_millis(500))
    }

    pub fn is_on(&self) -> bool {
        self.began.is_some()
    }

    pub fn succeeded(&mut self, doing: &str) {
        if let Some(began) = self.began.take() {
            (self.mark, self.last_error) = Default::default();
            tracing::info!("can {doing} again, after {:.1?}", began.elapsed());
        }
    }
}
