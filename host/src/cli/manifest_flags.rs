//! The keys of `handler.toml`, as flags that override it.

use anyhow::{Context, Result};
use serde::Serialize;

use crate::config::{HostPattern, Isolation, Manifest, Rate, with_policy_keys};
use crate::job::Pattern;

with_policy_keys! {
    flags: true,
    #[serde_with::skip_serializing_none]
    #[derive(clap::Args, Serialize)]
    #[command(next_help_heading = "Keys of handler.toml")]
    pub struct ManifestFlags {
        /// The handler's name [default: that of the file or folder]
        #[arg(long)]
        name: Option<String>,
    } {
        /// Whether each job gets a fresh instance [default: job]
        #[arg(long)]
        isolation: Option<Isolation>,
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
}

fn parse_setting(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl ManifestFlags {
    /// `classes`, if there are any, replace the manifest's.
    pub fn apply(&self, manifest: &Manifest, classes: &[Pattern]) -> Result<Manifest> {
        let mut keys = toml::Table::try_from(manifest)?;
        let flags = toml::Table::try_from(self)?;
        // A class's limits hold as well as the handler's, and its other keys would hold in place of the flag.
        let is_overridden = |key: &str| flags.contains_key(key) && !["rate", "max_concurrent"].contains(&key);
        let class_tables = keys.get_mut("class").and_then(toml::Value::as_table_mut).into_iter().flatten();
        for table in class_tables.filter_map(|(_, table)| table.as_table_mut()) {
            table.retain(|key, _| !is_overridden(key));
        }
        keys.extend(flags);
        let mut manifest: Manifest = keys.try_into()?;
        manifest.settings.extend(self.settings.clone());
        if !classes.is_empty() {
            manifest.classes = classes.to_vec();
        }
        Ok(manifest)
    }
}
