//! Blocking HTTP and HTTPS, to the hosts that the handler is granted.
//!
//! The worker pools the connections and does the TLS. Redirects are not followed.
//!
//! ```
//! use jobcell_guest::{Value, http, json};
//! # jobcell_guest::testing::stub_http(|_| Ok(http::Response::new(200, "{}")));
//!
//! let request = http::post("https://api.example.com/orders").json(&json!({"cents": 250}))?;
//! let order: Value = request.send()?.error_for_status()?.json()?;
//! # std::io::Result::Ok(())
//! ```

use std::borrow::Cow;
use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys;

/// Begins a GET.
pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

/// Begins a POST.
pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

/// Names and values, in the order sent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    /// The first value with this name, in any case.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

/// A request being put together. Its fields are public for a [stub](crate::testing::stub_http) to read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a request does nothing until it is sent"]
#[non_exhaustive]
#[expect(missing_docs)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub body: Vec<u8>,
    pub timeout: Option<Duration>,
}

impl Request {
    /// Begins a request with any method. `url` must be absolute and already percent-encoded.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        let (headers, body, timeout) = Default::default();
        Self { method: method.to_owned(), url: url.into(), headers, body, timeout }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.0.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets a JSON body, and its `Content-Type` unless there is one.
    pub fn json(self, value: &impl Serialize) -> io::Result<Self> {
        let request = self.body(serde_json::to_vec(value)?);
        let is_typed = request.headers.get("content-type").is_some();
        Ok(if is_typed { request } else { request.header("content-type", "application/json") })
    }

    /// Limits the whole exchange, which otherwise has the rest of the job's time.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sends it and reads the whole response, whatever its status.
    ///
    /// A host that is not granted gives [`PermissionDenied`](io::ErrorKind::PermissionDenied).
    pub fn send(self) -> io::Result<Response> {
        sys::send(self)
    }
}

/// A whole response.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Response {
    /// For a [stub](crate::testing::stub_http) to return.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Headers::default(), body: body.into() }
    }

    /// Adds a header to a stub's response.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.0.push((name.into(), value.into()));
        self
    }

    /// Fails unless the status is 2xx, with the start of the body in the message.
    pub fn error_for_status(self) -> io::Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let excerpt = String::from_utf8_lossy(&self.body[..self.body.len().min(200)]);
        let colon = if excerpt.trim().is_empty() { "" } else { ": " };
        Err(io::Error::other(format!("the server answered {}{colon}{}", self.status, excerpt.trim())))
    }

    /// The body, with any invalid UTF-8 replaced.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// Reads the body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> io::Result<T> {
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, format!("invalid response: {error}"));
        serde_json::from_slice(&self.body).map_err(invalid)
    }
}
