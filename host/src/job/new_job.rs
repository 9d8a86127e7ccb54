//! A job on its way into a queue.

use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::entry::{check_params, check_uid, check_unique_key, is_default, too_large};
use super::{MAX_ENTRY_BYTES, Metadata, Trace, check_class, explain_json};
use crate::error::{Error, Result};

/// Refuses a number that was surely meant as something else: a date, a delay, or milliseconds.
pub fn from_unix_seconds(seconds: i64) -> anyhow::Result<Timestamp> {
    const YEAR_2001_TO_5138: std::ops::Range<i64> = 1_000_000_000..100_000_000_000;
    ensure!(
        seconds == 0 || YEAR_2001_TO_5138.contains(&seconds),
        "a number is read as Unix seconds, and {seconds} is {}; for a date, write it as in 2030-01-31T09:00:00Z",
        if seconds < YEAR_2001_TO_5138.start { "decades ago" } else { "thousands of years off, or in milliseconds" }
    );
    Ok(Timestamp::from_second(seconds)?)
}

/// When a job may start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Due {
    /// As soon as a worker is free.
    #[default]
    Now,
    /// Counted from the moment that Redis takes the job.
    After(Duration),
    /// By Redis's clock.
    At(Timestamp),
}

/// A job to push.
#[derive(Clone, Debug)]
pub struct NewJob {
    pub(crate) class: String,
    pub(crate) params: Box<RawValue>,
    pub(crate) uid: Option<String>,
    pub(crate) due: Due,
    pub(crate) metadata: Metadata,
    pub(crate) trace: Option<Trace>,
}

impl NewJob {
    /// `params` must serialise to a JSON object or array; `&()` means none.
    pub fn new(class: &str, params: &(impl Serialize + ?Sized)) -> Result<Self> {
        to_raw_value(params).map_err(Into::into).and_then(|params| Self::checked(class, params)).map_err(Error::invalid)
    }

    /// Like [`NewJob::new`], from JSON text, which reaches the handler byte for byte.
    pub fn from_json(class: &str, params: &str) -> Result<Self> {
        let params = serde_json::from_str(params)
            .map_err(|error| explain_json(error, params))
            .context("params are not valid JSON");
        params.and_then(|params| Self::checked(class, params)).map_err(Error::invalid)
    }

    fn checked(class: &str, mut params: Box<RawValue>) -> anyhow::Result<Self> {
        check_class(class)?;
        check_params(params.get())?;
        let bytes = class.len() + params.get().len();
        ensure!(bytes <= MAX_ENTRY_BYTES - 256, too_large(bytes));
        if params.get() == "null" {
            params = to_raw_value(&[(); 0])?;
        }
        Ok(Self {
            class: class.to_owned(),
            params,
            uid: None,
            due: Due::Now,
            metadata: Metadata::default(),
            trace: None,
        })
    }

    /// Delays it.
    pub fn due(mut self, due: Due) -> Self {
        self.due = due;
        self
    }

    /// Uses `uid` in place of a fresh one.
    pub fn uid(mut self, uid: &str) -> Result<Self> {
        check_uid(uid).map_err(Error::invalid)?;
        self.uid = Some(uid.to_owned());
        Ok(self)
    }

    /// Makes pushing it add nothing while a job with the same key is waiting or running.
    pub fn unique(mut self, key: &str) -> Result<Self> {
        check_unique_key(key).map_err(Error::invalid)?;
        self.metadata.unique = Some(key.to_owned());
        Ok(self)
    }

    /// Continues a W3C trace, which the job's log lines and requests then carry.
    pub fn traceparent(self, header: &str) -> Result<Self> {
        Ok(self.trace(Some(header.parse().map_err(Error::invalid)?)))
    }

    pub(crate) fn trace(self, trace: Option<Trace>) -> Self {
        Self { trace, ..self }
    }

    pub(crate) fn class(&self) -> &str {
        &self.class
    }

    pub(crate) fn params(&self) -> &RawValue {
        &self.params
    }

    /// Asks for the result to be kept, even if the handler keeps none.
    pub fn keep_result(mut self, period: Duration) -> Self {
        self.metadata.keep_result = period.as_secs().max(1);
        self
    }

    /// Roughly the size of the entry.
    pub(crate) fn size(&self) -> usize {
        self.class.len() + self.params.get().len() + 100
    }

    /// The entry, with its fields in the order that Quiote writes them.
    pub(crate) fn encode(&self, uid: &str, now: Timestamp) -> Bytes {
        #[derive(Serialize)]
        struct Fields<'a> {
            uid: &'a str,
            job_class: &'a str,
            params: &'a RawValue,
            attempts: u32,
            available_at: i64,
            #[serde(skip_serializing_if = "Option::is_none")]
            jobcell: Option<&'a Metadata>,
            #[serde(skip_serializing_if = "Option::is_none")]
            traceparent: Option<&'a Trace>,
        }
        let due = match self.due {
            Due::Now => now,
            Due::After(delay) => now.checked_add(delay).unwrap_or(Timestamp::MAX),
            Due::At(time) => time,
        };
        let fields = Fields {
            uid,
            job_class: &self.class,
            params: &self.params,
            attempts: 0,
            available_at: due.as_second(),
            jobcell: (!is_default(&self.metadata)).then_some(&self.metadata),
            traceparent: self.trace.as_ref(),
        };
        let mut entry = Vec::with_capacity(self.size() + 32);
        serde_json::to_writer(&mut entry, &fields).expect("plain fields serialise");
        entry.into()
    }
}
