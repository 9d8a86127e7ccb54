//! The keys of `handler.toml`, as flags that override it.

use anyhow::{Context, Result};
use serde::Serialize;

use crate::config::{HostPattern, Isolation, Manifest, Period, Rate, Size};
use crate::job::Pattern;

#[serde_with::skip_serializing_none]
#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Keys of handler.toml")]
pub struct ManifestFlags {
    /// The handler's name [default: that of the file or folder]
    #[arg(long)]
    name: Option<String>,
    /// Wall time for one attempt [default: 60s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Period>,
    /// CPU time for one attempt
    #[arg(long, value_name = "TIME")]
    cpu: Option<Period>,
    /// Memory for one job [default: 128MiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Attempts before a job becomes a dead letter [default: 3]
    #[arg(long, value_name = "N")]
    max_attempts: Option<u32>,
    /// The wait between attempts [default: 5s]
    #[arg(long, value_name = "TIME")]
    backoff: Option<Period>,
    /// Double the wait after each attempt, with jitter, up to this
    #[arg(long, value_name = "TIME")]
    max_backoff: Option<Period>,
    /// Whether each job gets a fresh instance [default: job]
    #[arg(long)]
    isolation: Option<Isolation>,
    /// Keep each job's result for this long
    #[arg(long, value_name = "TIME")]
    keep_results: Option<Period>,
    /// Push a job of this class for each dead letter
    #[arg(long, value_name = "CLASS")]
    on_failure: Option<String>,
    /// The most starts in any window, across the fleet, as in 100/1m
    #[arg(long)]
    rate: Option<Rate>,
    /// The most jobs at once, across the fleet
    #[arg(long, value_name = "N")]
    max_concurrent: Option<u32>,
    /// The field of the params whose values take turns, as in /tenant
    #[arg(long, value_name = "POINTER")]
    key: Option<String>,
    /// A rate for each value of the key
    #[arg(long, value_name = "RATE")]
    rate_per_key: Option<Rate>,
    /// The most jobs at once for each value of the key
    #[arg(long, value_name = "N")]
    max_concurrent_per_key: Option<u32>,
    /// A host to ask for, on port 443 unless one is given; repeatable
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    pub allow_hosts: Option<Vec<HostPattern>>,
    /// A class that it may push; repeatable [default: its own]
    #[arg(long = "push-class", value_name = "CLASS")]
    push_classes: Option<Vec<Pattern>>,
    /// A setting for the handler to read; repeatable
    #[arg(long = "setting", value_name = "KEY=VALUE", value_parser = parse_setting)]
    #[serde(skip)]
    settings: Vec<(String, String)>,
}

fn parse_setting(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl ManifestFlags {
    /// `classes`, if there are any, replace the manifest's.
    pub fn apply(&self, manifest: &Manifest, classes: &[Pattern]) -> Result<Manifest> {
        let mut keys = toml::Table::try_from(manifest)?;
        keys.extend(toml::Table::try_from(self)?);
        let mut manifest: Manifest = keys.try_into()?;
        manifest.settings.extend(self.settings.clone());
        if !classes.is_empty() {
            manifest.classes = classes.to_vec();
        }
        Ok(manifest)
    }
}
