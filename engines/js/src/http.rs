//! One request over wasi:http, in calls that never block. `lib/fetch` makes `fetch` of them.

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use rquickjs::convert::List;
use rquickjs::{Ctx, Error, Exception, IntoJs, Object, Result, Value};

use crate::values::{Bytes, Handle, Held, NewBytes};
use crate::wasi::http::outgoing_handler;
use crate::wasi::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, HeaderError, IncomingBody, Method, OutgoingBody, OutgoingRequest,
    Scheme, http_error_code,
};
use crate::wasi::io::poll::Pollable;
use crate::wasi::io::streams::{InputStream, OutputStream, StreamError};

const READ_BYTES: u64 = 64 << 10;

type HeaderList = Vec<List<(String, String)>>;

/// A request's body, until it is finished. Here and in `Download`, a stream comes first so that it is dropped first.
pub struct Upload(Option<(OutputStream, OutgoingBody)>);

pub enum Download {
    Awaited(FutureIncomingResponse),
    Body { stream: InputStream, _body: IncomingBody },
    Closed,
}

crate::define! {
    "httpSend" => send,
    "httpWrite" => write,
    "httpEndUpload" => end_upload,
    "httpHead" => head,
    "httpRead" => read,
    "httpClose" => |mut download: Handle<Download>| download.0 = Download::Closed,
}

impl Upload {
    pub fn subscribe(&self) -> Option<Pollable> {
        self.0.as_ref().map(|(stream, _)| stream.subscribe())
    }
}

impl Download {
    pub fn subscribe(&self) -> Option<Pollable> {
        match self {
            Self::Awaited(response) => Some(response.subscribe()),
            Self::Body { stream, .. } => Some(stream.subscribe()),
            Self::Closed => None,
        }
    }
}

fn send(ctx: Ctx, wanted: Object) -> Result<List<(Held<Download>, Held<Upload>)>> {
    let text = |name| wanted.get::<_, String>(name);
    let headers = wanted.get::<_, HeaderList>("headers")?.into_iter();
    let headers = Vec::from_iter(headers.map(|List((name, value))| (name, encode_latin1_lossy(&value).into_owned())));
    let request = OutgoingRequest::new(Fields::from_list(&headers).map_err(|error| match error {
        HeaderError::Forbidden => fail(&ctx, "EINVAL", "the worker does not let a job set one of its headers"),
        _ => fail(&ctx, "EINVAL", "its headers are malformed, or too large"),
    })?);
    let scheme = if text("protocol")? == "https:" { Scheme::Https } else { Scheme::Http };
    request
        .set_method(&Method::Other(text("method")?))
        .and(request.set_scheme(Some(&scheme)))
        .and(request.set_authority(Some(&text("host")?)))
        .and(request.set_path_with_query(Some(&text("path")?)))
        .map_err(|()| fail(&ctx, "EINVAL", "its method or its URL is malformed, or too long"))?;
    let body = wanted.get::<_, bool>("hasBody")?.then(|| request.body().ok()).flatten();
    let upload = Upload(body.and_then(|body| Some((body.write().ok()?, body))));
    let response = outgoing_handler::handle(request, None).map_err(|code| explain(&ctx, &code))?;
    Ok(List((Held(Download::Awaited(response)), Held(upload))))
}

/// Gives how many bytes there was room for, or `None` if no more are wanted. The response will say why.
fn write(upload: Handle<Upload>, bytes: Bytes) -> Option<usize> {
    let (stream, _) = upload.0.0.as_ref()?;
    let length = bytes.len().min(stream.check_write().ok()?.try_into().unwrap_or(usize::MAX));
    if length > 0 {
        stream.write(&bytes[..length]).ok()?;
    }
    Some(length)
}

/// A body that is dropped unfinished breaks the connection, so that the server does not take it for whole.
fn end_upload(ctx: Ctx, mut upload: Handle<Upload>, is_whole: bool) -> Result<()> {
    let Some((stream, body)) = upload.0.0.take() else { return Ok(()) };
    drop(stream);
    if is_whole { OutgoingBody::finish(body, None).map_err(|code| explain(&ctx, &code)) } else { Ok(()) }
}

/// The status and the headers, once they have come.
fn head(ctx: Ctx, mut download: Handle<Download>) -> Result<Option<List<(u16, HeaderList)>>> {
    let Download::Awaited(awaited) = &download.0 else { return Ok(None) };
    let Some(Ok(response)) = awaited.get() else { return Ok(None) };
    let response = response.map_err(|code| explain(&ctx, &code))?;
    let headers = response.headers().entries().into_iter();
    let headers = headers.map(|(name, value)| List((name, decode_latin1(&value).into_owned()))).collect();
    let body = response.consume().expect("the body is taken once");
    download.0 = Download::Body { stream: body.stream().expect("the stream is taken once"), _body: body };
    Ok(Some(List((response.status(), headers))))
}

/// Gives some bytes, `undefined` if none have come yet, or `null` at the end.
fn read<'js>(ctx: Ctx<'js>, download: Handle<'js, Download>) -> Result<Value<'js>> {
    let Download::Body { stream, .. } = &download.0 else { return Ok(Value::new_null(ctx)) };
    match stream.read(READ_BYTES) {
        Ok(bytes) => (!bytes.is_empty()).then_some(NewBytes(bytes)).into_js(&ctx),
        Err(StreamError::Closed) => Ok(Value::new_null(ctx)),
        Err(StreamError::LastOperationFailed(error)) => Err(match http_error_code(&error) {
            Some(ErrorCode::HttpRequestDenied) => fail(&ctx, "EDQUOT", "the job has used up its quota of bytes"),
            _ => fail(&ctx, "ECONNRESET", "the connection was closed before the response's body had ended"),
        }),
    }
}

/// The codes are those that Node would give, which libraries look for when they decide whether to try again.
fn explain(ctx: &Ctx, code: &ErrorCode) -> Error {
    let (code, reason) = match code {
        ErrorCode::HttpRequestDenied => {
            ("EACCES", "that host must be in the handler's `allow_hosts`, and granted by the worker")
        }
        ErrorCode::DestinationIpProhibited => ("EACCES", "its address is one that the operator has not granted"),
        ErrorCode::DestinationNotFound | ErrorCode::DnsError(_) => ("ENOTFOUND", "no host has that name"),
        ErrorCode::ConnectionRefused => ("ECONNREFUSED", "the connection was refused"),
        ErrorCode::ConnectionTimeout => ("ETIMEDOUT", "the connection took too long to open"),
        ErrorCode::ConnectionTerminated => {
            ("ECONNRESET", "the connection failed, or was closed before a response came")
        }
        ErrorCode::TlsCertificateError => (
            "CERT_UNTRUSTED",
            "its TLS certificate is out of date, is for another name, or is from an authority that the worker does not trust",
        ),
        ErrorCode::TlsProtocolError => ("EPROTO", "the TLS handshake failed"),
        ErrorCode::HttpProtocolError => ("EPROTO", "its answer is not valid HTTP, or has too many headers"),
        ErrorCode::HttpRequestUriInvalid => ("EINVAL", "its URL is malformed"),
        ErrorCode::HttpRequestBodySize(_) => ("EINVAL", "its body is not as long as its Content-Length says"),
        other => return fail(ctx, "EIO", &format!("the worker reported {other:?}")),
    };
    fail(ctx, code, reason)
}

fn fail(ctx: &Ctx, code: &str, reason: &str) -> Error {
    let error = Exception::from_message(ctx.clone(), reason).and_then(|error| error.set("code", code).map(|()| error));
    error.map_or_else(|failure| failure, Exception::throw)
}
