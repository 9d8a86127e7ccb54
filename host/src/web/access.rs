//! Who may see the dashboard, and who may change things through it.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const PASSWORD_VARIABLE: &str = "JOBCELL_DASHBOARD_PASSWORD";

const SAFETY_HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Access {
    password: Option<String>,
    hosts: Vec<String>,
}

impl Access {
    /// `hosts` are the names that it answers to, besides `localhost` and addresses.
    pub fn from_environment(address: SocketAddr, hosts: Vec<String>) -> Result<Self> {
        let password = std::env::var(PASSWORD_VARIABLE).ok().filter(|password| !password.is_empty());
        ensure!(
            password.is_some() || (address.ip().is_loopback() && hosts.is_empty()),
            "the dashboard shows and changes jobs, so beyond loopback it needs a password; set {PASSWORD_VARIABLE}"
        );
        Ok(Self { password, hosts })
    }

    /// Another site can point a name of its own at this address, and its pages would then be same-origin with ours.
    fn knows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        let is_named = |known: &str| known.eq_ignore_ascii_case(name);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || is_named("localhost")
            || self.hosts.iter().any(|known| is_named(known))
    }

    /// Any user name will do.
    fn accepts(&self, authorization: &str) -> bool {
        let Some(password) = &self.password else { return true };
        let login = authorization
            .strip_prefix("Basic ")
            .and_then(|login| BASE64_STANDARD.decode(login).ok())
            .unwrap_or_default();
        let given = login.splitn(2, |&byte| byte == b':').nth(1).unwrap_or_default();
        Sha256::digest(given)[..].ct_eq(&Sha256::digest(password)[..]).into()
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn is_same_origin(headers: &HeaderMap) -> bool {
    match text(headers, "sec-fetch-site") {
        // Browsers send that header only to HTTPS and to localhost.
        "" => text(headers, "origin").split_once("://").is_some_and(|(_, host)| host == text(headers, "host")),
        site => site == "same-origin",
    }
}

pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let mut response = if !access.knows_host(text(headers, "host")) {
        (StatusCode::MISDIRECTED_REQUEST, "The dashboard does not answer to this name. Start it with --host NAME.\n")
            .into_response()
    } else if !access.accepts(text(headers, "authorization")) {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"jobcell\", charset=\"UTF-8\"")];
        (StatusCode::UNAUTHORIZED, challenge, "Give the dashboard's password, with any user name.\n").into_response()
    } else if ![Method::GET, Method::HEAD].contains(request.method()) && !is_same_origin(headers) {
        (StatusCode::FORBIDDEN, "A change must come from one of the dashboard's own pages.\n").into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in SAFETY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
