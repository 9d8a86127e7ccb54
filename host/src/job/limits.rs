//! Limits on when jobs start, which hold across the fleet.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{Gate, Pattern};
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
    pub fn is_faster_than(self, other: Self) -> bool {
        u128::from(self.starts) * u128::from(other.window) > u128::from(other.starts) * u128::from(self.window)
    }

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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub in_all: Limit,
    pub per_key: Limit,
    /// The operator's.
    pub ceiling: Option<RateLimit>,
    /// A JSON pointer to the field of the params that tells tenants apart.
    pub key: Option<String>,
    /// These hold as well as the others.
    pub classes: BTreeMap<Pattern, Limit>,
    /// When the handler was made. The starts of an earlier one with its name do not count.
    pub since: i64,
}

/// All that hold at one gate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct GateLimits {
    pub in_all: Limit,
    pub per_key: Limit,
    pub ceiling: Limit,
    pub class: Limit,
}

impl Limits {
    pub fn any(&self) -> bool {
        *self != Self { since: self.since, ..Self::default() }
    }

    /// Where a job of this class waits for its turn.
    pub fn gate_for(&self, handler: &str, class: &str) -> Gate {
        let own = self.classes.keys().filter(|pattern| pattern.matches(class)).max_by_key(|pattern| pattern.rank());
        own.map_or_else(
            || Gate::Handler(handler.to_owned()),
            |own| Gate::HandlerClass(handler.to_owned(), own.to_string()),
        )
    }

    pub fn gates(&self, handler: &str) -> impl Iterator<Item = Gate> {
        let own = self.classes.keys().map(|class| Gate::HandlerClass(handler.to_owned(), class.to_string()));
        own.chain([Gate::Handler(handler.to_owned())])
    }

    pub fn at(&self, gate: &Gate) -> GateLimits {
        let class = match gate {
            Gate::HandlerClass(_, own) => self.classes.iter().find(|(class, _)| class.as_str() == own),
            Gate::Handler(_) => None,
            _ => return GateLimits::default(),
        };
        let (ceiling, class) = (Limit { rate: self.ceiling, concurrent: None }, class.map(|(_, limit)| *limit));
        GateLimits { in_all: self.in_all, per_key: self.per_key, ceiling, class: class.unwrap_or_default() }
    }

    /// Whether jobs must come through `gate`, to be counted or to take turns by key.
    pub fn hold_at(&self, gate: &Gate) -> bool {
        self.key.is_some() || self.at(gate) != GateLimits::default()
    }

    pub fn leeway(&self) -> Option<Duration> {
        let rates = self.classes.values().chain([&self.in_all, &self.per_key]).filter_map(|limit| limit.rate);
        rates.chain(self.ceiling).map(RateLimit::leeway).min()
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
