//! Delivers a signed webhook, and waits as long as the receiver asks before it tries again.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use jobcell_guest::{Failure, Job, Result, http, settings};
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::Sha256;

jobcell_guest::handlers! {
    "webhook.send" => send,
}

const TIMEOUT: Duration = Duration::from_secs(15);
/// So that a receiver cannot park a job for years.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Deserialize)]
struct Webhook {
    url: String,
    /// Sent byte for byte, so large numbers and the order of keys survive.
    payload: Box<RawValue>,
}

fn send(webhook: Webhook, job: &Job) -> Result<u16> {
    let body = webhook.payload.get();
    let timestamp = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    // The uid is the same on every attempt, so the receiver can drop a repeat.
    let signature = sign(&settings::require("signing_key")?, &format!("{}.{timestamp}.{body}", job.uid))?;
    let response = http::post(webhook.url)
        .header("content-type", "application/json")
        .header("webhook-id", &job.uid)
        .header("webhook-timestamp", timestamp.to_string())
        .header("webhook-signature", format!("v1,{signature}"))
        .body(body)
        .timeout(TIMEOUT)
        .send()?;

    let (status, wait) = (response.status, response.headers.get("retry-after").and_then(retry_after));
    match (response.error_for_status(), status, wait) {
        (Ok(_), ..) => Ok(status),
        (Err(error), _, Some(wait)) => Err(Failure::retry_after(wait.min(LONGEST_WAIT), error)),
        (Err(error), 408 | 429 | 500.., None) => Err(Failure::retry(error)),
        (Err(error), ..) => Err(Failure::discard(error)),
    }
}

fn sign(key: &str, content: &str) -> Result<String> {
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes())?.chain_update(content);
    Ok(BASE64_STANDARD.encode(mac.finalize().into_bytes()))
}

/// The header holds either seconds or a date.
fn retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use jobcell_guest::http::Response;
    use jobcell_guest::{Value, json, testing};

    fn answered(response: Response) -> Result<Value> {
        testing::set_setting("signing_key", "key");
        testing::stub_http(move |_| Ok(response.clone()));
        HANDLERS.call("webhook.send", json!({"url": "https://hooks.example.com", "payload": {}}))
    }

    #[test]
    fn only_a_passing_failure_is_retried() {
        assert_eq!(answered(Response::new(204, "")), Ok(json!(204)));
        assert_eq!(answered(Response::new(502, "")), Err(Failure::retry("the server answered 502")));
        assert_eq!(answered(Response::new(410, "gone")), Err(Failure::discard("the server answered 410: gone")));
    }

    #[test]
    fn the_receiver_sets_the_wait() {
        for (header, wait) in [
            ("120", Duration::from_secs(120)),
            ("Sun, 06 Nov 1994 08:49:37 GMT", Duration::ZERO),
            ("Fri, 31 Dec 9999 23:59:59 GMT", LONGEST_WAIT),
        ] {
            let outcome = answered(Response::new(429, "").with_header("Retry-After", header));
            assert_eq!(outcome, Err(Failure::retry_after(wait, "the server answered 429")));
        }
    }
}
