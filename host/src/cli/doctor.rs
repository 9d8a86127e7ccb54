use anyhow::{Result, ensure};

use super::Context;
use super::output::say;
use crate::ops::doctor::{Checkup, Level};
use crate::text::{OneLine, plural};

/// Check Redis, the queue and this machine, and say how to fix what is wrong
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell doctor --redis rediss://worker:PASSWORD@redis.internal")]
pub struct Args {}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut checkup = Checkup::default();
        if let Some(registry) = checkup.require("connection", context.registry().await) {
            let queues = checkup.require("queue", context.queues().await);
            checkup.redis(&registry, &queues.unwrap_or_default(), context.file()?).await;
        }
        checkup.machine().await;
        for finding in &checkup.findings {
            let level = match finding.level {
                Level::Ok => "ok",
                Level::Unknown => "unknown",
                Level::Warning => "warning",
                Level::Problem => "PROBLEM",
            };
            context.report(finding, || {
                say(format_args!("{level:<8} {:<12} {}", finding.check, OneLine(&finding.message)))
            })?;
        }
        let problems = checkup.findings.iter().filter(|finding| finding.level == Level::Problem).count();
        ensure!(problems == 0, "found {}", plural(problems, "problem"));
        Ok(())
    }
}
