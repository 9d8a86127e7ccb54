use anyhow::Result;

use super::{Context, deploy};
use crate::ops::handlers::rollback;

/// Switch every worker back to an earlier version of a handler
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobcell rollback mailer\n  jobcell rollback mailer --to 7")]
pub struct Args {
    /// The handler
    name: String,
    /// The version to run [default: the one that the current version replaced]
    #[arg(long, value_name = "VERSION")]
    to: Option<u32>,
    /// Take back classes that another handler now serves
    #[arg(long)]
    take_over: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let switched = rollback(&context.registry().await?, &self.name, self.to, self.take_over, None).await?;
        deploy::report(context, &switched, &format!("rolled {} back to version {}", self.name, switched.version))
    }
}
