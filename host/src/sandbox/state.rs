//! The host's side of one instance.

use std::sync::Arc;

use wasmtime::StoreContextMut;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::clock::SinceBoot;
use super::http::Http;
use super::instance_context::InstanceContext;
use super::limiter::Limiter;
use super::resources::HandlerResources;
use super::socket_rules;
use super::stdout::Output;
use crate::job::{Entry, FollowUps, Services};

/// That of the interfaces that Wasmtime links, some of whose functions are replaced.
pub const WASI_VERSION: &str = "0.2.12";
pub const MAX_RESOURCES: usize = 512;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const MAX_HEADER_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub struct Attempt {
    pub entry: Arc<Entry>,
    pub services: Arc<dyn Services>,
}

pub struct State {
    pub limiter: Limiter,
    pub shared: Arc<InstanceContext>,
    pub table: ResourceTable,
    pub attempt: Option<Attempt>,
    pub follow_ups: FollowUps,
    /// These are made on first use, since many jobs never call WASI.
    wasi: Option<Box<WasiCtx>>,
    http: Option<(WasiHttpCtx, Http)>,
}

pub type Store<'a> = StoreContextMut<'a, State>;

impl State {
    pub fn new(limiter: Limiter, resources: &Arc<HandlerResources>) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        let shared = Arc::new(InstanceContext::new(resources));
        Self { limiter, shared, table, attempt: None, follow_ups: FollowUps::default(), wasi: None, http: None }
    }

    pub fn attempt(&self) -> wasmtime::Result<&Attempt> {
        self.attempt.as_ref().ok_or_else(|| wasmtime::format_err!("no job is running"))
    }
}

fn wasi(shared: &Arc<InstanceContext>) -> WasiCtx {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(Output(shared.clone())).stderr(Output(shared.clone())).max_random_size(MAX_RANDOM_BYTES);
    if shared.resources.script_folder.is_some() {
        wasi.monotonic_clock(SinceBoot);
    }
    socket_rules::grant(&mut wasi, shared.clone());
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
