//! The flags that every command takes, and what they lead to.

use std::cell::{Cell, OnceCell};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::logging::LogFormat;
use super::{output, wrong_call};
use crate::config::{Manifest, OperatorFile, Place};
use crate::project::{DevServer, Language};
use crate::store::queue::Driver;
use crate::store::{Address, Queue, Redis, Registry};

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct GlobalFlags {
    /// Where Redis is [default: redis://127.0.0.1:6379]
    #[arg(long, global = true, env = "JOBCELL_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis: Option<String>,
    /// The prefix of the queue's keys; `work` takes several, in strict order or as PREFIX=WEIGHT [default: quiote_queue]
    #[arg(long, global = true, env = "JOBCELL_QUEUE", value_delimiter = ',', value_name = "PREFIX")]
    queue: Vec<String>,
    /// Set the queue's driver, which is kept in Redis for later commands [default: list]
    #[arg(long, global = true, env = "JOBCELL_DRIVER")]
    driver: Option<Driver>,
    /// The set of handlers to use, such as staging [default: jobcell]
    #[arg(long, global = true, env = "JOBCELL_NAMESPACE", value_name = "NAME")]
    namespace: Option<String>,
    /// The operator's settings and grants [default: jobcell.toml, if there is one]
    #[arg(long, global = true, env = "JOBCELL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Report in JSON: one object, or one a line for a list
    #[arg(long, global = true)]
    pub json: bool,
    /// The least severe log lines to show: error, warn, info or debug
    #[arg(long, global = true, env = "JOBCELL_LOG", default_value = "info", value_name = "LEVEL")]
    pub log_level: tracing::Level,
    /// How log lines look
    #[arg(long, global = true, env = "JOBCELL_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
}

pub struct Context {
    flags: GlobalFlags,
    file: OnceCell<OperatorFile>,
    redis: OnceCell<Redis>,
    has_script_here: Cell<bool>,
}

impl Context {
    pub fn new(flags: GlobalFlags) -> Self {
        Self { flags, file: OnceCell::new(), redis: OnceCell::new(), has_script_here: Cell::new(false) }
    }

    pub fn json(&self) -> bool {
        self.flags.json
    }

    /// Prints `value` as JSON if that was asked for, and otherwise calls `text`.
    pub fn report(&self, value: &impl serde::Serialize, text: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.json() { output::json(value) } else { text() }
    }

    /// Must come before the first use of `jobcell.toml`. A lone script's folder is a handler's folder too.
    pub fn note_source(&self, source: &Path) {
        let is_here = |here| {
            source
                .parent()
                .and_then(|parent| parent.join(".").canonicalize().ok())
                .is_some_and(|parent| parent.starts_with(here))
        };
        let is_lone_script = !source.is_dir() && Language::of_script(source).is_some();
        self.has_script_here.set(is_lone_script && std::env::current_dir().is_ok_and(is_here));
    }

    pub fn config_place(&self) -> Place {
        if let Some(path) = &self.flags.config {
            return path.as_path().into();
        }
        let here = std::env::current_dir().unwrap_or_default();
        let is_in_a_project =
            here.ancestors().any(|folder| folder.join(Manifest::FILE_NAME).symlink_metadata().is_ok());
        let is_confined = is_in_a_project || self.has_script_here.get();
        Place { is_confined, ..Path::new(OperatorFile::FILE_NAME).into() }
    }

    pub fn file(&self) -> Result<&OperatorFile> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let place = self.config_place();
        let file = if self.flags.config.is_some() || place.path.exists() {
            OperatorFile::read(&place)?
        } else {
            OperatorFile::default()
        };
        Ok(self.file.get_or_init(|| file))
    }

    fn address(&self) -> Result<Address> {
        if let Some(url) = &self.flags.redis {
            return url.parse().map_err(wrong_call);
        }
        if let Some(url) = DevServer::find(&std::env::current_dir()?) {
            output::note("using the Redis of `jobcell dev`");
            return url.parse();
        }
        self.file()?.redis.as_deref().unwrap_or(Address::DEFAULT).parse()
    }

    /// Makes every later call use `redis`.
    pub fn use_redis(&self, redis: Redis) -> &Redis {
        self.redis.get_or_init(|| redis)
    }

    pub async fn redis(&self) -> Result<&Redis> {
        match self.redis.get() {
            Some(redis) => Ok(redis),
            None => Ok(self.use_redis(Redis::connect_to(self.address()?).await?)),
        }
    }

    pub async fn registry(&self) -> Result<Registry> {
        self.registry_in(self.redis().await?)
    }

    /// For a command that needs no Redis: the one that the user has named, if it answers soon.
    pub async fn named_registry(&self) -> Option<Registry> {
        let file = self.file().ok().filter(|file| !file.is_confined());
        let url = self.flags.redis.as_ref().or(file.and_then(|file| file.redis.as_ref()))?;
        let redis = tokio::time::timeout(std::time::Duration::from_secs(3), Redis::connect(url)).await.ok()?.ok()?;
        self.registry_in(&redis).ok()
    }

    fn registry_in(&self, redis: &Redis) -> Result<Registry> {
        let namespace = self.flags.namespace.as_ref().or(self.file()?.namespace.as_ref());
        Registry::new(redis, namespace.map_or(Registry::DEFAULT_NAMESPACE, String::as_str))
    }

    /// Each queue's prefix, and its weight if it is written `PREFIX=WEIGHT`.
    fn named_queues(&self) -> Result<Vec<(&str, Option<u32>)>> {
        let given = [&self.flags.queue, &self.file()?.queues].into_iter().find(|given| !given.is_empty());
        let mut queues: Vec<(&str, _)> = Vec::new();
        for text in given.into_iter().flatten() {
            let (prefix, weight) =
                text.rsplit_once('=').map_or((text.as_str(), None), |(prefix, weight)| (prefix, Some(weight)));
            let weight = weight.map(|weight| weight.parse::<NonZeroU32>().map(NonZeroU32::get)).transpose();
            let weight =
                weight.map_err(|_| wrong_call(format!("the weight in {text} must be a whole number from 1 up")))?;
            ensure!(
                queues.iter().all(|(other, _)| *other != prefix),
                wrong_call(format!("the queue {prefix} is named twice"))
            );
            queues.push((prefix, weight));
        }
        Ok(if queues.is_empty() { vec![(Queue::DEFAULT_PREFIX, None)] } else { queues })
    }

    fn prefixes(&self) -> Result<Vec<&str>> {
        Ok(self.named_queues()?.into_iter().map(|(prefix, _)| prefix).collect())
    }

    /// None, unless some queue has one. The others then weigh 1.
    pub fn weights(&self) -> Result<Vec<u32>> {
        let weights: Vec<_> = self.named_queues()?.into_iter().map(|(_, weight)| weight).collect();
        Ok(if weights.iter().all(Option::is_none) {
            Vec::new()
        } else {
            weights.iter().map(|weight| weight.unwrap_or(1)).collect()
        })
    }

    pub async fn queues(&self) -> Result<Vec<Queue>> {
        let mut queues = Vec::new();
        for prefix in self.prefixes()? {
            let queue = Queue::open(self.redis().await?, prefix).await?;
            queues.push(match self.flags.driver {
                Some(driver) => queue.with_driver(driver).await?,
                None => queue,
            });
        }
        Ok(queues)
    }

    /// The queue of a command that takes one.
    pub async fn queue(&self) -> Result<Queue> {
        let prefixes = self.prefixes()?;
        ensure!(
            prefixes.len() == 1,
            wrong_call(format!("this command takes one queue; choose among {} with --queue", prefixes.join(", ")))
        );
        Ok(self.queues().await?.remove(0))
    }
}
