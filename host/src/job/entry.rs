//! Reads an entry, and writes it again without touching what jobcell does not own.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{JobCharge, Trace, UnknownFields, check_class, explain_json, normal_class};

pub const MAX_ENTRY_BYTES: usize = 8 << 20;
const MAX_UID_BYTES: usize = 128;
const MAX_UNIQUE_BYTES: usize = 400;

/// 16 random bytes in hex.
pub fn random_uid() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

/// What jobcell notes in an entry, under its `jobcell` field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    /// For how many seconds the producer wants the result kept.
    #[serde(skip_serializing_if = "is_default")]
    pub keep_result: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub snoozes: u32,
    /// How often it was displaced.
    #[serde(skip_serializing_if = "is_default")]
    pub interruptions: u32,
    /// An `on_failure` job, which never triggers another.
    #[serde(skip_serializing_if = "is_default")]
    pub reports_failure: bool,
    /// The key that keeps others like it from being pushed until it ends.
    #[serde(skip_serializing_if = "is_default")]
    pub unique: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub batch: Option<String>,
    /// For a follow-up, what its end refunds.
    #[serde(skip_serializing_if = "is_default")]
    pub charge: Option<JobCharge>,
    /// The canary version that it failed on, and must not meet again.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_on_canary: u32,
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A job as it was read from Redis.
#[derive(Clone, Debug)]
pub struct Entry {
    pub uid: String,
    /// Without any leading backslash.
    pub class: String,
    /// How many attempts are already spent.
    pub attempts: u32,
    pub metadata: Metadata,
    /// The `unique` key of an entry that a producer pushed by itself, which it does not have yet.
    pub unclaimed_key: Option<Box<str>>,
    /// These are for telemetry, so one that cannot be read is only left out.
    pub available_at: Option<i64>,
    pub trace: Option<Trace>,
    text: String,
    params: Option<std::ops::Range<usize>>,
}

/// An entry that cannot be read, and why.
#[derive(Clone, Debug)]
pub struct Malformed {
    pub reason: String,
    /// Its own uid, if that much can be read.
    pub uid: Option<String>,
}

#[derive(Deserialize)]
struct Fields<'a> {
    uid: Option<String>,
    /// See `field_for_uid` in reservations.lua.
    jobcell_uid: Option<String>,
    #[serde(borrow)]
    job_class: Cow<'a, str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    attempts: Option<u32>,
    jobcell: Option<Metadata>,
    unique: Option<serde_json::Value>,
    #[serde(borrow)]
    available_at: Option<&'a RawValue>,
    #[serde(borrow)]
    traceparent: Option<&'a RawValue>,
}

impl Entry {
    /// Reads `bytes`. An entry with no uid of its own gets `spare_uid`.
    pub fn parse(bytes: Vec<u8>, spare_uid: impl FnOnce() -> String) -> Result<Self, Malformed> {
        #[derive(Deserialize)]
        struct Uid {
            uid: String,
        }
        let text = String::from_utf8(bytes)
            .map_err(|error| Malformed { reason: format!("the entry is not UTF-8: {error}"), uid: None })?;
        match Self::read(&text, spare_uid) {
            Ok(entry) => Ok(Self { text, ..entry }),
            Err(error) => {
                let uid = serde_json::from_str(&text).ok().map(|Uid { uid }| uid);
                Err(Malformed { reason: format!("{error:#}"), uid: uid.filter(|uid| check_uid(uid).is_ok()) })
            }
        }
    }

    /// Fills in all but `text`.
    fn read(text: &str, spare_uid: impl FnOnce() -> String) -> Result<Self> {
        check_size(text.len())?;
        // serde would also read a struct from an array.
        ensure!(text.trim_start().starts_with('{'), "the entry is not a JSON object");
        let fields: Fields = serde_json::from_str(text)
            .map_err(|error| explain_json(error, text))
            .context("the entry cannot be read")?;
        check_class(&fields.job_class)?;
        let params = fields.params.map(RawValue::get);
        params.map(check_params).transpose()?;
        let uid = fields.uid.filter(|uid| !uid.is_empty()).or(fields.jobcell_uid);
        uid.as_deref().map(check_uid).transpose()?;
        let metadata = fields.jobcell.unwrap_or_default();
        let unclaimed_key = fields.unique.filter(|_| metadata.unique.is_none()).map(read_key).transpose()?.flatten();
        Ok(Self {
            unclaimed_key,
            uid: uid.unwrap_or_else(spare_uid),
            class: normal_class(&fields.job_class).to_owned(),
            attempts: fields.attempts.unwrap_or(0),
            available_at: fields.available_at.and_then(|time| time.get().parse().ok()),
            trace: fields.traceparent.and_then(|trace| serde_json::from_str(trace.get()).ok()),
            metadata,
            params: params.map(|params| {
                let start = params.as_ptr().addr() - text.as_ptr().addr();
                start..start + params.len()
            }),
            text: String::new(),
        })
    }

    /// The entry's exact bytes.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// JSON text as the producer wrote it, or `null`.
    pub fn params(&self) -> &str {
        self.params.clone().map_or("null", |range| &self.text[range])
    }

    /// The entry to file again. `params` and unknown fields keep their bytes.
    pub fn refiled(&self, attempts: u32, metadata: &Metadata, available_at: i64) -> Bytes {
        let rewrite = || -> serde_json::Result<Vec<u8>> {
            let mut others: BTreeMap<String, &RawValue> = serde_json::from_str(&self.text)?;
            let ours = ["uid", "jobcell_uid", "attempts", "available_at", "jobcell"];
            others
                .retain(|name, _| !ours.contains(&name.as_str()) && (name != "unique" || self.unclaimed_key.is_none()));
            let jobcell = (!is_default(metadata)).then(|| to_raw_value(metadata)).transpose()?;
            serde_json::to_vec(&Refiled { uid: &self.uid, others, attempts, available_at, jobcell })
        };
        rewrite().expect("the text was read as a JSON object").into()
    }
}

#[derive(Serialize)]
struct Refiled<'a> {
    uid: &'a str,
    #[serde(flatten)]
    others: BTreeMap<String, &'a RawValue>,
    attempts: u32,
    available_at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    jobcell: Option<Box<RawValue>>,
}

fn read_key(unique: serde_json::Value) -> Result<Option<Box<str>>> {
    let key = match unique {
        serde_json::Value::Bool(false) => return Ok(None),
        serde_json::Value::String(key) => key,
        serde_json::Value::Number(key) => key.to_string(),
        _ => anyhow::bail!("`unique` must be the key that duplicates share, such as \"reindex-7\""),
    };
    check_unique_key(&key).map(|()| Some(key.into()))
}

pub(super) fn check_unique_key(key: &str) -> Result<()> {
    ensure!((1..=MAX_UNIQUE_BYTES).contains(&key.len()), "a unique key must be 1 to {MAX_UNIQUE_BYTES} bytes");
    Ok(())
}

fn check_size(bytes: usize) -> Result<()> {
    // Enqueuing an entry again adds a uid and metadata, which must not push it over the limit.
    const ROOM_FOR_METADATA: usize = 1024;
    ensure!(bytes <= MAX_ENTRY_BYTES + ROOM_FOR_METADATA, too_large(bytes));
    Ok(())
}

pub(super) fn too_large(bytes: usize) -> String {
    format!("the entry is {bytes} bytes and the limit is 8 MiB; store the data elsewhere and pass a reference")
}

pub(super) fn check_params(json: &str) -> Result<()> {
    ensure!(
        json.starts_with(['{', '[']) || json == "null",
        "params must be a JSON object or array, such as {{\"id\":1}}"
    );
    Ok(())
}

pub(super) fn check_uid(uid: &str) -> Result<()> {
    ensure!(
        (1..=MAX_UID_BYTES).contains(&uid.len()) && !uid.contains(char::is_control),
        "a uid must be 1 to {MAX_UID_BYTES} bytes with no control characters"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Entry, Malformed> {
        Entry::parse(text.into(), || "spare".to_owned())
    }

    #[test]
    fn refiling_keeps_params_and_unknown_fields_byte_for_byte() {
        let params = r#"{"n": 9007199254740993,"e":[],"o":{},"s":"\u0000\/","f":1.0}"#;
        let entry = parse(&format!(r#"{{"x":[1.50 ],"job_class":"\\A","params":{params}}}"#)).unwrap();
        assert_eq!((entry.class.as_str(), entry.params()), ("A", params));
        assert_eq!(
            entry.refiled(2, &entry.metadata, 7),
            format!(
                r#"{{"uid":"spare","job_class":"\\A","params":{params},"x":[1.50 ],"attempts":2,"available_at":7}}"#
            )
        );
    }

    #[test]
    fn missing_params_read_as_null() {
        assert_eq!(parse(r#"{"job_class":"A"}"#).unwrap().params(), "null");
    }

    #[test]
    fn each_fault_is_named() {
        for (text, reason) in [
            (r#"{"job_class":"A","par"#, "EOF"),
            (r#"["u","A"]"#, "not a JSON object"),
            (r#"{"params":[]}"#, "missing field `job_class`"),
            (r#"{"job_class":"A\n"}"#, "control character"),
            (r#"{"job_class":"A","params":3}"#, "object or array"),
            (r#"{"job_class":"A","attempts":"1"}"#, "invalid type"),
            (r#"{"job_class":"A","params":[NaN]}"#, "no NaN"),
            (r#"{"job_class":"A","params":[-Infinity]}"#, "no NaN or Infinity"),
            (r#"{'job_class':'A'}"#, "double quotes"),
            (r#"{"job_class":"A","unique":true}"#, "the key that duplicates share"),
        ] {
            let found = parse(text).unwrap_err().reason;
            assert!(found.contains(reason), "{text}: {found}");
        }
    }
}
