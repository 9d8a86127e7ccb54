use anyhow::Result;
use serde_json::json;

use super::Context;
use super::output::{self, note, say, table};
use crate::job::Entry;
use crate::text::{clip, plural};

/// List the entries in `processing` that no jobcell worker owns, and return them to `ready`
///
/// A dead jobcell worker's jobs come back by themselves. These were left by a PHP worker, or are still with one.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell recover --yes")]
pub struct Args {
    /// Return them; stop any PHP workers first, or their jobs will run twice
    #[arg(long)]
    yes: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let entries = context.queue().await?.unowned(self.yes).await?;
        let jobs = plural(entries.len(), "job");
        if self.yes {
            return context
                .report(&json!({ "recovered": entries.len() }), || say(format_args!("returned {jobs} to ready")));
        }
        let rows = entries.into_iter().map(|bytes| match Entry::parse(bytes, String::new) {
            Ok(entry) => [entry.uid.clone(), entry.class.clone(), clip(entry.params(), 60)],
            Err(malformed) => [malformed.uid.unwrap_or_default(), String::new(), malformed.reason],
        });
        if context.json() {
            return rows
                .into_iter()
                .try_for_each(|[uid, class, _]| output::json(&json!({ "uid": uid, "job_class": class })));
        }
        if rows.len() == 0 {
            note("every job in processing has an owner");
            return Ok(());
        }
        table(["UID", "CLASS", "PARAMS"], rows)?;
        note(format_args!(
            "{jobs} may be with a live PHP worker; if none is running, `jobcell recover --yes` returns them"
        ));
        Ok(())
    }
}
