use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;

use super::Context;
use super::output::{note, say};
use crate::job::{Event, Happening, Pattern};
use crate::ops::events::follow;
use crate::text::{OneLine, roughly};

/// Follow jobs and deploys as they happen
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobcell events\n  jobcell events --failures --class 'mail.*' --json")]
pub struct Args {
    /// Only jobs of this class; a trailing * matches a prefix
    #[arg(long)]
    class: Option<Pattern>,
    /// Only jobs that failed
    #[arg(long)]
    failures: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let emit = |event: &Event| {
            if self.wants(event) { context.report(event, || say(OneLine(&line(event)))) } else { Ok(()) }
        };
        follow(&context.registry().await?, &context.queues().await?, |news| note(news), emit).await
    }

    fn wants(&self, event: &Event) -> bool {
        let class = event.job_class.as_deref().unwrap_or_default();
        let job_matches = self.class.as_ref().is_none_or(|pattern| pattern.matches(class))
            && (!self.failures || event.kind.is_some());
        job_matches || event.event == Happening::Handler
    }
}

fn line(event: &Event) -> String {
    let mut line = format!("{:.3} {:<11}", event.at, event.event.to_string());
    let handler =
        event.handler.as_ref().map(|name| event.version.map_or(name.clone(), |version| format!("{name} v{version}")));
    let took = event.wall_us.map(|micros| roughly(Duration::from_micros(micros)));
    let kind = event.kind.map(|kind| format!("({kind})"));
    for part in [&event.uid, &event.job_class, &handler, &took, &kind, &event.message].into_iter().flatten() {
        let _ = write!(line, " {part}");
    }
    line
}
