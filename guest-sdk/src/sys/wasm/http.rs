use std::io::{self, ErrorKind};

use super::wasi::clocks::monotonic_clock::subscribe_duration;
use super::wasi::http::outgoing_handler::handle;
use super::wasi::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme, http_error_code,
};
use super::wasi::io::poll::{Pollable, poll};
use super::wasi::io::streams::StreamError;
use crate::http::{Headers, Request, Response};

const READ_BYTES: u64 = 64 << 10;

pub fn send(request: Request) -> io::Result<Response> {
    let (scheme, authority, path) = split(&request.url)?;
    let exchange = || {
        let nanos = request.timeout.map(|timeout| timeout.as_nanos().try_into().unwrap_or(u64::MAX));
        let deadline = Deadline(nanos.map(subscribe_duration));
        let outgoing = OutgoingRequest::new(fields(&request)?);
        outgoing.set_method(&Method::Other(request.method.clone())).map_err(|()| invalid("method"))?;
        outgoing.set_scheme(Some(&scheme)).map_err(|()| invalid("scheme"))?;
        outgoing.set_authority(Some(authority)).map_err(|()| invalid("host"))?;
        outgoing.set_path_with_query(Some(&path)).map_err(|()| invalid("path"))?;
        let body = (!request.body.is_empty()).then(|| outgoing.body().expect("the body is taken once"));
        let pending = handle(outgoing, None).map_err(failed)?;
        if let Some(body) = body {
            write(body, &request.body, &deadline)?;
        }
        deadline.wait(&pending.subscribe())?;
        let response = pending.get().and_then(Result::ok).expect("the response is ready, and taken once");
        read(&response.map_err(failed)?, &deadline)
    };
    // The rest of a URL often holds a token, and this message may reach a dead letter.
    exchange().map_err(|error| io::Error::new(error.kind(), format!("{} {authority}: {error}", request.method)))
}

fn split(url: &str) -> io::Result<(Scheme, &str, String)> {
    let (scheme, rest) = match url.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (Scheme::Https, rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (Scheme::Http, rest),
        _ => return Err(invalid("URL: it must begin with https:// or http://")),
    };
    let rest = rest.split_once('#').map_or(rest, |(sent, _fragment)| sent);
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    if authority.contains('@') {
        return Err(invalid("URL: send the user and password in an Authorization header"));
    }
    Ok((scheme, authority, format!("/{}", path.strip_prefix('/').unwrap_or(path))))
}

fn fields(request: &Request) -> io::Result<Fields> {
    let fields = Fields::new();
    let add =
        |name, value: &str| fields.append(name, value.as_bytes()).map_err(|_| invalid(&format!("header `{name}`")));
    for (name, value) in &request.headers.0 {
        add(name, value)?;
    }
    // Many servers refuse a chunked body, or a POST with no length.
    let has_body = !request.body.is_empty() || matches!(&*request.method, "POST" | "PUT" | "PATCH");
    if has_body && request.headers.get("content-length").is_none() {
        add("content-length", &request.body.len().to_string())?;
    }
    Ok(fields)
}

/// If the other side stops reading, the response says why, so that is no error here.
fn write(body: OutgoingBody, mut bytes: &[u8], deadline: &Deadline) -> io::Result<()> {
    let stream = body.write().expect("the stream is taken once");
    while !bytes.is_empty() {
        deadline.wait(&stream.subscribe())?;
        let Ok(room) = stream.check_write() else { return Ok(()) };
        let (now, later) = bytes.split_at(usize::try_from(room).unwrap_or(usize::MAX).min(bytes.len()));
        let Ok(()) = stream.write(now) else { return Ok(()) };
        bytes = later;
    }
    drop(stream);
    let _ = OutgoingBody::finish(body, None);
    Ok(())
}

fn read(response: &IncomingResponse, deadline: &Deadline) -> io::Result<Response> {
    let text = |(name, value): (String, Vec<u8>)| (name, String::from_utf8_lossy(&value).into_owned());
    let headers = Headers(response.headers().entries().into_iter().map(text).collect());
    let incoming = response.consume().expect("the body is taken once");
    let stream = incoming.stream().expect("the stream is taken once");
    let (readable, mut body) = (stream.subscribe(), Vec::new());
    loop {
        deadline.wait(&readable)?;
        match stream.read(READ_BYTES) {
            Ok(bytes) => body.extend(bytes),
            Err(StreamError::Closed) => return Ok(Response { status: response.status(), headers, body }),
            Err(StreamError::LastOperationFailed(error)) => {
                return Err(http_error_code(&error).map_or_else(|| io::Error::other(error.to_debug_string()), failed));
            }
        }
    }
}

struct Deadline(Option<Pollable>);

impl Deadline {
    fn wait(&self, event: &Pollable) -> io::Result<()> {
        match &self.0 {
            Some(timer) if poll(&[timer, event]).contains(&0) => return Err(ErrorKind::TimedOut.into()),
            Some(_) => {}
            None => event.block(),
        }
        Ok(())
    }
}

fn invalid(what: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, format!("invalid {what}"))
}

fn failed(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => {
            io::Error::new(ErrorKind::PermissionDenied, "the handler is not granted that host")
        }
        ErrorCode::DnsError(_) | ErrorCode::DestinationNotFound => {
            io::Error::new(ErrorKind::NotFound, "the name does not resolve")
        }
        ErrorCode::TlsCertificateError => io::Error::new(ErrorKind::InvalidData, "its certificate is not trusted"),
        ErrorCode::ConnectionRefused => ErrorKind::ConnectionRefused.into(),
        ErrorCode::ConnectionTerminated => ErrorKind::ConnectionReset.into(),
        ErrorCode::DnsTimeout
        | ErrorCode::ConnectionTimeout
        | ErrorCode::ConnectionReadTimeout
        | ErrorCode::ConnectionWriteTimeout
        | ErrorCode::HttpResponseTimeout => ErrorKind::TimedOut.into(),
        ErrorCode::InternalError(Some(message)) => io::Error::other(message),
        code => io::Error::other(format!("{code:?}").replace("ErrorCode::", "")),
    }
}
