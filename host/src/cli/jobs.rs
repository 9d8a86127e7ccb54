use anyhow::Result;

use super::Context;
use super::output::{self, note, table};
use crate::ops::jobs::{self, JobView};
use crate::store::queue::{JobState, PeekCursor};
use crate::text::clip;

/// See and cancel single jobs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell jobs list --state delayed")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the jobs that have not ended, those that will run first at the top
    #[command(after_help = "Example:\n  jobcell jobs list --state held --limit 100")]
    List {
        /// Only jobs in this state
        #[arg(long)]
        state: Option<JobState>,
        /// The most to list in each state
        #[arg(long, value_name = "N", default_value = "20")]
        limit: usize,
    },
    /// Show where a job is, with its progress or its result
    #[command(after_help = "Example:\n  jobcell jobs show ca60b4ead97a38a692f20145ff300bd0")]
    Show {
        /// The job's uid
        uid: String,
    },
    /// Keep a job from starting, or stop it if it is running; it is not retried
    #[command(after_help = "Example:\n  jobcell jobs cancel ca60b4ead97a38a692f20145ff300bd0")]
    Cancel {
        /// The job's uid
        uid: String,
    },
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self.action {
            Action::List { state, limit } => list(context, state, limit).await,
            Action::Cancel { uid } => {
                let (queue, registry) = (context.queue().await?, context.registry().await?);
                // A producer's ACL may keep it from the registry, and it can still cancel its own jobs.
                jobs::cancel(&queue, &registry.snapshot().await.unwrap_or_default(), uid.as_str().into()).await?;
                context
                    .report(&serde_json::json!({ "cancelled": uid }), || output::say(format_args!("cancelled {uid}")))
            }
            Action::Show { uid } => {
                let job = jobs::find(&context.queue().await?, &uid).await?;
                context.report(&job, || show(&job))
            }
        }
    }
}

async fn list(context: &Context, state: Option<JobState>, limit: usize) -> Result<()> {
    let (queue, mut rows) = (context.queue().await?, Vec::new());
    for place in state
        .map_or(vec![JobState::Processing, JobState::Ready, JobState::Held, JobState::Delayed], |place| vec![place])
    {
        let (mut seen, mut cursor) = (0, PeekCursor::default());
        while seen < limit
            && let page @ [_, ..] = &*jobs::page(&queue, place, &mut cursor, (limit - seen).min(500)).await?
        {
            seen += page.len();
            if context.json() {
                page.iter().try_for_each(output::json)?;
            } else {
                rows.extend(page.iter().map(row));
            }
        }
    }
    if !rows.is_empty() {
        table(["UID", "STATE", "CLASS", "PARAMS", "NOTE"], rows)?;
    } else if !context.json() {
        note("no jobs");
    }
    Ok(())
}

fn row(job: &JobView) -> [String; 5] {
    let due = job.due_at.map(|time| format!("due {time:.0}"));
    let note = job.reason.clone().or(due).or(job.progress.as_ref().map(ToString::to_string));
    let params = clip(job.params.as_ref().map_or("", |params| params.get()), 40);
    [job.uid.clone(), job.state.clone(), job.job_class.clone().unwrap_or_default(), params, note.unwrap_or_default()]
}

fn show(job: &JobView) -> Result<()> {
    fn text(value: Option<impl ToString>) -> Option<String> {
        value.as_ref().map(ToString::to_string)
    }
    output::fields([
        ("uid", Some(job.uid.clone())),
        ("state", Some(job.state.clone())),
        ("class", job.job_class.clone()),
        ("attempts", text(job.attempts)),
        ("due", job.due_at.map(|time| format!("{time:.0}"))),
        ("reason", job.reason.clone()),
        ("progress", text(job.progress.as_ref())),
        ("params", text(job.params.as_ref())),
        ("result", text(job.result.as_ref())),
    ])
}
