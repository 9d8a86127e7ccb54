//! wasi:sockets: outgoing TCP to granted hosts.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddress, IpAddressFamily};
use wasmtime_wasi::p2::bindings::sockets::tcp::HostTcpSocket;
use wasmtime_wasi::p2::bindings::sockets::tcp_create_socket::Host as _;
use wasmtime_wasi::p2::pipe::{ClosedInputStream, ClosedOutputStream};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, Network, OutputStream, Pollable, StreamError, StreamResult,
    TcpSocket, subscribe,
};
use wasmtime_wasi::sockets::WasiSocketsView;

use super::diagnosis::Breach;
use super::instance_context::InstanceContext;
use super::name_fence::NameFence;
use super::socket_rules::look_up;
use super::state::{State, Store, WASI_VERSION};
use crate::job::Kind;

/// Each takes one of the worker's file descriptors, and making one needs no grant.
const MAX_SOCKETS: usize = 16;

/// A look-up that has finished.
struct Answers(std::vec::IntoIter<IpAddr>);

#[async_trait::async_trait]
impl Pollable for Answers {
    async fn ready(&mut self) {}
}

pub fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut lookup = linker.instance(&format!("wasi:sockets/ip-name-lookup@{WASI_VERSION}"))?;
    lookup.resource("resolve-address-stream", ResourceType::host::<Answers>(), |mut store: Store, handle| {
        store.data_mut().table.delete(Resource::<Answers>::new_own(handle))?;
        Ok(())
    })?;
    lookup.func_wrap_async("resolve-addresses", |mut store: Store, (_, name): (Resource<Network>, String)| {
        Box::new(async move {
            let state = store.data_mut();
            Ok((match look_up(&state.shared, &name).await {
                Ok(addresses) => Ok(state.table.push(Answers(addresses.into_iter()))?),
                Err(code) => Err(code),
            },))
        })
    })?;
    lookup.func_wrap(
        "[method]resolve-address-stream.resolve-next-address",
        |mut store: Store, (answers,): (Resource<Answers>,)| {
            Ok((Ok::<_, ErrorCode>(store.data_mut().table.get_mut(&answers)?.0.next().map(IpAddress::from)),))
        },
    )?;
    lookup.func_wrap(
        "[method]resolve-address-stream.subscribe",
        |mut store: Store, (answers,): (Resource<Answers>,)| Ok((subscribe(&mut store.data_mut().table, answers)?,)),
    )?;
    let mut tcp = linker.instance(&format!("wasi:sockets/tcp@{WASI_VERSION}"))?;
    tcp.func_wrap("[method]tcp-socket.finish-connect", |mut store: Store, (socket,): (Resource<TcpSocket>,)| {
        Ok((finish_connect(store.data_mut(), socket)?,))
    })?;
    let mut create = linker.instance(&format!("wasi:sockets/tcp-create-socket@{WASI_VERSION}"))?;
    create.func_wrap("create-tcp-socket", |mut store: Store, (family,)| {
        Ok((create_socket(store.data_mut(), family)?,))
    })?;
    Ok(())
}

fn create_socket(
    state: &mut State,
    family: IpAddressFamily,
) -> wasmtime::Result<Result<Resource<TcpSocket>, ErrorCode>> {
    if state.table.iter_mut().filter(|entry| entry.is::<TcpSocket>()).count() >= MAX_SOCKETS {
        return Err(Breach(Kind::Quota, format!("has more than {MAX_SOCKETS} sockets open")).into());
    }
    match state.sockets().create_tcp_socket(family) {
        Ok(socket) => Ok(Ok(socket)),
        Err(error) => Ok(Err(error.downcast()?)),
    }
}

type Streams = (Resource<DynInputStream>, Resource<DynOutputStream>);

/// Wasmtime's own, with streams that count against the job's quota and keep to the granted names.
fn finish_connect(state: &mut State, socket: Resource<TcpSocket>) -> wasmtime::Result<Result<Streams, ErrorCode>> {
    let peer =
        |state: &mut State| state.sockets().remote_address(Resource::new_borrow(socket.rep())).map(SocketAddr::from);
    let (input, output) = match state.sockets().finish_connect(Resource::new_borrow(socket.rep())) {
        Ok(streams) => streams,
        Err(error) => return Ok(Err(error.downcast()?)),
    };
    let Ok(peer) = peer(state) else {
        state.table.delete(input).and(state.table.delete(output).map(drop))?;
        return Ok(Err(ErrorCode::ConnectionReset));
    };
    let fence = state.shared.config().network.needs_name_for(peer).then(|| NameFence::new(peer.port()));
    let reader = state.table.get_mut(&input)?;
    let unmetered: DynInputStream = std::mem::replace(reader, Box::new(ClosedInputStream));
    *reader = Box::new(Metered(unmetered, state.shared.clone()));
    let writer = state.table.get_mut(&output)?;
    let unmetered: DynOutputStream = std::mem::replace(writer, Box::new(ClosedOutputStream));
    let metered = Box::new(Metered(unmetered, state.shared.clone()));
    *writer = match fence {
        Some(fence) => Box::new(Fenced { stream: metered, fence: Some(fence) }),
        None => metered,
    };
    Ok(Ok((input, output)))
}

struct Metered<S: ?Sized>(Box<S>, Arc<InstanceContext>);

impl<S: ?Sized> Metered<S> {
    fn count(&self, bytes: Bytes) -> StreamResult<Bytes> {
        self.1.quotas.transfer(bytes.len()).map(|()| bytes).map_err(|breach| StreamError::Trap(breach.into()))
    }
}

#[async_trait::async_trait]
impl<S: Pollable + ?Sized> Pollable for Metered<S> {
    async fn ready(&mut self) {
        self.0.ready().await;
    }
}

#[async_trait::async_trait]
impl InputStream for Metered<dyn InputStream> {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes = self.0.read(size)?;
        self.count(bytes)
    }

    async fn cancel(&mut self) {
        self.0.cancel().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for Metered<dyn OutputStream> {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let bytes = self.count(bytes)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.0.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.0.check_write()
    }

    async fn cancel(&mut self) {
        self.0.cancel().await;
    }
}

struct Fenced {
    stream: Box<Metered<dyn OutputStream>>,
    /// `None` after a refusal.
    fence: Option<NameFence>,
}

#[async_trait::async_trait]
impl Pollable for Fenced {
    async fn ready(&mut self) {
        self.stream.ready().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for Fenced {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let shared = &self.stream.1;
        if let Err(refusal) = self.fence.as_mut().ok_or(StreamError::Closed)?.check(&bytes, &shared.config().network) {
            shared.refuse(&refusal);
            self.fence = None;
            return Err(StreamError::LastOperationFailed(refusal.into()));
        }
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.stream.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.stream.check_write()
    }

    async fn cancel(&mut self) {
        self.stream.cancel().await;
    }
}
