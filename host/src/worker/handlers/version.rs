//! One version of a handler on this worker. Its code is loaded when first needed and dropped when idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::config::EffectiveConfig;
use crate::sandbox::Program;
use crate::store::registry::Version;
use crate::worker::scheduler::Availability;

const RETRY_AFTER: Duration = Duration::from_secs(10);
const IDLE_AFTER: Duration = Duration::from_secs(120);

pub struct LoadedVersion {
    pub stored: Version,
    pub config: Arc<EffectiveConfig>,
    state: Mutex<State>,
}

enum State {
    Unloaded,
    Loading { since: Instant },
    Ready { program: Arc<Program>, used_at: Instant },
    Failed { reason: String, retry_at: Instant },
}

impl LoadedVersion {
    pub fn new(stored: Version, config: EffectiveConfig) -> Arc<Self> {
        Arc::new(Self { stored, config: Arc::new(config), state: Mutex::new(State::Unloaded) })
    }

    pub fn number(&self) -> u32 {
        self.stored.number
    }

    pub fn program(&self, now: Instant) -> Option<Arc<Program>> {
        let State::Ready { program, used_at } = &mut *self.state.lock() else { return None };
        *used_at = now;
        Some(program.clone())
    }

    pub fn availability(&self) -> Availability {
        match *self.state.lock() {
            State::Loading { since } => Availability::Loading { since },
            State::Failed { retry_at, .. } => Availability::LoadFailed { retry_at },
            State::Ready { .. } | State::Unloaded => Availability::Available,
        }
    }

    /// Returns whether the caller is to load it, which is not so if that is done, under way, or has just failed.
    pub fn begin_loading(&self, now: Instant) -> bool {
        let mut state = self.state.lock();
        let is_due =
            matches!(*state, State::Unloaded) || matches!(*state, State::Failed { retry_at, .. } if now >= retry_at);
        if is_due {
            *state = State::Loading { since: now };
        }
        is_due
    }

    pub fn end_loading(&self, loaded: Result<Program, String>) {
        *self.state.lock() = match loaded {
            Ok(program) => State::Ready { program: Arc::new(program), used_at: Instant::now() },
            Err(reason) => State::Failed { reason, retry_at: Instant::now() + RETRY_AFTER },
        };
    }

    pub fn load_failure(&self) -> Option<String> {
        let State::Failed { reason, .. } = &*self.state.lock() else { return None };
        Some(reason.clone())
    }

    /// When it was last used, and the size of its snapshot, if it is loaded.
    pub fn footprint(&self) -> Option<(Instant, u64)> {
        let State::Ready { program, used_at } = &*self.state.lock() else { return None };
        Some((*used_at, program.snapshot_bytes()))
    }

    pub fn unload(&self) {
        *self.state.lock() = State::Unloaded;
    }

    pub fn unload_if_idle(&self) {
        if self.footprint().is_some_and(|(used_at, _)| used_at.elapsed() > IDLE_AFTER) {
            self.unload();
        }
    }
}
