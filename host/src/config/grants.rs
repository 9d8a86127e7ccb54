//! `jobcell.toml`: the operator's settings, and what they grant to handlers.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::{HostPattern, Period, Place, Rate, RedisUrl, SecretSource, Size, file};
use crate::job::Pattern;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OperatorFile {
    pub redis: Option<String>,
    pub namespace: Option<String>,
    pub queues: Vec<String>,
    pub concurrency: Option<usize>,
    pub memory_budget: Option<Size>,
    pub lease: Option<Period>,
    pub grace: Option<Period>,
    /// By handler name or pattern.
    pub handler: BTreeMap<Pattern, Grant>,
    /// From `--allow-host`: granted to any handler that asks.
    #[serde(skip)]
    pub hosts_for_all: Vec<HostPattern>,
    /// Where the file is, if there is one.
    #[serde(skip)]
    pub place: Option<Place>,
}

/// One `[handler.…]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    pub classes: Option<Vec<Pattern>>,
    pub push_classes: Option<Vec<Pattern>>,
    pub max_timeout: Option<Period>,
    pub max_cpu: Option<Period>,
    pub max_memory: Option<Size>,
    pub max_attempts: Option<u32>,
    pub max_snoozes: Option<u32>,
    pub max_delay: Option<Period>,
    pub max_keep_results: Option<Period>,
    pub max_follow_ups: Option<u64>,
    pub max_requests: Option<u64>,
    pub max_store_calls: Option<u64>,
    pub max_transfer: Option<Size>,
    pub max_key_value: Option<Size>,
    pub max_stored: Option<Size>,
    pub max_concurrent: Option<NonZeroU32>,
    pub max_rate: Option<Rate>,
    pub allow_hosts: Option<Vec<HostPattern>>,
    pub folders: Option<Vec<Folder>>,
    pub settings: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, SecretSource>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    pub path: PathBuf,
    /// Where the handler sees it.
    pub at: String,
    #[serde(default)]
    pub writable: bool,
}

impl OperatorFile {
    pub const FILE_NAME: &str = "jobcell.toml";

    pub fn read(place: &Place) -> Result<Self> {
        let file = Self { place: Some(place.clone()), ..file::read(place)? };
        if let Some(url) = file.redis.as_ref().filter(|_| place.is_confined) {
            url.parse::<RedisUrl>()?.files().try_for_each(|path| file.locate(Path::new(path)).text().map(drop))?;
        }
        Ok(file)
    }

    pub fn parse(text: &str) -> Result<Self> {
        file::parse(text)
    }

    /// Paths are from the file's own folder.
    pub(super) fn locate(&self, path: &Path) -> Place {
        self.place.as_ref().map_or_else(|| path.into(), |file| file.beside(path))
    }

    /// Whether it was merely found in a handler's folder, and so may be the work of the handler's author.
    pub fn is_confined(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.is_confined)
    }
}
