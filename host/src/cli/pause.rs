use anyhow::Result;
use serde_json::json;

use super::output::say;
use super::{Context, deploy};
use crate::ops::handlers::set_paused;

#[derive(clap::Args)]
pub struct Args {
    /// This handler, on every queue, and not the queue
    #[arg(long, value_name = "NAME")]
    handler: Option<String>,
}

impl Args {
    pub async fn run(self, context: &Context, paused: bool) -> Result<()> {
        let verb = if paused { "paused" } else { "resumed" };
        if let Some(name) = &self.handler {
            let switched = set_paused(&context.registry().await?, name, paused).await?;
            return deploy::report(context, &switched, &format!("{verb} {name}"));
        }
        for queue in context.queues().await? {
            queue.set_paused(paused).await?;
            let prefix = queue.prefix();
            context.report(&json!({ "queue": prefix, "paused": paused }), || say(format_args!("{verb} {prefix}")))?;
        }
        Ok(())
    }
}
