use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use serde_json::json;

use super::build::LanguageFlag;
use super::engines::Engines;
use super::manifest_flags::ManifestFlags;
use super::output::{self, note, spinner};
use super::{Context, wrong_call};
use crate::config::{EffectiveConfig, Manifest, OperatorFile, Period};
use crate::job::{Entry, JobResult, Outcome, Pattern, Verdict, random_uid};
use crate::project::Source;
use crate::sandbox::{Attempt, LocalServices, Owner, Sandbox, Unshared};
use crate::share::HandlerId;
use crate::text::{Lines, OneLine, clip, roughly};

/// Run one job in the real sandbox, with no Redis
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell run examples/markdown --class markdown.render '{\"markdown\":\"# Hi\"}'")]
pub struct Args {
    /// A handler's folder, one script, a component, or a file from `jobcell build`
    #[arg(value_name = "FILE|DIR", default_value = ".")]
    source: PathBuf,
    /// The job's params, as JSON
    params: Option<String>,
    /// The job's class [default: the handler's, if it has just one]
    #[arg(long)]
    class: Option<String>,
    /// Replay this dead letter; it is read from Redis and stays there
    #[arg(long, value_name = "UID", conflicts_with_all = ["class", "params"])]
    failed: Option<String>,
    #[command(flatten)]
    language: LanguageFlag,
    #[command(flatten)]
    keys: ManifestFlags,
}

#[derive(Serialize)]
struct Done<'a> {
    #[serde(flatten)]
    outcome: JobResult,
    follow_ups: Vec<FollowUp<'a>>,
}

#[derive(Serialize)]
struct FollowUp<'a> {
    job_class: &'a str,
    params: &'a serde_json::value::RawValue,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        context.note_source(&self.source);
        let source = Source::new(&self.source, self.language.lang)?;
        let mut manifest = self.keys.apply(&source.manifest()?, &[])?;
        let entry = Arc::new(match &self.failed {
            Some(uid) => replay(context, uid).await?,
            None => self.entry(&manifest)?,
        });
        if manifest.classes.is_empty() {
            manifest.classes.push(entry.class.parse()?);
        }
        if !manifest.classes.iter().any(|class| class.matches(&entry.class)) {
            let served: Vec<_> = manifest.classes.iter().map(Pattern::as_str).collect();
            bail!("`{}` does not serve {}; its classes are {}", manifest.name, entry.class, served.join(", "));
        }
        // Whoever runs the job is its operator too, so a host on the command line is both asked for and granted.
        let hosts_for_all = self.keys.allow_hosts.clone().unwrap_or_default();
        let config =
            Arc::new(EffectiveConfig::new(&manifest, &OperatorFile { hosts_for_all, ..context.file()?.clone() })?);
        let artifact = source.build().await?.artifact(&Engines { context, target: None }).await?;
        let sandbox = Sandbox::single()?;
        let code = {
            let _spinner = spinner().with_message("loading");
            sandbox.load(&artifact.blob, &Owner::new(&config.handler, config.policies()), &artifact).await?
        };
        let program = sandbox.program(HandlerId::unused(), code, config);
        let attempt = Attempt { entry, services: Arc::new(LocalServices::default()) };
        report(context, program.run(attempt, Arc::new(Unshared)).await)
    }

    fn entry(&self, manifest: &Manifest) -> Result<Entry> {
        let class = match (&self.class, &manifest.classes[..]) {
            (Some(class), _) => class,
            (None, [only]) if !only.as_str().ends_with('*') => only.as_str(),
            (None, _) => return Err(wrong_call("say which class the job has, with --class")),
        };
        let job = super::push::new_job(class, self.params.as_deref())?;
        let entry = Entry::parse(job.encode(&random_uid(), jiff::Timestamp::now()).into(), random_uid);
        entry.ok().context("the job cannot be read back")
    }
}

async fn replay(context: &Context, uid: &str) -> Result<Entry> {
    let opened = crate::ops::dead_letters::open_one(&context.queue().await?, uid).await?;
    opened.entry.ok().with_context(|| format!("{uid} is a malformed entry, which no handler can run"))
}

fn report(context: &Context, Outcome { verdict, usage }: Outcome) -> Result<()> {
    let mebibytes = usage.peak_memory as f64 / f64::from(1 << 20);
    let used = format!("{}, with {} of CPU and {mebibytes:.1}MiB", roughly(usage.wall), roughly(usage.cpu));
    match verdict {
        Verdict::Done { result, follow_ups } if context.json() => {
            let follow_ups =
                follow_ups.all().map(|job| FollowUp { job_class: job.class(), params: job.params() }).collect();
            output::json(&Done { outcome: JobResult::Done { result }, follow_ups })
        }
        Verdict::Done { result, follow_ups } => {
            for job in follow_ups.all() {
                note(format_args!("would push {} {}", OneLine(job.class()), OneLine(&clip(job.params().get(), 200))));
            }
            note(format_args!("done in {used}"));
            result.map_or(Ok(()), |result| output::json(&result))
        }
        Verdict::Snoozed(delay) => {
            context.report(&json!({ "status": "snoozed", "after_ms": delay.as_millis() }), || {
                note(format_args!("snoozed for {} after {used}", Period(delay)));
                Ok(())
            })
        }
        Verdict::Failed(failure) => {
            let (kind, message, backtrace) = (failure.kind, &failure.message, &failure.backtrace);
            let whole = json!({ "status": "failed", "kind": kind, "message": message, "backtrace": backtrace, "output": failure.output });
            context.report(&whole, || {
                if !backtrace.is_empty() {
                    note(format_args!("backtrace:\n{}", Lines(backtrace.trim_end())));
                }
                Ok(())
            })?;
            bail!("the job failed ({kind}): {message}")
        }
        Verdict::Interrupted | Verdict::Displaced(_) | Verdict::Cancelled => {
            bail!("the sandbox had no room for the job")
        }
    }
}
