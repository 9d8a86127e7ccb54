//! A W3C `traceparent`, which follows a job into its log lines, requests and follow-up jobs.

use std::fmt;
use std::str::FromStr;

use anyhow::ensure;

#[derive(Clone, Debug, PartialEq)]
pub struct Trace(Box<str>);

impl Trace {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Only the exact form passes, so it is safe in a header and in a log.
impl FromStr for Trace {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let is_hex = |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        ensure!(
            text.split('-').map(str::len).eq([2, 32, 16, 2]) && text.split('-').all(is_hex),
            "a traceparent is four groups of hex digits, as in 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
        );
        let is_zero = |id: &str| id.len() > 2 && id.bytes().all(|digit| digit == b'0');
        ensure!(
            !text.starts_with("ff") && !text.split('-').any(is_zero),
            "W3C allows a traceparent neither the version ff nor an id of all zeros; leave it out if there is no trace"
        );
        Ok(Self(text.into()))
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

crate::text::serde_as_text!(Trace, "a traceparent in quotes");
