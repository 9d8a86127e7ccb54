//! Joins the store to the sandbox. A job goes reserve → admit → run → settle.
//!
//! | file | does |
//! | --- | --- |
//! | `feed` | one loop a queue: settles finished jobs and reserves more |
//! | `rota` | says which queue may reserve next |
//! | `admit` | decides whether a reserved job runs, is held or is dropped |
//! | `board` | keeps admitted jobs until they start, with handlers taking turns |
//! | `pace` | judges how many jobs can start soon |
//! | `runner` | runs jobs, on threads of their own |
//! | `recorder` | turns the ends of jobs into log lines, metrics and events |
//! | `heartbeat` | renews a lease, and recovers the jobs of dead workers |
//! | `reload` | follows deploys and the grants file, and judges canaries |

mod admit;
mod board;
mod canary;
mod catalog;
mod feed;
mod gates;
mod heartbeat;
mod job;
mod listen;
mod monitor;
mod outage;
mod outlook;
mod pace;
mod recorder;
mod release;
mod reload;
mod report;
mod rota;
mod runner;
mod tenure;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use self::monitor::Monitor;

use self::board::Board;
use self::feed::Feed;
use self::release::Loader;
use self::reload::{Freshness, Reloader};
use self::rota::Rota;
use crate::config::{HostPattern, OperatorFile, Period, Place};
use crate::sandbox::Sandbox;
use crate::store::{Queue, Registry};

/// How long a worker that is past its grace keeps trying to tell Redis so.
const LAST_WORDS: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Options {
    pub concurrency: usize,
    pub memory_budget: u64,
    pub lease: Duration,
    pub grace: Duration,
    /// One for each queue. With none, queues are served in strict order.
    pub weights: Vec<u32>,
    pub max_jobs: Option<u64>,
    pub stop_when_empty: bool,
    /// The prefix of the queue that gets jobs with no handler, which are otherwise held.
    pub forward_unknown: Option<String>,
    /// Read whenever it changes. It need not exist yet.
    pub grants_file: Place,
    /// Granted to any handler that asks for them.
    pub allow_hosts: Vec<HostPattern>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            concurrency: 1024,
            // The rest is for compiled code, stacks, entries and the compiler.
            memory_budget: crate::sandbox::machine_memory() / 4 * 3,
            lease: Duration::from_secs(10),
            grace: Duration::from_secs(25),
            weights: Vec::new(),
            max_jobs: None,
            stop_when_empty: false,
            forward_unknown: None,
            grants_file: Path::new(OperatorFile::FILE_NAME).into(),
            allow_hosts: Vec::new(),
        }
    }
}

/// The two stages of stopping a worker.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// Reserve no more, and let running jobs finish within the grace.
    pub drain: CancellationToken,
    /// Stop running jobs, and put them back.
    pub abort: CancellationToken,
}

/// What the loops of one worker share.
struct Worker {
    options: Options,
    shutdown: Shutdown,
    monitor: Monitor,
    board: Board,
    rota: Rota,
    loader: Loader,
    /// For the key-value calls of jobs, on a connection of their own.
    stores: Registry,
    freshness: Freshness,
}

/// Runs jobs until `shutdown`, `max_jobs` or `stop_when_empty` says to stop.
pub async fn run(
    registry: Registry,
    queues: Vec<Queue>,
    options: Options,
    shutdown: Shutdown,
    monitor: Monitor,
) -> Result<()> {
    check_servers(&registry, &queues).await?;
    raise_open_file_limit();
    let redis = registry.redis().clone();
    let sandbox = Sandbox::new(options.concurrency, options.memory_budget, Arc::new(move || redis.endpoints()))?;
    if !sandbox.is_pooled() {
        tracing::warn!(
            "there is not enough address space for the instance pool, so jobs start slowly; lift `ulimit -v`"
        );
    }
    let cores = std::thread::available_parallelism()?.get();
    let board = Board::new(cores, &options);
    let rota = Rota::new(queues.len(), &options.weights);
    let loader = Loader::new(sandbox, &registry);
    let worker = Arc::new(Worker {
        options,
        shutdown,
        monitor,
        board,
        rota,
        loader,
        stores: registry.apart(),
        freshness: Freshness::default(),
    });

    let mut reloader = Reloader::start(&worker, &registry, &queues).await?;
    let _runners = runner::start(&worker, cores)?;
    let feeds =
        match try_join_all(queues.iter().enumerate().map(|(index, queue)| Feed::open(&worker, index, queue))).await {
            Ok(feeds) => feeds,
            Err(error) => {
                reloader.leave().await;
                return Err(error);
            }
        };
    tracing::info!(
        redis = %registry.redis().address(),
        queues = %queues.iter().map(Queue::prefix).collect::<Vec<_>>().join(","),
        handlers = worker.board.catalog().len(),
        "worker is ready"
    );
    let feeds = try_join_all(feeds.into_iter().map(|feed| AbortOnDropHandle::new(tokio::spawn(feed.run()))));
    let ended = tokio::select! {
        ended = feeds => ended.context("a queue's loop panicked").and_then(|all| all.into_iter().collect()),
        ended = reloader.run() => ended,
        ended = worker.enforce_grace() => ended,
    };
    reloader.leave().await;
    tracing::info!("worker has stopped");
    ended
}

impl Worker {
    async fn enforce_grace(&self) -> Result<()> {
        let Shutdown { drain, abort } = &self.shutdown;
        let working = self.monitor.mark_working();
        drain.cancelled().await;
        drop(working);
        let grace = self.options.grace;
        tracing::info!(running = self.board.running(), "stopping; running jobs have {} to finish", Period(grace));
        self.board.close();
        let _ = tokio::time::timeout(grace, abort.cancelled()).await;
        abort.cancel();
        tokio::time::sleep(LAST_WORDS).await;
        anyhow::bail!(
            "stopped without reaching Redis; another worker will run the unsettled jobs again after the lease"
        )
    }
}

async fn check_servers(registry: &Registry, queues: &[Queue]) -> Result<()> {
    let infos =
        futures_util::future::try_join(registry.server_info(), try_join_all(queues.iter().map(Queue::server_info)));
    match infos.await {
        Ok((first, others)) => {
            [first].iter().chain(&others).try_for_each(|info| info.check_version().and(info.check_eviction()))
        }
        Err(error) => {
            tracing::warn!("cannot check that Redis never evicts jobs: {error:#}");
            Ok(())
        }
    }
}

/// Each loaded handler and each connection of a job takes a descriptor, and the usual soft limit is 1,024.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum });
}
