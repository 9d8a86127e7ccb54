use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::manifest_flags::ManifestFlags;
use super::output::{self, note, spinner};
use super::{Context, wrong_call};
use crate::config::{Digest, Manifest, Period};
use crate::job::{Entry, JobResult, NewJob, Outcome, Pattern, Verdict, random_uid};
use crate::project::Source;
use crate::sandbox::{Program, Sandbox, Turns};
use crate::text::{Lines, roughly};

/// Run one job in the real sandbox, with no Redis
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell run examples/markdown --class markdown.render '{\"markdown\":\"# Hi\"}'")]
pub struct Args {
    /// A handler's folder, or a component
    #[arg(value_name = "FILE|DIR")]
    source: PathBuf,
    /// The job's params, as JSON
    params: Option<String>,
    /// The job's class [default: the handler's, if it has just one]
    #[arg(long)]
    class: Option<String>,
    #[command(flatten)]
    keys: ManifestFlags,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let source = Source(&self.source);
        let mut manifest = self.keys.apply(&source.manifest()?, &[])?;
        let entry = Arc::new(self.entry(&manifest)?);
        if manifest.classes.is_empty() {
            manifest.classes.push("*".parse()?);
        }
        if !manifest.classes.iter().any(|class| class.matches(&entry.class)) {
            let served: Vec<_> = manifest.classes.iter().map(Pattern::as_str).collect();
            bail!("`{}` does not serve {}; its classes are {}", manifest.name, entry.class, served.join(", "));
        }
        let terms = Arc::new(context.file()?.terms(&manifest)?);
        let (wasm, sandbox) = (source.component().await?, Sandbox::single()?);
        let code = {
            let _spinner = spinner().with_message("compiling");
            sandbox.load(&Digest::of(&wasm), async { Ok(wasm) }).await?
        };
        let program = Program::new(&sandbox, code, terms.clone());
        report(context, program.run(&entry, terms.policy(&entry.class), &Turns::new(1, || {})).await)
    }

    fn entry(&self, manifest: &Manifest) -> Result<Entry> {
        let class = match (&self.class, &manifest.classes[..]) {
            (Some(class), _) => class,
            (None, [only]) if !only.as_str().ends_with('*') => only.as_str(),
            (None, _) => return Err(wrong_call("say which class the job has, with --class")),
        };
        let job = NewJob::from_json(class, self.params.as_deref().unwrap_or("null")).map_err(wrong_call)?;
        let entry = Entry::parse(job.encode(&random_uid(), jiff::Timestamp::now()).into(), random_uid);
        entry.ok().context("the job cannot be read back")
    }
}

fn report(context: &Context, Outcome { verdict, usage }: Outcome) -> Result<()> {
    let mebibytes = usage.peak_memory as f64 / f64::from(1 << 20);
    let used = format!("{}, with {} of CPU and {mebibytes:.1}MiB", roughly(usage.wall), roughly(usage.cpu));
    match verdict {
        Verdict::Done { result, .. } if context.json() => output::json(&JobResult::Done { result }),
        Verdict::Done { result, .. } => {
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
        Verdict::Interrupted => bail!("the sandbox had no room for the job"),
    }
}
