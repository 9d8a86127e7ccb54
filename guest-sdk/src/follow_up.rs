use std::io;
use std::time::Duration;

use serde::Serialize;

use crate::sys;

/// A job to push in the same atomic step as this job's ack, so an attempt that fails pushes nothing.
///
/// ```
/// # use std::time::Duration;
/// use jobcell_guest::{FollowUp, json};
///
/// FollowUp::new("mail.remind", json!({"user": 7}))?.delay(Duration::from_secs(3600)).unique("remind:7").push()?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a follow-up does nothing until it is pushed"]
#[non_exhaustive]
pub struct FollowUp {
    /// The job's class.
    pub class: String,
    /// JSON text.
    pub params: String,
    /// Counted from the ack.
    pub delay: Duration,
    /// See [`unique`](Self::unique()).
    pub unique: Option<String>,
}

impl FollowUp {
    /// `params` must serialise to an object, an array or `null`.
    pub fn new(class: &str, params: impl Serialize) -> io::Result<Self> {
        let params = serde_json::to_string(&params)?;
        Ok(Self { class: class.to_owned(), params, delay: Duration::ZERO, unique: None })
    }

    /// Runs it this long after the ack.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Adds nothing while a job that this handler pushed with the same key is waiting or running.
    pub fn unique(self, key: impl Into<String>) -> Self {
        Self { unique: Some(key.into()), ..self }
    }

    /// Returns its uid. It fails if the handler may not push its class.
    pub fn push(self) -> io::Result<String> {
        sys::push(self).map_err(io::Error::other)
    }
}

/// Pushes a [`FollowUp`] with no delay, and returns its uid.
pub fn push(class: &str, params: impl Serialize) -> io::Result<String> {
    FollowUp::new(class, params)?.push()
}

/// Pushes a set of jobs, and returns the batch's id.
///
/// `then` runs once, when all of them have ended, with the params
/// `{"batch": ID, "total": N, "failed": N, "params": ITS_OWN}`.
pub fn push_batch(jobs: impl IntoIterator<Item = FollowUp>, then: Option<FollowUp>) -> io::Result<String> {
    sys::push_batch(jobs.into_iter().collect(), then).map_err(io::Error::other)
}
