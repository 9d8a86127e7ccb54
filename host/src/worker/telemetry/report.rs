//! What is told of a job when its reservation ends: to the log, the metrics, the charts and listeners.

use std::sync::Arc;

use jiff::Timestamp;

use crate::job::{End, Entry, Event, Failure, Happening, Kind, Trace, Usage, Verdict};
use crate::text::clip;
use crate::worker::handlers::{Handler, LoadedVersion};

/// What the settlement does not say about a run.
pub struct Run {
    pub usage: Usage,
    /// With the first line of its message.
    pub failure: Option<(Kind, String)>,
}

impl Run {
    pub fn new(verdict: &Verdict, usage: Usage) -> Self {
        let mut run = Self { usage, failure: None };
        if let Verdict::Failed(failure) | Verdict::Displaced(failure) = verdict {
            run.set_failure(failure);
        }
        run
    }

    pub fn set_failure(&mut self, failure: &Failure) {
        self.failure = Some((failure.kind, headline(&failure.message)));
    }
}

fn headline(message: &str) -> String {
    clip(message.lines().next().unwrap_or_default(), 300)
}

pub struct Report<'a> {
    /// `None` if it could not be read.
    pub entry: Option<&'a Entry>,
    pub uid: &'a str,
    pub end: &'a End,
    /// These are for a job that ran.
    pub served_by: Option<(&'a Handler, &'a Arc<LoadedVersion>)>,
    pub run: Option<&'a Run>,
}

impl Report<'_> {
    pub fn happening(&self) -> Happening {
        match self.end {
            End::Ack => Happening::Done,
            End::Release { .. } if self.run.is_some_and(|run| run.failure.is_some()) => Happening::Retry,
            End::Release { .. } => Happening::Snoozed,
            End::Discard(_) => Happening::Dead,
            End::Hold(_) | End::ClaimKey { .. } => Happening::Held,
            End::PutBack { .. } | End::SetAside { .. } => Happening::Interrupted,
            End::Cancel => Happening::Cancelled,
            End::Forward => Happening::Forwarded,
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        match self.end {
            End::Discard(letter) => Some(letter.kind),
            End::SetAside { .. } => None,
            _ => self.run?.failure.as_ref().map(|(kind, _)| *kind),
        }
    }

    fn reason(&self) -> Option<String> {
        match self.end {
            End::Discard(letter) => Some(headline(&letter.message)),
            End::Hold(lane) => Some(lane.reason()),
            _ => self.run?.failure.as_ref().map(|(_, reason)| reason.clone()),
        }
    }

    pub fn handler(&self) -> &str {
        self.served_by.map_or("", |(handler, _)| &handler.name)
    }

    pub fn log(&self) {
        let (uid, class) = (self.uid, self.entry.map(|entry| &entry.class));
        let attempt = self.run.and(self.entry).map(|entry| entry.attempts.saturating_add(1));
        let traceparent = self.entry.and_then(|entry| entry.trace.as_ref()).map(Trace::as_str);
        let version = self.served_by.map(|(_, version)| version.number());
        macro_rules! log {
            ($level:ident, $($message:tt)*) => {
                tracing::$level!(
                    uid, class, attempt, version, traceparent,
                    kind = self.kind().map(tracing::field::display), reason = self.reason(), $($message)*
                )
            };
        }
        match (self.happening(), self.end) {
            (Happening::Retry, _) if self.served_by.is_some_and(|(handler, version)| handler.is_canary(version)) => {
                log!(warn, "job failed on the canary, and will run on the stable version");
            }
            (Happening::Retry, End::Release { delay, .. }) => {
                log!(warn, "job failed, and will be retried in {delay:.1?}")
            }
            (_, End::SetAside { .. }) => log!(warn, "job was stopped, and will start again with no attempt spent"),
            (Happening::Dead, _) => log!(error, "job failed, and is now a dead letter"),
            (Happening::Cancelled, _) => log!(info, "job was cancelled"),
            (happening, _) => log!(debug, "job is {happening}"),
        }
    }

    pub fn event(&self, now: Timestamp) -> Event {
        let usage = self.run.map(|run| run.usage);
        Event {
            event: self.happening(),
            uid: Some(self.uid.to_owned()),
            kind: self.kind(),
            message: self.reason(),
            wall_us: usage.map(|usage| usage.wall.as_micros() as u64),
            cpu_us: usage.map(|usage| usage.cpu.as_micros() as u64),
            peak_memory: usage.map(|usage| usage.peak_memory),
            ..started(self.entry, self.served_by, now)
        }
    }
}

/// The event for the start of a job, which others build on.
pub fn started(entry: Option<&Entry>, served_by: Option<(&Handler, &Arc<LoadedVersion>)>, now: Timestamp) -> Event {
    Event {
        at: now,
        uid: entry.map(|entry| entry.uid.clone()),
        job_class: entry.map(|entry| entry.class.clone()),
        handler: served_by.map(|(handler, _)| handler.name.clone()),
        version: served_by.map(|(_, version)| version.number()),
        attempt: served_by.and(entry).map(|entry| entry.attempts.saturating_add(1)),
        traceparent: entry.and_then(|entry| entry.trace.as_ref()).map(Trace::to_string),
        ..Event::default()
    }
}
