//! The host's side of one instance, and what a component may import.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, StoreContextMut};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::account::Account;
use super::bindings::Guest;
use super::clock::SinceBoot;
use super::diagnosis::WorkerTrouble;
use super::filesystem;
use super::guard::Guard;
use super::http::{self, Http, OpenRequests};
use super::journal::{Journal, Output};
use super::limiter::Limiter;
use super::script_folder::ScriptFolder;
use super::sockets::{self, Resolved};
use crate::config::{Refusal, Terms};
use crate::job::{Entry, FollowUps, Services};
use crate::text::OneLine;
use crate::throttle::Throttle;

/// That of the interfaces that Wasmtime links, some of whose functions are replaced.
pub const WASI_VERSION: &str = "0.2.12";
pub const MAX_RESOURCES: usize = 512;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const MAX_HEADER_BYTES: usize = 32 << 10;
/// So that one handler's jobs cannot queue much in Redis ahead of everyone else's.
const STORE_CALLS_AT_ONCE: usize = 16;
const LOG_LINES_PER_SECOND: u32 = 5000;

/// What all instances of one version of a handler share.
pub struct Powers {
    pub guard: Guard,
    pub script_folder: Option<ScriptFolder>,
    http: OnceLock<http::Client>,
    store_calls: Semaphore,
    pub log_lines: Mutex<Throttle>,
}

impl Powers {
    pub fn new(guard: Guard, script_folder: Option<ScriptFolder>) -> Self {
        let log_lines = Mutex::new(Throttle::new(LOG_LINES_PER_SECOND));
        Self {
            guard,
            script_folder,
            log_lines,
            http: OnceLock::new(),
            store_calls: Semaphore::new(STORE_CALLS_AT_ONCE),
        }
    }

    pub fn http(&self) -> &http::Client {
        self.http.get_or_init(|| http::client(self.guard.clone()))
    }
}

/// What one instance shares with its streams and requests.
pub struct Shared {
    pub powers: Arc<Powers>,
    pub journal: Journal,
    pub account: Account,
    pub resolved: Resolved,
    pub open_requests: OpenRequests,
}

impl Shared {
    pub fn terms(&self) -> &Terms {
        &self.powers.guard.terms
    }

    pub fn refuse(&self, refusal: &Refusal) {
        self.journal.log(tracing::Level::WARN, &refusal.0);
    }

    /// Makes a call to the services that sends `bytes`. If they fail, the job goes back with no attempt spent.
    pub async fn call_store<T>(&self, bytes: usize, call: impl Future<Output = Result<T>>) -> wasmtime::Result<T> {
        self.account.store_call(bytes)?;
        let turn = self.powers.store_calls.acquire().await?;
        let error = match call.await {
            Ok(answer) => return Ok(answer),
            Err(error) => format!("{error:#}"),
        };
        drop(turn);
        tracing::warn!(
            handler = self.terms().handler,
            "a job will start again, as its store failed: {}",
            OneLine(&error)
        );
        // Without a pause it would start again and again for as long as the trouble lasts.
        tokio::time::sleep(Duration::from_millis(500)).await;
        Err(WorkerTrouble.into())
    }
}

#[derive(Clone)]
pub struct Attempt {
    pub entry: Arc<Entry>,
    pub services: Arc<dyn Services>,
}

pub struct State {
    pub limiter: Limiter,
    pub shared: Arc<Shared>,
    pub table: ResourceTable,
    pub attempt: Option<Attempt>,
    pub follow_ups: FollowUps,
    /// These are made on first use, since many jobs never call WASI.
    wasi: Option<Box<WasiCtx>>,
    http: Option<(WasiHttpCtx, Http)>,
}

pub type Store<'a> = StoreContextMut<'a, State>;

/// All of WASI 0.2 is linked, since Python and JavaScript components import it whether they use it
/// or not. What a guest can reach through it is decided by its `State`.
pub fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    filesystem::link(&mut linker)?;
    sockets::link(&mut linker)?;
    http::link(&mut linker)?;
    linker.allow_shadowing(false);
    Guest::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    Ok(linker)
}

impl State {
    pub fn new(limiter: Limiter, powers: &Arc<Powers>) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        let terms = &powers.guard.terms;
        let (journal, account) = (Journal::new(powers.clone()), Account::new(terms.quotas));
        let (resolved, open_requests) = Default::default();
        let shared = Arc::new(Shared { powers: powers.clone(), journal, account, resolved, open_requests });
        Self { limiter, shared, table, attempt: None, follow_ups: FollowUps::default(), wasi: None, http: None }
    }

    pub fn attempt(&self) -> wasmtime::Result<&Attempt> {
        self.attempt.as_ref().ok_or_else(|| wasmtime::format_err!("no job is running"))
    }
}

fn wasi(shared: &Arc<Shared>) -> WasiCtx {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(Output(shared.clone())).stderr(Output(shared.clone())).max_random_size(MAX_RANDOM_BYTES);
    if shared.powers.script_folder.is_some() {
        wasi.monotonic_clock(SinceBoot);
    }
    sockets::grant(&mut wasi, shared.clone());
    wasi.build()
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: self.wasi.get_or_insert_with(|| Box::new(wasi(&self.shared))), table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let (ctx, hooks) = self.http.get_or_insert_with(|| {
            let mut limits = WasiHttpCtx::new();
            limits.set_field_size_limit(MAX_HEADER_BYTES);
            (limits, Http(self.shared.clone()))
        });
        WasiHttpCtxView { hooks, table: &mut self.table, ctx }
    }
}
