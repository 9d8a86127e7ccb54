use anyhow::{Context as _, Result};
use jiff::Timestamp;

use super::Context;
use super::output::{self, table};
use crate::job::Batch;
use crate::text::ago;

/// See how far batches have got
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell batches list")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the newest hundred, unfinished ones first
    #[command(after_help = "Example:\n  jobcell batches list --json")]
    List,
    /// Show one batch
    #[command(after_help = "Example:\n  jobcell batches show ca60b4ead97a38a692f20145ff300bd0")]
    Show {
        /// The id that `push --batch` printed
        id: String,
    },
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let queue = context.queue().await?;
        let batches = match self.action.unwrap_or(Action::List) {
            Action::List => queue.batches(100).await?,
            Action::Show { id } => {
                vec![
                    queue
                        .batch(&id)
                        .await?
                        .with_context(|| format!("there is no batch {id}; a finished one is kept for a day"))?,
                ]
            }
        };
        if context.json() {
            return batches.iter().try_for_each(output::json);
        }
        let row = |batch: &Batch| {
            let began = ago(Timestamp::from_millisecond(batch.created_at).unwrap_or_default(), queue.now());
            let [total, done, failed] = [batch.total, batch.done, batch.failed].map(|count| count.to_string());
            [batch.id.clone(), batch.state().to_owned(), total, done, failed, began]
        };
        table(["BATCH", "STATE", "TOTAL", "DONE", "FAILED", "PUSHED"], batches.iter().map(row))
    }
}
