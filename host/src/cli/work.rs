use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Context, signals, wrong_call};
use crate::config::{HostPattern, Period, Size};
use crate::web;
use crate::worker::{self, Monitor, Options};

const MAX_CONCURRENCY: usize = 15_000;

/// Run jobs
#[derive(clap::Args, Default)]
#[command(
    after_help = "Examples:\n  jobcell work\n  jobcell work --redis redis://10.0.0.5 --queue mail --concurrency 200"
)]
pub struct Args {
    /// The most jobs in flight; those that compute are also held to the number of cores [default: 1024]
    #[arg(long, env = "JOBCELL_CONCURRENCY", value_name = "N")]
    concurrency: Option<usize>,
    /// Memory for all jobs together [default: three quarters of the cgroup's or the machine's]
    #[arg(long, env = "JOBCELL_MEMORY_BUDGET", value_name = "SIZE")]
    memory_budget: Option<Size>,
    /// How long a silent worker keeps its jobs [default: 10s]
    #[arg(long, env = "JOBCELL_LEASE", value_name = "TIME")]
    lease: Option<Period>,
    /// How long running jobs get to finish after a signal to stop [default: 25s]
    #[arg(long, env = "JOBCELL_GRACE", value_name = "TIME")]
    grace: Option<Period>,
    /// Grant a host to any handler that asks for it; repeatable
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    pub allow_hosts: Vec<HostPattern>,
    /// Move jobs that have no handler, untouched, to this queue
    #[arg(long, env = "JOBCELL_FORWARD_UNKNOWN", value_name = "PREFIX")]
    forward_unknown: Option<String>,
    /// Serve /metrics, /healthz and /readyz here
    #[arg(long, env = "JOBCELL_LISTEN", value_name = "ADDR", value_parser = web::parse_address)]
    listen: Option<SocketAddr>,
    /// Exit after this many attempts
    #[arg(long, value_name = "N")]
    max_jobs: Option<u64>,
    /// Exit once nothing is ready or running
    #[arg(long)]
    stop_when_empty: bool,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (listen, options, shutdown) = (self.listen, self.options(context)?, signals::shutdown()?);
        let (registry, queues) = (context.registry().await?, context.queues().await?);
        if let Some(target) = &options.forward_unknown {
            queues.iter().try_for_each(|queue| queue.check_forwarding(target))?;
        }
        let Some(address) = listen else {
            return worker::run(registry, queues, options, shutdown, Monitor::default()).await;
        };
        let (listener, monitor) = (web::bind(address).await?, Monitor::with_metrics());
        tokio::select! {
            ended = web::serve_telemetry(listener, monitor.clone(), queues.clone()) => ended,
            ended = worker::run(registry, queues, options, shutdown, monitor) => ended,
        }
    }

    pub fn options(self, context: &Context) -> Result<Options> {
        let (file, usual) = (context.file()?, Options::default());
        let options = Options {
            concurrency: self.concurrency.or(file.concurrency).unwrap_or(usual.concurrency),
            memory_budget: self.memory_budget.or(file.memory_budget).map_or(usual.memory_budget, |size| size.0),
            lease: self.lease.or(file.lease).map_or(usual.lease, |period| period.0),
            grace: self.grace.or(file.grace).map_or(usual.grace, |period| period.0),
            weights: context.weights()?,
            max_jobs: self.max_jobs,
            stop_when_empty: self.stop_when_empty,
            forward_unknown: self.forward_unknown,
            grants_file: context.config_place(),
            allow_hosts: self.allow_hosts,
        };
        ensure!(
            (1..=MAX_CONCURRENCY).contains(&options.concurrency),
            wrong_call(format!("concurrency must be from 1 to {MAX_CONCURRENCY}"))
        );
        ensure!(
            (Duration::from_millis(500)..=Duration::from_hours(1)).contains(&options.lease),
            wrong_call("the lease must be from 500ms to 1h; the usual one is 10s")
        );
        ensure!(options.memory_budget >= 16 << 20, wrong_call("the memory budget must be at least 16MiB"));
        Ok(options)
    }
}
