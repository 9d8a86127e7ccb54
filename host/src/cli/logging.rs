//! Log lines go to stderr from a thread of their own, so a slow reader never stalls a job or a heartbeat.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::context::GlobalFlags;

/// Lines past this many that are waiting to be written are dropped.
const BUFFERED_LINES: usize = 8192;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Dropping the guard writes out what is buffered.
pub fn start(flags: &GlobalFlags) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BUFFERED_LINES).finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer().with_writer(writer);
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = match flags.log_format {
        LogFormat::Text => lines.with_target(false).with_ansi(colour).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // `job` covers both jobcell's own lines and those of guests. Libraries would repeat guest text unescaped.
    let ours = Targets::new().with_target("job", flags.log_level).with_default(LevelFilter::OFF);
    tracing_subscriber::registry().with(lines).with(ours).init();
    guard
}
