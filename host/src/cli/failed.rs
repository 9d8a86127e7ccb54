use anyhow::{Result, ensure};
use serde_json::json;

use super::output::{self, bar, note, say, table};
use super::{Context, wrong_call};
use crate::ops::dead_letters::{self, Filter, Opened, Remedy, Search, Tally};
use crate::store::Queue;
use crate::store::queue::DeadJob;
use crate::text::{Lines, ago, clip, plural};

/// See, retry and forget dead letters
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell failed list")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List dead letters, newest first
    #[command(after_help = "Example:\n  jobcell failed list --kind timeout --newer-than 1h")]
    List {
        /// The most to list [default: 50, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show one dead letter in full
    #[command(after_help = "Example:\n  jobcell failed show ca60b4ead97a38a692f20145ff300bd0")]
    Show {
        /// The job's uid
        uid: String,
    },
    /// Run jobs again, with the same uid and all their attempts
    #[command(
        after_help = "Examples:\n  jobcell failed retry --all\n  jobcell failed retry --handler mailer --version 7 --dry-run"
    )]
    Retry(Choice),
    /// Delete dead letters
    #[command(after_help = "Example:\n  jobcell failed forget --older-than 30d")]
    Forget(Choice),
}

#[derive(clap::Args)]
struct Choice {
    /// The jobs' uids
    #[arg(value_name = "UID", conflicts_with = "all")]
    uids: Vec<String>,
    /// Every dead letter, or every one that the filters match
    #[arg(long)]
    all: bool,
    /// Say how many, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self.action.unwrap_or(Action::List { limit: None, filter: Filter::default() }) {
            Action::List { limit, filter } => list(context, &filter, limit).await,
            Action::Show { uid } => {
                let opened = dead_letters::open_one(&context.queue().await?, &uid).await?;
                context.report(&opened, || show(&opened))
            }
            Action::Retry(choice) => choice.apply(context, Remedy::Retry).await,
            Action::Forget(choice) => choice.apply(context, Remedy::Forget).await,
        }
    }
}

async fn list(context: &Context, filter: &Filter, limit: Option<usize>) -> Result<()> {
    let queue = context.queue().await?;
    let mut left = limit.unwrap_or(if context.json() { usize::MAX } else { 50 });
    let (mut search, mut rows, mut more) = (Search::begin(&queue, filter, true).await?, Vec::new(), false);
    while !more && let Some(mut letters) = search.next_page().await? {
        more = letters.len() > left;
        letters.truncate(left);
        left -= letters.len();
        if context.json() {
            for group in Queue::dead_groups(&letters) {
                dead_letters::open(&queue, group).await?.iter().try_for_each(output::json)?;
            }
        } else {
            rows.extend(letters.into_iter().map(|DeadJob { place, letter, .. }| {
                let message = clip(letter.message.lines().next().unwrap_or_default(), 80);
                let class = letter.job_class.unwrap_or_default();
                [place.id, ago(letter.failed_at, queue.now()), class, letter.kind.to_string(), message]
            }));
        }
    }
    if !rows.is_empty() {
        table(["UID", "FAILED", "CLASS", "KIND", "MESSAGE"], rows)?;
    } else if !context.json() {
        note("no dead letters");
    }
    if more && limit.is_none() {
        note("there are more; raise --limit, or filter them");
    }
    Ok(())
}

fn show(opened: &Opened) -> Result<()> {
    output::fields(opened.facts())?;
    for (title, text) in opened.sections() {
        say(format_args!("\n{title}:\n  {}", Lines(&text.trim_matches('\n').replace('\n', "\n  "))))?;
    }
    Ok(())
}

impl Choice {
    async fn apply(self, context: &Context, remedy: Remedy) -> Result<()> {
        let filtered = self.filter != Filter::default();
        ensure!(self.uids.is_empty() == (self.all || filtered), wrong_call("give uids, or else --all or filters"));
        let queue = context.queue().await?;
        let tally = if self.uids.is_empty() {
            let bar = bar("dead letters", queue.counts().await?.dead);
            dead_letters::apply_to_all(&queue, &self.filter, remedy, self.dry_run, |seen| bar.set_position(seen))
                .await?
        } else {
            let (mut letters, mut tally) = (Vec::new(), Tally::default());
            for uid in &self.uids {
                letters.push(dead_letters::find(&queue, uid).await?);
            }
            tally.apply(&queue, remedy, &letters, self.dry_run).await?;
            tally
        };
        let (key, verb) = match (remedy, self.dry_run) {
            (Remedy::Retry, false) => ("retried", "retried"),
            (Remedy::Retry, true) => ("retried", "would retry"),
            (Remedy::Forget, false) => ("forgotten", "forgot"),
            (Remedy::Forget, true) => ("forgotten", "would forget"),
        };
        let report = json!({ key: tally.changed, "matched": tally.matched, "dry_run": self.dry_run });
        context.report(&report, || say(format_args!("{verb} {}", plural(tally.changed, "job"))))?;
        if remedy == Remedy::Retry && tally.changed < tally.matched {
            let left = format!(
                "left {} whose entry cannot be read; push a corrected job, and forget the letter",
                tally.matched - tally.changed
            );
            ensure!(self.uids.is_empty(), left);
            note(left);
        }
        Ok(())
    }
}
