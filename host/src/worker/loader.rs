//! Loads the versions that jobs need, and unloads those that no longer fit.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::allotment::TaskAllotment;
use super::dispatcher::Dispatcher;
use super::handlers::LoadedVersion;
use crate::config::EffectiveConfig;
use crate::sandbox::{Allotment, Code, Owner, Payer, Sandbox};
use crate::share::HandlerId;
use crate::store::Registry;
use crate::store::registry::Version;

/// Each takes a file descriptor and several of the 65,530 mappings that Linux allows a process.
const MOST_LOADED: usize = 4000;

pub struct Loader {
    pub sandbox: Arc<Sandbox>,
    dispatcher: Arc<Dispatcher>,
    registry: Registry,
}

impl Loader {
    pub fn new(sandbox: Arc<Sandbox>, dispatcher: Arc<Dispatcher>, registry: &Registry) -> Arc<Self> {
        Arc::new(Self { sandbox, dispatcher, registry: registry.dedicated() })
    }

    /// Starts loading a version, unless that is done, under way, or has just failed.
    pub fn prepare(self: &Arc<Self>, handler: HandlerId, version: &Arc<LoadedVersion>, now: Instant) {
        if version.begin_loading(now) {
            tokio::spawn(self.clone().load_for_jobs(handler, version.clone()));
        }
    }

    /// Checks that a version that is being deployed can run here, and leaves its code in the cache.
    pub async fn try_out(&self, version: &Version) -> Result<()> {
        let catalog = self.dispatcher.catalog();
        let handler = catalog.handler(&version.manifest.name).map_or_else(HandlerId::unused, |handler| handler.id);
        self.load(handler, version, &catalog.config_for(version)?).await.map(drop)
    }

    async fn load_for_jobs(self: Arc<Self>, handler: HandlerId, version: Arc<LoadedVersion>) {
        let loaded = self.load(handler, &version.stored, &version.config).await.map_err(|error| format!("{error:#}"));
        if let Err(reason) = &loaded {
            let (handler, version) = (&version.config.handler, version.number());
            tracing::error!(handler, version, reason, "cannot load a handler, so its jobs are left to other workers");
        }
        version.end_loading(loaded.map(|code| self.sandbox.program(handler, code, version.config.clone())));
        self.unload_surplus();
        self.dispatcher.wake_all();
    }

    async fn load(&self, handler: HandlerId, version: &Version, config: &EffectiveConfig) -> Result<Code> {
        let (dispatcher, evicted) = (self.dispatcher.clone(), CancellationToken::new());
        let eviction = evicted.clone();
        let allot = move || -> Arc<dyn Allotment> {
            let task = dispatcher.start_load(handler, eviction.clone());
            Arc::new(TaskAllotment { dispatcher: dispatcher.clone(), task, first_memory: 0, ends_on_drop: true })
        };
        let (blob, mut owner) = (version.blob(), Owner::new(&config.handler, config.policies()));
        owner.payer = Payer { handler, allot: Arc::new(allot) };
        let loaded = evicted.run_until_cancelled(self.sandbox.load(&blob, &owner, &self.registry)).await;
        loaded.context("other handlers needed the memory that loading it took; try again, or raise --memory-budget")?
    }

    /// Unloads those used longest ago, once too many are loaded or their snapshots would crowd the cache.
    fn unload_surplus(&self) {
        let catalog = self.dispatcher.catalog();
        let mut loaded = Vec::from_iter(catalog.versions().filter_map(|version| Some((version.footprint()?, version))));
        loaded.sort_by_key(|((used_at, _), _)| Reverse(*used_at));
        let (room, mut kept_bytes) = (self.sandbox.room_for_snapshots(), 0);
        for (rank, ((_, bytes), version)) in loaded.into_iter().enumerate() {
            kept_bytes += bytes;
            if rank >= MOST_LOADED || (rank > 0 && bytes > 0 && kept_bytes > room) {
                version.unload();
            }
        }
    }
}
