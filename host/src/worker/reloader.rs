//! Follows the registry and the grants file, votes on deploys, and tells the fleet that this worker is alive.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tokio_util::task::AbortOnDropHandle;

use super::handlers::judge_canaries;
use super::listen::listen;
use super::parts::Worker;
use super::telemetry::{MemoryWaits, Outage};
use crate::config::{Digest, OperatorFile};
use crate::store::registry::{Proposal, Snapshot, WorkerInfo};
use crate::store::{Queue, Registry};
use crate::text::clip;

const CHECK_GRANTS_EVERY: Duration = Duration::from_millis(500);
const DOING: &str = "check for deploys";

pub struct Reloader {
    worker: Arc<Worker>,
    registry: Registry,
    info: WorkerInfo,
    snapshot: Snapshot,
    digests: BTreeSet<Digest>,
    grants: Arc<OperatorFile>,
    grants_stamp: Option<(SystemTime, u64)>,
    /// The revision and grants that the catalog was made from.
    applied: Option<(u64, Arc<OperatorFile>)>,
    preparing: HashMap<String, AbortOnDropHandle<()>>,
}

impl Reloader {
    pub async fn start(worker: &Arc<Worker>, registry: &Registry, queues: &[Queue]) -> Result<Self> {
        let info = WorkerInfo {
            id: crate::job::random_uid()[..12].to_owned(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            pid: std::process::id(),
            jobcell_version: env!("CARGO_PKG_VERSION").to_owned(),
            started_at: registry.redis().now(),
            queues: queues.iter().map(|queue| queue.prefix().to_owned()).collect(),
            concurrency: worker.options.concurrency,
            ..WorkerInfo::default()
        };
        let mut reloader = Self {
            worker: worker.clone(),
            registry: registry.clone(),
            info,
            snapshot: Snapshot::default(),
            digests: BTreeSet::new(),
            grants: Arc::new(OperatorFile {
                hosts_for_all: worker.options.allow_hosts.clone(),
                ..OperatorFile::default()
            }),
            grants_stamp: None,
            applied: None,
            preparing: HashMap::new(),
        };
        reloader.read_grants()?;
        // Announced before the first look, so that a deploy either waits for this worker or is seen by it.
        reloader.announce().await?;
        if let Err(error) = reloader.look().await {
            reloader.leave().await;
            return Err(error);
        }
        if reloader.snapshot.handlers.is_empty() {
            tracing::info!(namespace = registry.namespace(), "no handler is deployed yet; jobs are held until one is");
        }
        worker.monitor.set_unfitness(worker.dispatcher.catalog().unfitness());
        Ok(reloader)
    }

    pub async fn run(&mut self) -> Result<()> {
        let worker = self.worker.clone();
        let (listener, registry) = (worker.clone(), self.registry.clone());
        let listen = async move { listen(|| registry.news(), || listener.freshness.wanted.notify_one()).await };
        let _listener = AbortOnDropHandle::new(tokio::spawn(listen));
        let period = (worker.options.lease / 2).min(Duration::from_secs(5));
        let (mut outage, mut look_at) = (Outage::default(), Instant::now() + period);
        let mut memory_waits = MemoryWaits::default();
        loop {
            let wait = look_at.saturating_duration_since(Instant::now()).min(CHECK_GRANTS_EVERY);
            let asked = tokio::time::timeout(wait, worker.freshness.wanted.notified()).await.is_ok();
            // An error that lasts is reported by the next look.
            let _ = judge_canaries(&self.registry, worker.dispatcher.catalog().canaries(), &self.snapshot).await;
            let waiting = memory_waits.note(worker.dispatcher.waiting_for_memory(), &worker.monitor);
            let full = worker.dispatcher.waiting_for_storage();
            let has_news = (&waiting, &full) != (&self.info.waiting_for_memory, &self.info.waiting_for_storage);
            (self.info.waiting_for_memory, self.info.waiting_for_storage) = (waiting, full);
            let unfitness = worker.loader.sandbox.cache_trouble().or_else(|| worker.dispatcher.catalog().unfitness());
            worker.monitor.set_unfitness(unfitness);
            if !self.reread_grants() && !asked && !has_news && Instant::now() < look_at {
                continue;
            }
            let pause = match self.look().await {
                Ok(()) => {
                    outage.succeeded(DOING);
                    period
                }
                Err(error) => outage.failed(DOING, &error),
            };
            look_at = Instant::now() + pause;
        }
    }

    pub async fn leave(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.registry.leave(&self.info.id)).await;
    }

    /// Returns whether the grants changed.
    fn read_grants(&mut self) -> Result<bool> {
        let place = &self.worker.options.grants_file;
        let path = place.whole_path();
        let stamp = std::fs::metadata(&path).and_then(|about| Ok((about.modified()?, about.len()))).ok();
        if stamp == std::mem::replace(&mut self.grants_stamp, stamp) {
            return Ok(false);
        }
        // An editor empties a file before it writes it, and no grants at all would mean generous ones.
        anyhow::ensure!(
            self.applied.is_none() || stamp.is_some_and(|(_, size)| size > 0),
            "{} is missing or empty; to grant the defaults, leave a comment in it",
            path.display()
        );
        self.grants =
            Arc::new(OperatorFile { hosts_for_all: self.grants.hosts_for_all.clone(), ..OperatorFile::read(place)? });
        Ok(true)
    }

    fn reread_grants(&mut self) -> bool {
        let read = self.read_grants();
        match &read {
            Ok(true) => tracing::info!("grants reloaded"),
            Ok(false) => {}
            Err(error) => tracing::error!("the old grants stay in force: {error:#}"),
        }
        read.unwrap_or(false)
    }

    async fn look(&mut self) -> Result<()> {
        let began = Instant::now();
        let proposals = self.registry.catch_up(&mut self.snapshot).await?;
        let (revision, dispatcher) = (self.snapshot.revision, &self.worker.dispatcher);
        let is_applied = self.applied.as_ref().is_some_and(|it| it.0 == revision && Arc::ptr_eq(&it.1, &self.grants));
        if !is_applied || dispatcher.catalog().can_provide_more() {
            for (handler, reason) in &self.snapshot.unreadable {
                tracing::error!(handler, reason, "cannot serve a handler");
            }
            let old = dispatcher.catalog();
            if revision == 0 && old.handlers().len() > 0 {
                tracing::error!("Redis has lost the deployed handlers; jobs are held until they are deployed again");
            }
            dispatcher.set_catalog(Arc::new(old.next(&self.snapshot, &self.grants)));
            self.applied = Some((revision, self.grants.clone()));
            // These are only for the dashboard to show.
            let _ = self.registry.publish_grants(&dispatcher.catalog().grants_since(&old)).await;
            self.evict_old_versions();
        }
        self.info.revision = revision;
        self.worker.freshness.looked_at.send_replace(Some(began));
        self.vote(proposals);
        self.worker.dispatcher.catalog().versions().for_each(|version| version.unload_if_idle());
        self.announce().await
    }

    fn evict_old_versions(&mut self) {
        let digests: BTreeSet<_> = self.snapshot.digests().cloned().collect();
        self.worker.loader.sandbox.evict(&self.digests.difference(&digests).map(Digest::as_str).collect());
        self.digests = digests;
    }

    fn vote(&mut self, mut proposals: Vec<Proposal>) {
        let now = self.registry.redis().now().as_millisecond();
        proposals.retain(|proposal| proposal.expires > now);
        self.preparing.retain(|id, _| proposals.iter().any(|proposal| proposal.id == *id));
        for proposal in proposals {
            let (worker, registry) = (self.worker.clone(), self.registry.clone());
            let voter = self.info.id.clone();
            self.preparing.entry(proposal.id.clone()).or_insert_with(|| {
                AbortOnDropHandle::new(tokio::spawn(async move {
                    let objection =
                        worker.loader.try_out(&proposal.version).await.err().map(|error| format!("{error:#}"));
                    let mut outage = Outage::default();
                    while let Err(error) = registry.vote(&proposal, &voter, objection.clone()).await {
                        tokio::time::sleep(outage.failed("answer a deploy", &error)).await;
                    }
                }))
            });
        }
    }

    async fn announce(&mut self) -> Result<()> {
        let dispatcher = &self.worker.dispatcher;
        let refusals = dispatcher.catalog().refusals().into_iter().take(50);
        self.info.refusals = refusals.map(|(name, reason)| (name, clip(&reason, 500))).collect();
        self.info.running = dispatcher.running();
        self.info.expires = (self.registry.redis().now() + self.worker.options.lease).as_millisecond();
        self.registry.announce(&self.info).await
    }
}
