use serde::de::DeserializeOwned;

use crate::{Failure, Result};

/// One attempt at one job. A handler gets it by taking `&Job` as its second argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// The same on every attempt, so it can serve as an idempotency key.
    pub uid: String,
    /// The job's class.
    pub class: String,
    /// JSON text, byte for byte as the producer wrote it; `null` if it wrote none.
    pub params: String,
    /// 1 on the first attempt.
    pub attempt: u32,
    /// How many attempts the job gets in all.
    pub max_attempts: u32,
}

impl Job {
    /// The first of three attempts, for tests. `params` is JSON text or a [`json!`](crate::json).
    pub fn new(class: &str, params: impl ToString) -> Self {
        Self { uid: "0".repeat(32), class: class.to_owned(), params: params.to_string(), attempt: 1, max_attempts: 3 }
    }

    /// Whether a retry now would make the job a dead letter.
    pub fn is_last_attempt(&self) -> bool {
        self.attempt >= self.max_attempts
    }

    /// Producers spell "no params" in three ways (PHP's is `[]`), so each stands in for the others.
    pub(crate) fn parse_params<P: DeserializeOwned>(&self) -> Result<P> {
        let parse = serde_json::from_str;
        let mut params = parse(&self.params);
        if params.is_err() && is_empty(&self.params) {
            // `{}` goes last because its error is the one to report: it names a missing field.
            params = parse("null").or_else(|_| parse("[]")).or_else(|_| parse("{}"));
        }
        params.map_err(|error| Failure::Discard(format!("invalid params: {error}")))
    }
}

fn is_empty(json: &str) -> bool {
    let tokens = || json.bytes().filter(|byte| !byte.is_ascii_whitespace());
    ["null", "[]", "{}"].iter().any(|empty| tokens().eq(empty.bytes()))
}
