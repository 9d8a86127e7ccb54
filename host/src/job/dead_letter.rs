//! The record of a job that was given up.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::entry::is_default;
use super::{Entry, Failure, Kind};
use crate::text::clip;

/// The job's entry is stored beside this, so that listing letters never reads large params.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub uid: String,
    /// `None` if the entry could not be read.
    pub job_class: Option<String>,
    /// The last one included.
    pub attempts: u32,
    pub kind: Kind,
    pub message: String,
    pub backtrace: String,
    pub output: String,
    pub handler: Option<String>,
    pub version: Option<u32>,
    pub failed_at: Timestamp,
    /// What it counts against its handler's `max_stored`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub charged_bytes: u32,
}

impl DeadLetter {
    pub fn new(uid: String, failure: Failure, now: Timestamp) -> Self {
        let Failure { kind, message, backtrace, output, .. } = failure;
        Self {
            uid,
            job_class: None,
            attempts: 0,
            kind,
            message,
            backtrace,
            output,
            handler: None,
            version: None,
            failed_at: now,
            charged_bytes: 0,
        }
    }

    pub fn of(entry: &Entry, attempts: u32, failure: Failure, now: Timestamp) -> Self {
        Self { job_class: Some(entry.class.clone()), attempts, ..Self::new(entry.uid.clone(), failure, now) }
    }

    /// Roughly, as stored.
    pub fn size(&self) -> usize {
        self.message.len() + self.backtrace.len() + self.output.len() + 300
    }

    /// For a handler that has used up its room in Redis.
    pub fn shortened(self) -> Self {
        Self { message: clip(&self.message, 300), backtrace: String::new(), output: String::new(), ..self }
    }

    /// What letters with a common cause share: class, kind, and the message less its ids and numbers.
    /// Letters are counted under it in Redis, so changing it changes the format.
    pub fn cause(&self) -> String {
        let first_line = clip(self.message.lines().next().unwrap_or_default(), 160);
        let names_a_limit = matches!(self.kind, Kind::Timeout | Kind::Memory);
        let place = first_line.strip_prefix("panicked at ").and_then(|rest| rest.split(' ').next());
        let varies = |word: &str| !names_a_limit && Some(word) != place && word.contains(|c: char| c.is_ascii_digit());
        let words: Vec<_> = first_line.split_whitespace().map(|word| if varies(word) { "#" } else { word }).collect();
        format!("{}\t{}\t{}", self.job_class.as_deref().unwrap_or_default(), self.kind, words.join(" "))
    }

    /// The letter as users see it, with the params of `entry` in it.
    pub fn with_params<'a>(&'a self, entry: Option<&'a Entry>) -> impl Serialize + 'a {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            letter: &'a DeadLetter,
            params: Option<&'a RawValue>,
        }
        Whole { letter: self, params: entry.and_then(|entry| serde_json::from_str(entry.params()).ok()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_keeps_places_and_limits_but_not_ids() {
        let cause =
            |kind, message| DeadLetter::new("u".into(), Failure::new(kind, message), Timestamp::UNIX_EPOCH).cause();
        assert_eq!(
            cause(Kind::Trap, "panicked at a.rs:1:2: no user 7f\nmore"),
            "\ttrap\tpanicked at a.rs:1:2: no user #"
        );
        assert_eq!(cause(Kind::Timeout, "ran longer than 5s"), "\ttimeout\tran longer than 5s");
    }
}
