use std::error::Error;
use std::iter;
use std::time::Duration;

/// What a handler returns. The value is the job's result; `()` or `None` means that it has none.
pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// Why a job is not done, and so what happens to it next.
///
/// `?` makes a retry of any [`Error`], `anyhow::Error`, `Box<dyn Error>` or string. For that to be
/// coherent, `Failure` is not itself an `Error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Spends an attempt; the job runs again while it has attempts left.
    Retry {
        /// What went wrong.
        message: String,
        /// Replaces the handler's backoff for this one retry.
        after: Option<Duration>,
    },
    /// No attempt can succeed; the job becomes a dead letter at once.
    Discard(String),
    /// Runs the job again after this long, and spends no attempt.
    Snooze(Duration),
}

impl Failure {
    /// Tries again after the handler's backoff.
    pub fn retry<'a>(error: impl Into<Box<dyn Error + 'a>>) -> Self {
        Self::Retry { message: chain(&*error.into()), after: None }
    }

    /// Tries again after `delay`, in place of the handler's backoff.
    pub fn retry_after<'a>(delay: Duration, error: impl Into<Box<dyn Error + 'a>>) -> Self {
        Self::Retry { message: chain(&*error.into()), after: Some(delay) }
    }

    /// Gives up, whatever attempts are left.
    pub fn discard<'a>(error: impl Into<Box<dyn Error + 'a>>) -> Self {
        Self::Discard(chain(&*error.into()))
    }

    /// Runs the job again after `delay`, and spends no attempt.
    pub fn snooze(delay: Duration) -> Self {
        Self::Snooze(delay)
    }
}

impl<E: Into<Box<dyn Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::retry(error)
    }
}

/// An error and its causes on one line, outermost first.
fn chain(error: &dyn Error) -> String {
    let mut message = error.to_string();
    for cause in iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        // Many errors both print their cause and give it as their source.
        if !message.ends_with(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}
