//! One version of a handler on this worker. Its code is loaded when first needed and dropped when idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::Worker;
use crate::config::{OperatorFile, Size, Terms};
use crate::sandbox::{Code, Owner, Program, Sandbox};
use crate::store::Registry;
use crate::store::registry::Version;

const RETRY_AFTER: Duration = Duration::from_secs(10);
const IDLE_AFTER: Duration = Duration::from_secs(120);
/// Each takes a file descriptor and several of the 65,530 mappings that Linux allows a process.
const MOST_LOADED: usize = 4000;

pub struct Loader {
    pub sandbox: Arc<Sandbox>,
    registry: Registry,
}

impl Loader {
    pub fn new(sandbox: Arc<Sandbox>, registry: &Registry) -> Self {
        Self { sandbox, registry: registry.apart() }
    }

    pub fn terms(&self, version: &Version, grants: &OperatorFile) -> Result<Terms> {
        let terms = Terms::new(&version.manifest, grants)?;
        let (asked, room) =
            (terms.policies().map(|policy| policy.memory).max().unwrap_or(0), self.sandbox.largest_job());
        ensure!(
            asked <= room,
            "handler `{}` asks for {} of memory, more than the worker's budget can give one job; \
             lower `memory`, or raise --memory-budget",
            version.manifest.name,
            Size(asked)
        );
        Ok(terms)
    }

    pub async fn load(&self, version: &Version, terms: &Terms) -> Result<Code> {
        self.sandbox.load(&version.blob(), &Owner::new(&terms.handler, terms.policies()), &self.registry).await
    }
}

pub struct Release {
    pub version: Version,
    pub terms: Arc<Terms>,
    state: Mutex<State>,
}

enum State {
    Unloaded,
    Loading { since: Instant },
    Ready { program: Arc<Program>, used_at: Instant },
    Failed { reason: String, at: Instant },
}

impl Release {
    pub fn new(version: Version, terms: Terms) -> Arc<Self> {
        Arc::new(Self { version, terms: Arc::new(terms), state: Mutex::new(State::Unloaded) })
    }

    pub fn program(&self, now: Instant) -> Option<Arc<Program>> {
        let State::Ready { program, used_at } = &mut *self.state.lock() else { return None };
        *used_at = now;
        Some(program.clone())
    }

    /// Starts loading, unless that is done, under way, or has just failed.
    pub fn prepare(self: &Arc<Self>, worker: &Arc<Worker>) {
        let mut state = self.state.lock();
        let retry = matches!(&*state, State::Failed { at, .. } if at.elapsed() >= RETRY_AFTER);
        if retry || matches!(&*state, State::Unloaded) {
            *state = State::Loading { since: Instant::now() };
            tokio::spawn(self.clone().load(worker.clone()));
        }
    }

    /// Whether it is known that no job could start within `patience`.
    pub fn is_stalled(&self, patience: Duration) -> bool {
        match &*self.state.lock() {
            State::Loading { since } => since.elapsed() >= patience,
            State::Failed { at, .. } => at.elapsed() < RETRY_AFTER,
            State::Ready { .. } | State::Unloaded => false,
        }
    }

    async fn load(self: Arc<Self>, worker: Arc<Worker>) {
        let state = match worker.loader.load(&self.version, &self.terms).await {
            Ok(code) => {
                let program = Arc::new(Program::new(&worker.loader.sandbox, code, self.terms.clone()));
                State::Ready { program, used_at: Instant::now() }
            }
            Err(error) => {
                let reason = format!("{error:#}");
                let (handler, version) = (&self.version.manifest.name, self.version.number);
                tracing::error!(
                    handler,
                    version,
                    reason,
                    "cannot load a handler, so its jobs are left to other workers"
                );
                State::Failed { reason, at: Instant::now() }
            }
        };
        *self.state.lock() = state;
        unload_surplus(&worker);
        worker.board.wakers.wake_all();
    }

    pub fn load_failure(&self) -> Option<String> {
        let State::Failed { reason, .. } = &*self.state.lock() else { return None };
        Some(reason.clone())
    }

    pub fn unload_if_idle(&self) {
        let mut state = self.state.lock();
        if matches!(&*state, State::Ready { used_at, .. } if used_at.elapsed() > IDLE_AFTER) {
            *state = State::Unloaded;
        }
    }
}

/// Unloads those used longest ago, once too many are loaded or their snapshots would crowd the cache.
fn unload_surplus(worker: &Worker) {
    let catalog = worker.board.catalog();
    let loaded = catalog.releases().filter_map(|release| match &*release.state.lock() {
        State::Ready { program, used_at } => Some((*used_at, program.snapshot_bytes(), release)),
        _ => None,
    });
    let mut loaded = Vec::from_iter(loaded);
    loaded.sort_by_key(|(used_at, ..)| std::cmp::Reverse(*used_at));
    let (room, mut kept_bytes) = (worker.loader.sandbox.room_for_snapshots(), 0);
    for (rank, (_, bytes, release)) in loaded.into_iter().enumerate() {
        kept_bytes += bytes;
        if rank >= MOST_LOADED || (rank > 0 && bytes > 0 && kept_bytes > room) {
            *release.state.lock() = State::Unloaded;
        }
    }
}
