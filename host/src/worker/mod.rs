//! Joins the store to the sandbox. A job goes reserve → admit → run → settle.
//!
//! | file | does |
//! | --- | --- |
//! | `scheduler` | decides what is fetched, held and started, with no I/O |
//! | `dispatcher` | shares the scheduler among the threads |
//! | `fetcher` | one loop for each queue: carries out the scheduler's commands against Redis |
//! | `intake` | puts reserved jobs to the scheduler, and settles those that are not to run |
//! | `outbox` | hands the ends of jobs to Redis |
//! | `executor` | runs jobs, on threads of their own |
//! | `heartbeat` | renews a lease, and recovers the jobs of dead workers |
//! | `handlers`, `loader`, `reloader` | what is deployed, its code, and following changes to it |
//! | `telemetry` | log lines, metrics and events |

mod allotment;
mod dispatcher;
mod executor;
mod fetcher;
mod handlers;
mod heartbeat;
mod intake;
mod job;
mod leftovers;
mod listen;
mod loader;
mod options;
mod outbox;
mod parts;
mod reloader;
mod scheduler;
mod services;
mod session;
mod telemetry;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::task::AbortOnDropHandle;

pub use self::options::{Options, Shutdown};
pub use self::telemetry::Monitor;

use self::dispatcher::{Dispatcher, Scheduler};
use self::fetcher::Fetcher;
use self::loader::Loader;
use self::parts::{Freshness, Worker};
use self::reloader::Reloader;
use crate::config::Period;
use crate::sandbox::Sandbox;
use crate::store::{Eviction, Queue, Registry};

/// How long a worker that is past its grace keeps trying to tell Redis so.
const LAST_WORDS: Duration = Duration::from_secs(5);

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
    let settings = scheduler::Settings {
        cores: std::thread::available_parallelism()?.get(),
        concurrency: options.concurrency,
        memory: sandbox.memory_for_jobs(),
        queues: queues.len(),
        weights: options.weights.clone(),
        max_jobs: options.max_jobs,
        stop_when_empty: options.stop_when_empty,
        forwards_unknown: options.forward_unknown.is_some(),
    };
    let dispatcher = Dispatcher::new(&settings, &sandbox, handlers::Catalog::empty(options.memory_budget));
    let (loader, stores) = (Loader::new(sandbox, dispatcher.clone(), &registry), registry.dedicated());
    let worker =
        Arc::new(Worker { options, shutdown, monitor, dispatcher, loader, stores, freshness: Freshness::default() });

    let mut reloader = Reloader::start(&worker, &registry, &queues).await?;
    let _executors = executor::start(&worker.dispatcher, settings.cores)?;
    let opening = queues.iter().enumerate().map(|(index, queue)| Fetcher::open(&worker, index, queue));
    let fetchers = match try_join_all(opening).await {
        Ok(fetchers) => fetchers,
        Err(error) => {
            reloader.leave().await;
            return Err(error);
        }
    };
    tracing::info!(
        redis = %registry.redis().address(),
        queues = %queues.iter().map(Queue::prefix).collect::<Vec<_>>().join(","),
        handlers = worker.dispatcher.catalog().handlers().len(),
        "worker is ready"
    );
    let fetchers = try_join_all(fetchers.into_iter().map(|it| AbortOnDropHandle::new(tokio::spawn(it.run()))));
    let ended = tokio::select! {
        ended = fetchers => ended.context("a queue's loop panicked").and_then(|all| all.into_iter().collect()),
        ended = reloader.run() => ended,
        ended = enforce_grace(&worker) => ended,
    };
    reloader.leave().await;
    tracing::info!("worker has stopped");
    ended
}

async fn enforce_grace(Worker { shutdown, monitor, options, dispatcher, .. }: &Worker) -> Result<()> {
    let working = monitor.mark_working();
    shutdown.drain.cancelled().await;
    drop(working);
    tracing::info!(running = dispatcher.running(), "stopping; running jobs have {} to finish", Period(options.grace));
    dispatcher.with(Scheduler::close);
    dispatcher.wake_all();
    let _ = tokio::time::timeout(options.grace, shutdown.abort.cancelled()).await;
    shutdown.abort.cancel();
    tokio::time::sleep(LAST_WORDS).await;
    anyhow::bail!("stopped without reaching Redis; another worker will run the unsettled jobs again after the lease")
}

async fn check_servers(registry: &Registry, queues: &[Queue]) -> Result<()> {
    let infos =
        futures_util::future::try_join(registry.server_info(), try_join_all(queues.iter().map(Queue::server_info)));
    match infos.await {
        Ok((first, others)) => {
            let mut all = [&first].into_iter().chain(&others);
            if all.clone().any(|info| info.eviction() == Eviction::Unknown) {
                tracing::warn!("{}", Eviction::CANNOT_TELL);
            }
            all.try_for_each(|info| info.check_version().and(info.check_eviction()))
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
