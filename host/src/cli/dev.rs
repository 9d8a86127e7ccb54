use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::build::LanguageFlag;
use super::engines::Engines;
use super::{Context, signals, work};
use crate::config::{HostPattern, OperatorFile, Place};
use crate::ops::deploy::{Options, deploy};
use crate::project::{DevServer, Saves, Source};
use crate::store::Registry;
use crate::text::Lines;
use crate::web::{self, Access, Dashboard};
use crate::worker::{self, Monitor, Shutdown};

/// Start a private Redis, a worker and the dashboard, and redeploy the handler on every save
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  jobcell dev    # and in the same folder: jobcell push greet '{\"name\":\"Ada\"}' --wait"
)]
pub struct Args {
    /// The handler's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Grant a host that the handler asks for; repeatable
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    allow_hosts: Vec<HostPattern>,
    /// Where the dashboard listens [default: 127.0.0.1:7380, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = web::parse_address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    language: LanguageFlag,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        ensure!(
            !self.dir.is_file(),
            "`dev` takes a project's folder; make one with `jobcell new`, or use `run` and `deploy`"
        );
        let source = Source::new(&self.dir, self.language.lang)?;
        source.manifest()?;
        let source = source.with_language_fixed()?;
        let shutdown = signals::shutdown()?;
        let server = DevServer::start(&self.dir).await?;
        context.use_redis(server.redis.clone());
        tracing::info!("Redis is at {}; commands run in this project use it", server.url);
        let ended = self.serve(context, &source, shutdown).await;
        server.stop().await?;
        ended
    }

    async fn serve(&self, context: &Context, source: &Source, shutdown: Shutdown) -> Result<()> {
        let mut options = work::Args::default().options(context)?;
        options.allow_hosts = self.allow_hosts.clone();
        options.grace = Duration::from_secs(2);
        if !options.grants_file.path.exists() {
            options.grants_file =
                Place { folder: self.dir.clone(), path: OperatorFile::FILE_NAME.into(), is_confined: true };
        }
        let (registry, queues) = (context.registry().await?, context.queues().await?);
        let usual = web::parse_address(Dashboard::DEFAULT_ADDRESS)?;
        let listener = match web::bind(self.listen.unwrap_or(usual)).await {
            // Another project's `dev` may have the usual port.
            Err(_) if self.listen.is_none() => web::bind((usual.ip(), 0).into()).await?,
            bound => bound?,
        };
        let access = Access::from_environment(listener.local_addr()?, Vec::new())?;
        tokio::select! {
            ended = Dashboard::new(registry.clone(), queues.clone()).serve(listener, access) => ended,
            ended = worker::run(registry.clone(), queues, options, shutdown, Monitor::default()) => ended,
            ended = redeploy_on_save(context, &registry, source, &self.dir) => ended,
        }
    }
}

async fn redeploy_on_save(context: &Context, registry: &Registry, source: &Source, dir: &Path) -> Result<()> {
    let mut saves = Saves::watch(dir)?;
    loop {
        let options = Options { take_over: true, ..Options::default() };
        let deployed = async {
            let artifact = source.build().await?.artifact(&Engines { context, target: Some(registry) }).await?;
            deploy(registry, &artifact, source.manifest()?, &options, |_| {}).await
        };
        match deployed.await {
            Ok(deployed) => tracing::info!("deployed {} version {}", deployed.handler, deployed.version),
            Err(error) => tracing::error!("not deployed; save to try again: {}", Lines(&format!("{error:#}"))),
        }
        saves.next().await;
    }
}
