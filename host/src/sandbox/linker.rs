//! What a component may import.

use anyhow::Result;
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi_http::WasiHttpView;
use wasmtime_wasi_http::p2::bindings::http::types::{self, HostOutgoingRequest};

use super::bindings::Guest;
use super::state::{State, Store, WASI_VERSION};
use super::{filesystem, sockets};

/// For an HTTP method or authority.
const MAX_WORD_BYTES: usize = 512;

/// All of WASI 0.2 is linked, since Python and JavaScript components import it whether they use it
/// or not. What a guest can reach through it is decided by its `State`.
pub fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    filesystem::link(&mut linker)?;
    sockets::link(&mut linker)?;
    limit_request_words(&mut linker)?;
    linker.allow_shadowing(false);
    Guest::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    Ok(linker)
}

/// Wasmtime would keep a method or an authority of any length, outside the guest's memory limit.
fn limit_request_words(linker: &mut Linker<State>) -> Result<()> {
    let mut types = linker.instance(&format!("wasi:http/types@{WASI_VERSION}"))?;
    types.func_wrap("[method]outgoing-request.set-method", |mut store: Store, (request, method)| match &method {
        types::Method::Other(name) if name.len() > MAX_WORD_BYTES => Ok((Err(()),)),
        _ => Ok((store.data_mut().http().set_method(request, method)?,)),
    })?;
    types.func_wrap(
        "[method]outgoing-request.set-authority",
        |mut store: Store, (request, authority): (_, Option<String>)| match &authority {
            Some(authority) if authority.len() > MAX_WORD_BYTES => Ok((Err(()),)),
            _ => Ok((store.data_mut().http().set_authority(request, authority)?,)),
        },
    )?;
    Ok(())
}
