use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::Context;
use super::build::LanguageFlag;
use super::engines::Engines;
use super::manifest_flags::ManifestFlags;
use super::output::{note, say, spinner};
use crate::job::Pattern;
use crate::ops::deploy::{Options, deploy};
use crate::ops::handlers::Switched;
use crate::project::Source;
use crate::text::{OneLine, plural};

/// Build a handler and switch every worker to it, with no restart
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  jobcell deploy\n  jobcell deploy greet.ts --class greet\n  jobcell deploy mailer.wasm --class 'App\\Jobs\\SendEmail' --timeout 2m"
)]
pub struct Args {
    /// A handler's folder, one script, a component, or a file from `jobcell build`
    #[arg(value_name = "FILE|DIR", default_value = ".")]
    source: PathBuf,
    /// A class to serve; repeatable, and a trailing * matches a prefix
    #[arg(long = "class", value_name = "CLASS")]
    classes: Vec<Pattern>,
    /// Take classes that another handler serves
    #[arg(long)]
    take_over: bool,
    /// Try it on this share of the jobs, until `handlers promote` or `rollback`
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    canary: Option<u8>,
    #[command(flatten)]
    language: LanguageFlag,
    #[command(flatten)]
    keys: ManifestFlags,
}

fn parse_percent(text: &str) -> Result<u8> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|percent| (1..100).contains(percent));
    percent.context("give a whole percentage from 1% to 99%")
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        context.note_source(&self.source);
        let source = Source::new(&self.source, self.language.lang)?;
        let manifest = self.keys.apply(&source.manifest()?, &self.classes)?;
        // Before a build that may be long.
        manifest.check()?;
        let (built, registry) = (source.build().await?, context.registry().await?);
        let artifact = built.artifact(&Engines { context, target: Some(&registry) }).await?;
        let options =
            Options { take_over: self.take_over, canary: self.canary, stop: super::signals::shutdown()?.drain };
        let spinner = spinner();
        let switched =
            deploy(&registry, &artifact, manifest, &options, |step| spinner.set_message(step.to_owned())).await;
        spinner.finish_and_clear();
        let switched = switched?;
        let share = self.canary.map(|percent| format!(" as a canary for {percent}% of its jobs")).unwrap_or_default();
        report(context, &switched, &format!("deployed {} version {}{share}", switched.handler, switched.version))
    }
}

/// Says what changed, and how many workers have followed.
pub fn report(context: &Context, switched: &Switched, what: &str) -> Result<()> {
    for refusal in &switched.refusals {
        note(format_args!("warning: not served by {}", OneLine(refusal)));
    }
    context.report(switched, || match switched.workers {
        0 => say(format_args!("{what}; no worker is running, so this takes effect when one starts")),
        workers => say(format_args!("{what} on {}", plural(workers, "worker"))),
    })
}
