//! wasi:http: sends a job's requests, within its grants and quotas.

use std::error::Error as StdError;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{HeaderMap, Method, Request, Response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Body, Bytes};
use hyper_util::client::legacy;
use tokio::time::timeout;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::http_client::{BUFFER_BYTES, host_and_port};
use super::instance_context::InstanceContext;
use super::proxy::{self, ProxyFailure};
use crate::config::Refusal;

const FIRST_BYTES_WITHIN: Duration = Duration::from_secs(1);

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub struct Http(pub Arc<InstanceContext>);

impl WasiHttpHooks for Http {
    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _sent: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let shared = self.0.clone();
        if let Some(trace) = shared.output.trace().and_then(|trace| trace.as_str().try_into().ok()) {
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
    shared: &Arc<InstanceContext>,
    request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<Response<WasiBody>, Error> {
    let uri = request.uri();
    let echoes_login = request.method() == Method::TRACE && proxy::for_target(uri).is_some();
    if request.method() == Method::CONNECT
        || echoes_login
        || uri.authority().is_none_or(|authority| authority.as_str().contains('@'))
    {
        return Err(Error::HttpRequestUriInvalid);
    }
    let (host, port) = host_and_port(uri);
    if let Err(refusal) = shared.resources.guard.rules().check_host(host, port) {
        shared.refuse(&refusal);
        return Err(Error::HttpRequestDenied);
    }
    let head = uri.path_and_query().map_or(0, |path| path.as_str().len()) + size(request.headers());
    shared.quotas.request().and_then(|()| shared.quotas.transfer(head)).map_err(|_| Error::HttpRequestDenied)?;
    let mut request = without_empty_body(request).await?;
    proxy::add_login(&mut request);
    let place = shared.open_requests.acquire().await;
    let response = shared.resources.http().request(request.map(|body| metered(shared, body, None)));
    let patience =
        options.first_byte_timeout.map(|wait| wait.saturating_add(options.connect_timeout.unwrap_or_default()));
    let response =
        timeout(patience.unwrap_or(Duration::MAX), response).await.map_err(|_| Error::HttpResponseTimeout)?;
    let response = response.map_err(|error| explain(shared, &error))?;
    shared.quotas.transfer(size(response.headers())).map_err(|_| Error::HttpRequestDenied)?;
    let hold_place_with_body = move |error| {
        let _ = &place;
        Error::from(error)
    };
    Ok(response.map(|body| metered(shared, body.map_err(hold_place_with_body), options.between_bytes_timeout)))
}

/// A guest that opens a body and writes nothing would send a chunked request, which some servers mishandle.
async fn without_empty_body(request: Request<WasiBody>) -> Result<Request<WasiBody>, Error> {
    if request.body().is_end_stream() || request.headers().contains_key(http::header::CONTENT_LENGTH) {
        return Ok(request);
    }
    let (mut head, mut body) = request.into_parts();
    // A guest may wait for the response before it writes.
    let Ok(first) = timeout(FIRST_BYTES_WITHIN, body.frame()).await else { return Ok(Request::from_parts(head, body)) };
    let body = match first {
        Some(first) => StreamBody::new(stream::once(async { first }).chain(BodyStream::new(body))).boxed_unsync(),
        None => {
            if [Method::POST, Method::PUT, Method::PATCH].contains(&head.method) {
                head.headers.insert(http::header::CONTENT_LENGTH, 0.into());
            }
            WasiBody::default()
        }
    };
    Ok(Request::from_parts(head, body))
}

fn size(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

/// Counts a body against the job's quota, and gives up if a part of it takes longer than `patience`.
fn metered(
    shared: &Arc<InstanceContext>,
    body: impl Body<Data = Bytes, Error = Error> + Send + Unpin + 'static,
    patience: Option<Duration>,
) -> WasiBody {
    // A stream has no known end, which would make a request with no body a chunked one.
    if body.is_end_stream() {
        return body.boxed_unsync();
    }
    let frames = stream::try_unfold((body, shared.clone()), move |(mut body, shared)| async move {
        let next = timeout(patience.unwrap_or(Duration::MAX), body.frame()).await;
        let Some(frame) = next.map_err(|_| Error::ConnectionReadTimeout)?.transpose()? else { return Ok(None) };
        shared.quotas.transfer(frame.data_ref().map_or(0, Bytes::len)).map_err(|_| Error::HttpRequestDenied)?;
        Ok(Some((frame, (body, shared))))
    });
    StreamBody::new(frames).boxed_unsync()
}

fn explain(shared: &InstanceContext, error: &legacy::Error) -> Error {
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
        if let Some(ProxyFailure(reason)) = cause.downcast_ref() {
            shared.output.log(tracing::Level::WARN, reason);
            return Error::DestinationUnavailable;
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
