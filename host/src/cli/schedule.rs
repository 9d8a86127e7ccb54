use anyhow::{Result, ensure};
use serde_json::json;

use super::output::{self, say, table};
use super::{Context, push, wrong_call};
use crate::config::{Missed, Period, Schedule, Timing};
use crate::store::queue::Scheduled;

/// Add, list and remove recurring jobs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell schedule add nightly report --cron '30 2 * * *' --zone Europe/Berlin")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    Add(Add),
    /// List the schedules, the soonest first
    #[command(after_help = "Example:\n  jobcell schedule list")]
    List,
    /// Remove a schedule
    #[command(after_help = "Example:\n  jobcell schedule remove nightly")]
    Remove {
        /// The schedule
        name: String,
    },
}

/// Add a schedule, or replace the one with its name
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobcell schedule add nightly report --cron '30 2 * * *' --zone Europe/Berlin\n  \
                        jobcell schedule add poll feed.fetch '{\"feed\":7}' --every 5m --unique")]
struct Add {
    /// The schedule's name
    name: String,
    /// The class of its jobs
    class: String,
    /// Their params, as JSON
    params: Option<String>,
    /// Minute, hour, day, month and weekday, with seconds first if there are six
    #[arg(long, value_name = "LINE", required_unless_present = "every")]
    cron: Option<String>,
    /// The time zone of the cron line
    #[arg(long, default_value = "UTC")]
    zone: String,
    /// An interval, in place of a cron line
    #[arg(long, value_name = "TIME", conflicts_with_all = ["cron", "zone"])]
    every: Option<Period>,
    /// What to do about ticks that pass while no worker runs
    #[arg(long, default_value = "once")]
    missed: Missed,
    /// Add nothing while the job of an earlier tick is waiting or running
    #[arg(long)]
    unique: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self.action.unwrap_or(Action::List) {
            Action::Add(add) => add.run(context).await,
            Action::List => print(context, &context.queue().await?.schedules().await?),
            Action::Remove { name } => {
                let found = context.queue().await?.remove_schedule(&name, None).await?;
                ensure!(found, "there is no schedule `{name}`; `jobcell schedule list` shows them");
                context.report(&json!({ "removed": name }), || say(format_args!("removed {name}")))
            }
        }
    }
}

impl Add {
    async fn run(self, context: &Context) -> Result<()> {
        let Self { name, class, params, cron, zone, every, missed, unique } = self;
        let timing = every.map_or_else(|| Timing::Cron { line: cron.unwrap_or_default(), zone }, Timing::Every);
        timing.check().map_err(wrong_call)?;
        let params = push::new_job(&class, params.as_deref())?.params().to_owned();
        let (schedule, queue) =
            (Schedule { name, timing, job_class: class, params, missed, unique }, context.queue().await?);
        queue.set_schedule(&schedule).await?;
        let mut stored = queue.schedules().await?;
        stored.retain(|stored| stored.schedule.name == schedule.name);
        print(context, &stored)
    }
}

fn print(context: &Context, schedules: &[Scheduled]) -> Result<()> {
    if context.json() {
        return schedules.iter().try_for_each(output::json);
    }
    let row = |Scheduled { schedule, next_at, .. }: &Scheduled| {
        [schedule.name.clone(), schedule.timing.to_string(), schedule.job_class.clone(), format!("{next_at:.0}")]
    };
    table(["SCHEDULE", "WHEN", "CLASS", "NEXT"], schedules.iter().map(row))
}
