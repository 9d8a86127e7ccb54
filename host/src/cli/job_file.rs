//! Reads a JSON Lines file of jobs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::config::Period;
use crate::job::{Due, MAX_ENTRY_BYTES, NewJob, Trace, explain_json, from_unix_seconds};

/// A line is an entry, which may say when it is due in friendlier ways.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    #[serde(alias = "class")]
    job_class: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    uid: Option<String>,
    unique: Option<String>,
    traceparent: Option<Trace>,
    delay: Option<Period>,
    at: Option<Timestamp>,
    available_at: Option<i64>,
    #[serde(rename = "attempts")]
    _attempts: Option<IgnoredAny>,
}

/// Reads every job, or none. `-` is stdin. `due` is for lines that do not say.
pub fn read(path: &Path, due: Due) -> Result<Vec<NewJob>> {
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?),
    };
    // This drops a byte-order mark, and decodes the UTF-16 that PowerShell writes.
    let input = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let (mut input, mut jobs, mut line) = (BufReader::with_capacity(1 << 16, input), Vec::new(), Vec::new());
    for number in 1.. {
        line.clear();
        let read = input.by_ref().take(MAX_ENTRY_BYTES as u64 + 1).read_until(b'\n', &mut line);
        if read.with_context(|| format!("cannot read {}", path.display()))? == 0 {
            break;
        }
        jobs.extend(
            parse(&line, due).with_context(|| format!("nothing was pushed: {}, line {number}", path.display()))?,
        );
    }
    Ok(jobs)
}

fn parse(line: &[u8], due: Due) -> Result<Option<NewJob>> {
    ensure!(line.len() <= MAX_ENTRY_BYTES, "it is over the 8 MiB limit; store the data elsewhere and pass a reference");
    let line = str::from_utf8(line).ok().context("it is not UTF-8; save the file as UTF-8")?.trim();
    if line.is_empty() {
        return Ok(None);
    }
    const SHAPE: &str = r#"each line must be one job, such as {"job_class":"greet","params":{"name":"Ada"}}"#;
    ensure!(line.starts_with('{'), SHAPE);
    let line: Line = serde_json::from_str(line).map_err(|error| {
        anyhow!("{}; {SHAPE}", explain_json(error, line).to_string().replace(" at line 1 column", " at column"))
    })?;
    let available_at = line.available_at.map(from_unix_seconds).transpose().context("`available_at`")?;
    let own_due = line.delay.map(|delay| Due::After(delay.0)).or(line.at.or(available_at).map(Due::At));
    let mut job =
        NewJob::from_json(&line.job_class, line.params.map_or("null", RawValue::get))?.due(own_due.unwrap_or(due));
    if let Some(uid) = &line.uid {
        job = job.uid(uid)?;
    }
    if let Some(key) = &line.unique {
        job = job.unique(key)?;
    }
    Ok(Some(job.trace(line.traceparent)))
}
