//! wasi:http. Each handler has its own pool of connections, all made through its guard.

use std::error::Error as StdError;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{HeaderMap, Method, Request, Response, Uri};
use http_body_util::BodyExt;
use hyper::body::{Body, Bytes};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use wasmtime::component::Linker;
use wasmtime_wasi_http::p2::bindings::http::types::{self, HostOutgoingRequest};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks, WasiHttpView};

use super::guard::{Guard, resolve};
use super::state::{Shared, State, Store, WASI_VERSION};
use crate::config::Refusal;

/// Buffers are the host's memory, and a job may have many requests open.
const BUFFER_BYTES: usize = 64 << 10;
/// For a method or an authority.
const MAX_WORD_BYTES: usize = 512;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub type Client = legacy::Client<HttpsConnector<Connector>, WasiBody>;
type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub fn client(guard: Guard) -> Client {
    static ROOTS: LazyLock<Arc<rustls::RootCertStore>> = LazyLock::new(|| {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(roots)
    });
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let tls = tls
        .with_safe_default_protocol_versions()
        .expect("the provider supports them")
        .with_root_certificates(ROOTS.clone())
        .with_no_client_auth();
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
    legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(Duration::from_secs(15))
        .http1_max_buf_size(BUFFER_BYTES)
        .build(connector.wrap_connector(Connector(guard)))
}

fn host_and_port(uri: &Uri) -> (&str, u16) {
    let usual_port = if uri.scheme_str() == Some("http") { 80 } else { 443 };
    (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(usual_port))
}

#[derive(Clone)]
pub struct Connector(Guard);

impl Connector {
    async fn connect(&self, uri: &Uri) -> Result<TcpStream, Box<dyn StdError + Send + Sync>> {
        let (host, port) = host_and_port(uri);
        let not_found = |error| io::Error::new(io::ErrorKind::NotFound, error);
        let mut last: Box<dyn StdError + Send + Sync> = io::Error::from(io::ErrorKind::NotFound).into();
        for address in resolve(host).await.map_err(not_found)?.into_iter().map(|ip| SocketAddr::new(ip, port)) {
            if let Err(refusal) = self.0.check_address(address) {
                last = refusal.into();
                continue;
            }
            match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into())) {
                Ok(stream) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
                Err(error) => last = error.into(),
            }
        }
        Err(last)
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = TokioIo<TcpStream>;
    type Error = Box<dyn StdError + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move { connector.connect(&uri).await.map(TokioIo::new) })
    }
}

/// Wasmtime would keep a method or an authority of any length, outside the guest's memory limit.
pub fn link(linker: &mut Linker<State>) -> anyhow::Result<()> {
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

/// Each request has a connection, and so one of the worker's file descriptors, until its response is read or dropped.
#[derive(Default)]
pub struct OpenRequests(OnceLock<Arc<Semaphore>>);

impl OpenRequests {
    const MOST: usize = 16;

    async fn acquire(&self) -> Option<OwnedSemaphorePermit> {
        self.0.get_or_init(|| Arc::new(Semaphore::new(Self::MOST))).clone().acquire_owned().await.ok()
    }
}

pub struct Http(pub Arc<Shared>);

impl WasiHttpHooks for Http {
    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _sent: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let shared = self.0.clone();
        if let Some(trace) = shared.journal.trace().and_then(|trace| trace.as_str().try_into().ok()) {
            request.headers_mut().entry("traceparent").or_insert(trace);
        }
        Box::new(async move {
            let response = send(&shared, request, options.unwrap_or_default()).await?;
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BUFFER_BYTES
    }
}

async fn send(
    shared: &Arc<Shared>,
    request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<Response<WasiBody>, Error> {
    let uri = request.uri();
    if request.method() == Method::CONNECT || uri.authority().is_none_or(|authority| authority.as_str().contains('@')) {
        return Err(Error::HttpRequestUriInvalid);
    }
    let (host, port) = host_and_port(uri);
    if let Err(refusal) = shared.powers.guard.rules().check_host(host, port) {
        shared.refuse(&refusal);
        return Err(Error::HttpRequestDenied);
    }
    let head = uri.path_and_query().map_or(0, |path| path.as_str().len()) + size(request.headers());
    shared.account.request().and_then(|()| shared.account.transfer(head)).map_err(|_| Error::HttpRequestDenied)?;
    let place = shared.open_requests.acquire().await;
    let response = shared.powers.http().request(request.map(|body| metered(shared, body, None)));
    let patience =
        options.first_byte_timeout.map(|wait| wait.saturating_add(options.connect_timeout.unwrap_or_default()));
    let response =
        timeout(patience.unwrap_or(Duration::MAX), response).await.map_err(|_| Error::HttpResponseTimeout)?;
    let response = response.map_err(|error| explain(shared, &error))?;
    shared.account.transfer(size(response.headers())).map_err(|_| Error::HttpRequestDenied)?;
    let hold_place_with_body = move |error| {
        let _ = &place;
        Error::from(error)
    };
    Ok(response.map(|body| metered(shared, body.map_err(hold_place_with_body), options.between_bytes_timeout)))
}

fn size(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

/// Counts a body against the job's quota, and gives up if a part of it takes longer than `patience`.
fn metered(
    shared: &Arc<Shared>,
    body: impl Body<Data = Bytes, Error = Error> + Send + Unpin + 'static,
    patience: Option<Duration>,
) -> WasiBody {
    // A stream has no known end, which would make a request with no body a chunked one.
    if body.is_end_stream() {
        return body.boxed_unsync();
    }
    let frames = futures_util::stream::try_unfold((body, shared.clone()), move |(mut body, shared)| async move {
        let next = timeout(patience.unwrap_or(Duration::MAX), body.frame()).await;
        let Some(frame) = next.map_err(|_| Error::ConnectionReadTimeout)?.transpose()? else { return Ok(None) };
        shared.account.transfer(frame.data_ref().map_or(0, Bytes::len)).map_err(|_| Error::HttpRequestDenied)?;
        Ok(Some((frame, (body, shared))))
    });
    http_body_util::StreamBody::new(frames).boxed_unsync()
}

fn explain(shared: &Shared, error: &legacy::Error) -> Error {
    // An `io::Error` leaves the error that it wraps out of its chain.
    fn next<'a>(error: &&'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
        let error: &'a (dyn StdError + 'static) = *error;
        let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        wrapped.map(|wrapped| wrapped as _).or_else(|| error.source())
    }
    let mut explained = Error::ConnectionTerminated;
    for cause in std::iter::successors(error.source(), next) {
        if let Some(refusal) = cause.downcast_ref::<Refusal>() {
            shared.refuse(refusal);
            return Error::DestinationIpProhibited;
        }
        explained =
            match (cause.downcast_ref::<rustls::Error>(), cause.downcast_ref::<io::Error>().map(io::Error::kind)) {
                (Some(rustls::Error::InvalidCertificate(_)), _) => Error::TlsCertificateError,
                (Some(_), _) => Error::TlsProtocolError,
                (_, Some(io::ErrorKind::NotFound)) => Error::DestinationNotFound,
                (_, Some(io::ErrorKind::ConnectionRefused)) => Error::ConnectionRefused,
                (_, Some(io::ErrorKind::TimedOut)) => Error::ConnectionTimeout,
                _ if cause.downcast_ref::<hyper::Error>().is_some_and(hyper::Error::is_parse) => {
                    Error::HttpProtocolError
                }
                _ => explained,
            };
    }
    explained
}
