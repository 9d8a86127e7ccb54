//! The worker's `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, which the requests of its jobs go through.

use std::fmt;
use std::sync::LazyLock;

use http::header::PROXY_AUTHORIZATION;
use http::{Request, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;
use tower_service::Service;

#[derive(Debug)]
pub struct ProxyFailure(pub String);

impl fmt::Display for ProxyFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ProxyFailure {}

pub fn for_target(target: &Uri) -> Option<Intercept> {
    static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    PROXIES.intercept(target)
}

/// A plain request is sent to the proxy itself. Any other goes through a tunnel.
pub fn is_plain(target: &Uri) -> bool {
    target.scheme_str() == Some("http")
}

pub fn add_login<B>(request: &mut Request<B>) {
    let proxy = Some(request.uri()).filter(|target| is_plain(target)).and_then(for_target);
    if let Some(login) = proxy.and_then(|proxy| proxy.basic_auth().cloned()) {
        request.headers_mut().insert(PROXY_AUTHORIZATION, login);
    }
}

pub async fn connect(proxy: &Intercept, target: &Uri) -> Result<TcpStream, ProxyFailure> {
    let connect = async {
        anyhow::ensure!(
            is_plain(proxy.uri()),
            "only an http:// proxy can be used; name one, or list the host in NO_PROXY"
        );
        if is_plain(target) {
            return Ok(HttpConnector::new().call(proxy.uri().clone()).await?);
        }
        let tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
        Ok(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth).call(target.clone()).await?)
    };
    let (at, host) = (proxy.uri(), target.host().unwrap_or_default());
    let failure = |error| ProxyFailure(format!("the worker's proxy, {at}, did not connect to {host}: {error:#}"));
    connect.await.map(hyper_util::rt::TokioIo::into_inner).map_err(failure)
}
