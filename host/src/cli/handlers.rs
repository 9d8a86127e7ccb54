use std::collections::BTreeMap;

use anyhow::Result;
use bytesize::ByteSize;
use serde_json::json;

use super::output::{self, note, say, table};
use super::{Context, deploy};
use crate::job::Pattern;
use crate::ops::handlers;
use crate::store::Registry;
use crate::store::registry::{Record, Snapshot};
use crate::text::{Lines, ago};

/// See, promote and remove deployed handlers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell handlers list")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the handlers
    #[command(after_help = "Example:\n  jobcell handlers list --json")]
    List,
    /// Show a handler's settings and kept versions
    #[command(after_help = "Example:\n  jobcell handlers show mailer")]
    Show {
        /// The handler
        name: String,
    },
    /// Run every job on the canary
    #[command(after_help = "Example:\n  jobcell handlers promote mailer")]
    Promote {
        /// The handler
        name: String,
    },
    /// Remove a handler and all its versions; its jobs are held until another serves them
    #[command(after_help = "Example:\n  jobcell handlers remove mailer")]
    Remove {
        /// The handler
        name: String,
        /// Delete its key-value store too, which a later handler of that name would otherwise get
        #[arg(long)]
        with_data: bool,
    },
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let registry = context.registry().await?;
        match self.action.unwrap_or(Action::List) {
            Action::List => list(context, &registry).await,
            Action::Show { name } => show(context, &registry, &name).await,
            Action::Promote { name } => {
                let promoted = handlers::promote(&registry, &name, None).await?;
                deploy::report(context, &promoted, &format!("promoted {name} version {}", promoted.version))
            }
            Action::Remove { name, with_data } => {
                let removed = handlers::remove(&registry, &name, with_data).await?;
                deploy::report(context, &removed, &format!("removed {name}"))
            }
        }
    }
}

fn summary(name: &str, record: &Record) -> serde_json::Value {
    let current = record.current();
    json!({
        "name": name,
        "version": current.number,
        "classes": current.manifest.classes,
        "paused": record.paused,
        "canary": record.canary,
        "withdrawn": record.withdrawn,
        "digest": current.digest,
        "deployed_at": current.deployed_at,
    })
}

async fn list(context: &Context, registry: &Registry) -> Result<()> {
    let (Snapshot { handlers, unreadable, .. }, now) = (registry.snapshot().await?, registry.redis().now());
    unreadable.iter().for_each(|(name, reason)| note(format_args!("warning: handler `{name}`: {reason}")));
    if context.json() {
        return handlers.iter().try_for_each(|(name, record)| output::json(&summary(name, record)));
    }
    if handlers.is_empty() {
        note("no handler is deployed; make one with `jobcell new`");
        return Ok(());
    }
    let rows = handlers.iter().map(|(name, record)| {
        let current = record.current();
        let classes: Vec<_> = current.manifest.classes.iter().map(Pattern::as_str).collect();
        [name.clone(), current.number.to_string(), ago(current.deployed_at, now), record.state(), classes.join(", ")]
    });
    table(["HANDLER", "VERSION", "DEPLOYED", "STATE", "CLASSES"], rows)
}

async fn show(context: &Context, registry: &Registry, name: &str) -> Result<()> {
    let snapshot = registry.snapshot().await?;
    let record = snapshot.handler(name)?;
    let mut whole = summary(name, record);
    whole["manifest"] = json!(record.current().manifest);
    whole["versions"] = json!(record.versions);
    let trial = handlers::trial(registry, record).await?;
    whole["trial"] = json!(trial);
    let (granted, mut stored) = (registry.grants(name).await?, BTreeMap::new());
    // A deployer's ACL keeps it from the queues.
    for queue in context.queues().await.unwrap_or_default() {
        stored.insert(queue.prefix().to_owned(), queue.stored_by(name).await?);
    }
    (whole["granted"], whole["stored"]) = (json!(granted), json!(stored));
    context.report(&whole, || {
        say(Lines(&toml::to_string(&*record.current().manifest)?))?;
        let quota = granted.as_ref().and_then(|it| it.stored).map(|quota| format!(" of {quota}")).unwrap_or_default();
        let stored =
            Vec::from_iter(stored.iter().map(|(queue, bytes)| format!("{}{quota} in {queue}", ByteSize(*bytes))));
        let state = [
            ("state", Some(record.state())),
            ("canary", trial.map(|trial| trial.to_string())),
            ("stored", Some(stored.join(", ")).filter(|stored| !stored.is_empty())),
            ("max_concurrent", granted.as_ref().and_then(|it| Some(it.max_concurrent?.to_string()))),
            ("max_rate", granted.as_ref().and_then(|it| Some(it.max_rate?.to_string()))),
        ];
        output::fields(state).and_then(|()| say(""))?;
        let rows = record.versions.iter().rev().map(|version| {
            [
                format!("{}{}", version.number, if version.number == record.current { " (current)" } else { "" }),
                ago(version.deployed_at, registry.redis().now()),
                ByteSize(version.size).to_string(),
                format!("{:.12}", version.digest),
            ]
        });
        table(["VERSION", "DEPLOYED", "SIZE", "DIGEST"], rows)
    })
}
