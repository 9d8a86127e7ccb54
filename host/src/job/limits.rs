//! Limits on when jobs start, which hold across the fleet.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::text::OneLine;

const LONGEST_KEY: usize = 100;

/// At most `starts` in any window.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RateLimit {
    pub starts: u32,
    /// In milliseconds.
    pub window: u64,
}

impl RateLimit {
    /// How soon after it is granted a start must happen. `free_at` in limits.lua lengthens the window by as much.
    pub fn leeway(self) -> Duration {
        Duration::from_millis(self.window / 50)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Limit {
    pub rate: Option<RateLimit>,
    pub concurrent: Option<u32>,
}

/// A handler's.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Limits {
    pub in_all: Limit,
    pub per_key: Limit,
    /// A JSON pointer to the field of the params that tells tenants apart.
    #[serde(skip)]
    pub key: Option<String>,
}

impl Limits {
    pub fn any(&self) -> bool {
        *self != Self::default()
    }

    pub fn leeway(&self) -> Option<Duration> {
        self.in_all.rate.into_iter().chain(self.per_key.rate).map(RateLimit::leeway).min()
    }

    /// The lane of a job with these params. Jobs that lack the field share one, and `7` is the same key as `"7"`.
    pub fn key_of(&self, params: &str) -> String {
        let Some(field) = self.key.as_ref().and_then(|pointer| follow(params, pointer)) else { return String::new() };
        let key = serde_json::from_str(field).unwrap_or_else(|_| field.to_owned());
        if key.len() > LONGEST_KEY { hex::encode(Sha256::digest(key)) } else { OneLine(&key).to_string() }
    }
}

/// Finds a value without building the rest of the document.
fn follow<'a>(json: &'a str, pointer: &str) -> Option<&'a str> {
    pointer.split('/').skip(1).try_fold(json, |json, step| {
        let value = if json.starts_with('[') {
            *serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(step.parse::<usize>().ok()?)?
        } else {
            let fields: HashMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            *fields.get(&step.replace("~1", "/").replace("~0", "~"))?
        };
        Some(value.get())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_text_of_its_field() {
        let key = |pointer: &str, params| Limits { key: Some(pointer.into()), ..Limits::default() }.key_of(params);
        assert_eq!([key("/t", r#"{"t":7}"#), key("/t", r#"{"t":"7"}"#), key("/a~1b/1", r#"{"a/b":[0, 7]}"#)], ["7"; 3]);
        assert_eq!([key("/t", "[]"), key("/t", "null"), key("/t/u", r#"{"t":1}"#)], [""; 3]);
        assert_eq!(key("/t", r#"{"t":"a\u0000"}"#), r"a\u{0}");
    }
}
