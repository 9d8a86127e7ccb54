//! The thread that advances wasmtime's epoch, so that a guest in a loop can be interrupted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Duration;

use anyhow::Result;
use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Counters {
    ticks: AtomicU64,
    jobs: AtomicUsize,
}

pub struct Ticker {
    counters: Arc<Counters>,
    thread: Thread,
}

/// Keeps the ticker going. With no jobs it sleeps, so an idle worker uses no CPU.
pub struct Ticking<'a>(&'a Ticker);

impl Ticker {
    pub fn start(engine: &Engine) -> Result<Arc<Self>> {
        let counters = Arc::new(Counters::default());
        let (engine, shared) = (engine.weak(), Arc::downgrade(&counters));
        let thread = thread::Builder::new().name("epoch".into()).spawn(move || {
            loop {
                thread::sleep(TICK);
                let Some((engine, counters)) = engine.upgrade().zip(shared.upgrade()) else { return };
                counters.ticks.fetch_add(1, Relaxed);
                engine.increment_epoch();
                let idle = counters.jobs.load(Relaxed) == 0;
                drop((engine, counters));
                if idle {
                    thread::park();
                }
            }
        })?;
        Ok(Arc::new(Self { counters, thread: thread.thread().clone() }))
    }

    pub fn ticks(&self) -> u64 {
        self.counters.ticks.load(Relaxed)
    }

    pub fn keep_going(&self) -> Ticking<'_> {
        if self.counters.jobs.fetch_add(1, Relaxed) == 0 {
            self.thread.unpark();
        }
        Ticking(self)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.counters.jobs.fetch_sub(1, Relaxed);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.thread.unpark();
    }
}
