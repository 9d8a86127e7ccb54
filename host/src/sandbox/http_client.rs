//! Each handler's own pool of HTTP connections, all made through its guard.

use std::error::Error as StdError;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use wasmtime_wasi_http::WasiBody;

use super::guard::{Guard, resolve};
use super::proxy;

/// Buffers are the host's memory, and a job may have many requests open.
pub const BUFFER_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Failure = Box<dyn StdError + Send + Sync>;

pub type Client = legacy::Client<HttpsConnector<Connector>, WasiBody>;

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

pub fn host_and_port(uri: &Uri) -> (&str, u16) {
    let usual_port = if uri.scheme_str() == Some("http") { 80 } else { 443 };
    (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(usual_port))
}

#[derive(Clone)]
pub struct Connector(Guard);

impl Connector {
    async fn connect(&self, uri: &Uri) -> Result<Link, Failure> {
        let proxy = proxy::for_target(uri);
        let stream = match &proxy {
            Some(proxy) => self.connect_through(proxy, uri).await?,
            None => self.connect_directly(uri).await?,
        };
        stream.set_nodelay(true)?;
        Ok(Link { stream, is_to_proxy: proxy.is_some() && proxy::is_plain(uri) })
    }

    async fn connect_directly(&self, uri: &Uri) -> Result<TcpStream, Failure> {
        let (host, port) = host_and_port(uri);
        let not_found = |error| io::Error::new(io::ErrorKind::NotFound, error);
        let mut last: Failure = io::Error::from(io::ErrorKind::NotFound).into();
        for address in resolve(host).await.map_err(not_found)?.into_iter().map(|ip| SocketAddr::new(ip, port)) {
            if let Err(refusal) = self.0.check_address(address) {
                last = refusal.into();
                continue;
            }
            match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into())) {
                Ok(stream) => return Ok(stream),
                Err(error) => last = error.into(),
            }
        }
        Err(last)
    }

    /// The proxy may choose any of a name's addresses. Behind one, the worker often cannot look names up at all.
    async fn connect_through(&self, proxy: &Intercept, uri: &Uri) -> Result<TcpStream, Failure> {
        let (host, port) = host_and_port(uri);
        for ip in resolve(host).await.unwrap_or_default() {
            self.0.check_address(SocketAddr::new(ip, port))?;
        }
        Ok(timeout(CONNECT_TIMEOUT, proxy::connect(proxy, uri)).await.map_err(io::Error::from)??)
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = TokioIo<Link>;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move { connector.connect(&uri).await.map(TokioIo::new) })
    }
}

pub struct Link {
    stream: TcpStream,
    is_to_proxy: bool,
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_to_proxy)
    }
}

impl AsyncRead for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
