//! A job on its way into a queue.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::entry::{check_params, check_uid, is_default, too_large};
use super::{MAX_ENTRY_BYTES, Marks, Trace, check_class};

const MAX_UNIQUE_BYTES: usize = 400;

/// When a job may start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Due {
    #[default]
    Now,
    /// Counted from the moment that Redis takes the job.
    After(Duration),
    At(Timestamp),
}

#[derive(Clone, Debug)]
pub struct NewJob {
    pub(crate) class: String,
    pub(crate) params: Box<RawValue>,
    pub(crate) uid: Option<String>,
    pub(crate) due: Due,
    pub(crate) marks: Marks,
    pub(crate) trace: Option<Trace>,
}

impl NewJob {
    /// `params` must serialise to a JSON object or array; `&()` means none.
    pub fn new(class: &str, params: &(impl Serialize + ?Sized)) -> Result<Self> {
        Self::checked(class, to_raw_value(params)?)
    }

    /// Like [`NewJob::new`], from JSON text, which reaches the handler byte for byte.
    pub fn from_json(class: &str, params: &str) -> Result<Self> {
        Self::checked(class, serde_json::from_str(params).context("params are not valid JSON")?)
    }

    fn checked(class: &str, mut params: Box<RawValue>) -> Result<Self> {
        check_class(class)?;
        check_params(params.get())?;
        let bytes = class.len() + params.get().len();
        ensure!(bytes <= MAX_ENTRY_BYTES - 256, too_large(bytes));
        if params.get() == "null" {
            params = to_raw_value(&[(); 0])?;
        }
        Ok(Self { class: class.to_owned(), params, uid: None, due: Due::Now, marks: Marks::default(), trace: None })
    }

    pub fn due(mut self, due: Due) -> Self {
        self.due = due;
        self
    }

    /// Uses `uid` in place of a fresh one.
    pub fn uid(mut self, uid: &str) -> Result<Self> {
        check_uid(uid)?;
        self.uid = Some(uid.to_owned());
        Ok(self)
    }

    /// Makes pushing it add nothing while a job with the same key is waiting or running.
    pub fn unique(mut self, key: &str) -> Result<Self> {
        ensure!((1..=MAX_UNIQUE_BYTES).contains(&key.len()), "a unique key must be 1 to {MAX_UNIQUE_BYTES} bytes");
        self.marks.unique = Some(key.to_owned());
        Ok(self)
    }

    pub fn trace(self, trace: Option<Trace>) -> Self {
        Self { trace, ..self }
    }

    pub fn class(&self) -> &str {
        &self.class
    }

    pub fn params(&self) -> &RawValue {
        &self.params
    }

    /// Asks for the result to be kept, even if the handler keeps none.
    pub fn keep_result(mut self, period: Duration) -> Self {
        self.marks.keep_result = period.as_secs().max(1);
        self
    }

    /// Roughly the size of the entry.
    pub fn size(&self) -> usize {
        self.class.len() + self.params.get().len() + 100
    }

    /// The entry, with its fields in the order that Quiote writes them.
    pub fn encode(&self, uid: &str, now: Timestamp) -> Bytes {
        #[derive(Serialize)]
        struct Fields<'a> {
            uid: &'a str,
            job_class: &'a str,
            params: &'a RawValue,
            attempts: u32,
            available_at: i64,
            #[serde(skip_serializing_if = "Option::is_none")]
            jobcell: Option<&'a Marks>,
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
            jobcell: (!is_default(&self.marks)).then_some(&self.marks),
            traceparent: self.trace.as_ref(),
        };
        let mut entry = Vec::with_capacity(self.size() + 32);
        serde_json::to_writer(&mut entry, &fields).expect("plain fields serialise");
        entry.into()
    }
}
