use anyhow::Result;
use serde_json::json;

use super::Context;
use super::output::say;
use crate::config::Rate;

/// Show or set how fast all workers together take jobs from a queue
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobcell limit 100/1m --queue mail\n  jobcell limit --clear --queue mail")]
pub struct Args {
    /// The most jobs in any window, as in 100/1m
    rate: Option<Rate>,
    /// Remove the limit
    #[arg(long, conflicts_with = "rate")]
    clear: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let queue = context.queue().await?;
        if self.clear || self.rate.is_some() {
            queue.set_rate(self.rate.map(|rate| rate.0)).await?;
        }
        let (prefix, rate) = (queue.prefix(), queue.counts().await?.rate.map(Rate));
        context.report(&json!({ "queue": prefix, "rate": rate }), || match rate {
            Some(rate) => say(format_args!("{prefix} is limited to {rate}")),
            None => say(format_args!("{prefix} has no limit")),
        })
    }
}
