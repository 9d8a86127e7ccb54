//! The host's side of one instance, and what a component may import.

use anyhow::Result;
use wasmtime::Engine;
use wasmtime::component::{Linker, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::http::Http;
use super::journal::Journal;
use super::limiter::Limiter;

pub const MAX_RESOURCES: usize = 512;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const MAX_HEADER_BYTES: usize = 32 << 10;

pub struct State {
    pub limiter: Limiter,
    pub journal: Journal,
    table: ResourceTable,
    /// Made on first use, since many jobs never call WASI.
    wasi: Option<Box<WasiCtx>>,
    http_limits: WasiHttpCtx,
    http: Http,
}

/// All of WASI 0.2 is linked, since Python and JavaScript components import it whether they use it
/// or not. What a guest can reach through it is decided by its `State`.
pub fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Ok(linker)
}

impl State {
    pub fn new(limiter: Limiter) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        let mut http_limits = WasiHttpCtx::new();
        http_limits.set_field_size_limit(MAX_HEADER_BYTES);
        Self { limiter, journal: Journal::default(), table, wasi: None, http_limits, http: Http }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let mut wasi = WasiCtx::builder();
            wasi.stdout(self.journal.clone()).stderr(self.journal.clone()).max_random_size(MAX_RANDOM_BYTES);
            wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
            Box::new(wasi.build())
        });
        WasiCtxView { ctx, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.http, table: &mut self.table, ctx: &mut self.http_limits }
    }
}
