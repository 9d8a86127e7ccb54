//! Quantities as users write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::job::RateLimit;
use crate::text::serde_as_text;

/// A length of time, such as `250ms`, `90s`, `1h30m` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "0" {
            return Ok(Self(Duration::ZERO));
        }
        let parse = || {
            let span: Span = text.trim().parse().ok()?;
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        };
        parse().map(Self).with_context(|| {
            format!("{text:?} is not a length of time; give a number and a unit, such as 250ms, 30s, 5m, 2h or 7d")
        })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const DAY: u128 = Duration::from_hours(24).as_nanos();
        match self.0.as_nanos() {
            nanos if nanos > 0 && nanos % DAY == 0 => write!(f, "{}d", nanos / DAY),
            _ => write!(f, "{:#}", SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX)),
        }
    }
}

serde_as_text!(Period, "a length of time in quotes, such as \"30s\"");

/// A number of bytes, such as `512KiB` or `1GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let fault = || format!("{text:?} is not a size; give a number and a unit, such as 128MiB or 1GiB");
        ensure!(text.trim().ends_with(char::is_alphabetic), fault());
        Ok(Self(text.trim().parse::<ByteSize>().ok().with_context(fault)?.0))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1_000_000, "MB"), (1 << 10, "KiB")];
        let exact = units.into_iter().find(|&(unit, _)| self.0 > 0 && self.0.is_multiple_of(unit));
        let (unit, name) = exact.unwrap_or((1, "B"));
        write!(f, "{}{name}", self.0 / unit)
    }
}

serde_as_text!(Size, "a size in quotes, such as \"128MiB\"");

/// A number of starts in a length of time, such as `100/1m` or `5/s`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(pub RateLimit);

impl FromStr for Rate {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (starts, window) = text.split_once('/')?;
            let window = window.parse().or_else(|_| format!("1{}", window.trim()).parse::<Period>());
            starts.trim().parse::<u32>().ok().zip(window.ok())
        };
        let (starts, Period(window)) =
            parse().with_context(|| format!("{text:?} is not a rate; write it as in 100/1m or 5/s"))?;
        ensure!(starts > 0, "a rate of 0 would never start a job; use `jobcell pause` for that");
        ensure!(
            (Duration::from_secs(1)..=Duration::from_hours(31 * 24)).contains(&window),
            "a rate's window must be from 1s to 31d, as in 100/1s"
        );
        Ok(Self(RateLimit { starts, window: window.as_millis() as u64 }))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.0.starts, Period(Duration::from_millis(self.0.window)))
    }
}

serde_as_text!(Rate, "a rate in quotes, such as \"100/1m\"");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_back_as_they_print() {
        for text in ["250ms", "1m 30s", "2h", "7d", "0s"] {
            assert_eq!(text.parse::<Period>().unwrap().to_string(), text);
        }
        for text in ["128MiB", "1GiB", "100MB", "1001B"] {
            assert_eq!(text.parse::<Size>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bare_or_negative_number_is_refused() {
        assert!("60".parse::<Period>().is_err());
        assert!("-5s".parse::<Period>().is_err());
        assert!("128".parse::<Size>().is_err());
    }
}
