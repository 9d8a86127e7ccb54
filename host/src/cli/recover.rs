use anyhow::Result;
use serde_json::json;

use super::Context;
use super::output::{self, note, say, table};
use crate::store::queue::JobSnapshot;
use crate::text::{clip, plural};

/// List the jobs in `processing` that no live jobcell worker owns, and return them to `ready`
///
/// A dead jobcell worker's jobs also come back by themselves, once another runs. The rest were left by a PHP worker, or are
/// still with one.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell recover --yes")]
pub struct Args {
    /// Return them; stop any PHP workers first, or their jobs will run twice
    #[arg(long)]
    yes: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let queue = context.queue().await?;
        if self.yes {
            let mut jobs = queue.unowned(true).await?.len();
            for consumer in queue.expired_consumers().await? {
                jobs += queue.recover(&consumer).await?;
            }
            return context.report(&json!({ "recovered": jobs }), || {
                say(format_args!("returned {} to ready", plural(jobs, "job")))
            });
        }
        let (abandoned, unowned) = (queue.abandoned().await?, queue.unowned(false).await?);
        let rows = Vec::from_iter(abandoned.iter().chain(&unowned).map(row));
        if context.json() {
            return rows
                .iter()
                .try_for_each(|[uid, class, _]| output::json(&json!({ "uid": uid, "job_class": class })));
        }
        if rows.is_empty() {
            note("every job in processing has an owner");
            return Ok(());
        }
        table(["UID", "CLASS", "PARAMS"], rows)?;
        let [dead, php] = [&abandoned, &unowned].map(|jobs| plural(jobs.len(), "job"));
        if !abandoned.is_empty() {
            note(format_args!("a worker that has gone silent has {dead}; `jobcell recover --yes` returns them"));
        }
        if !unowned.is_empty() {
            note(format_args!(
                "{php} may be with a live PHP worker; if none is running, `jobcell recover --yes` returns them"
            ));
        }
        Ok(())
    }
}

fn row(job: &JobSnapshot) -> [String; 3] {
    match &job.entry {
        Ok(entry) => [entry.uid.clone(), entry.class.clone(), clip(entry.params(), 60)],
        Err(malformed) => [malformed.uid.clone().unwrap_or_default(), String::new(), malformed.reason.clone()],
    }
}
