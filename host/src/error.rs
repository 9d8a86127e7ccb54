//! What the library's calls fail with.

use std::fmt;

/// What the library's calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its text names the cause and the fix.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    pushed: usize,
}

/// What a caller can do about an [`Error`] depends on this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A job, an address or a prefix is not valid. Nothing was sent.
    InvalidInput,
    /// Redis could not be reached, or did not answer. The call may have taken effect, and can be tried again.
    Unavailable,
    /// Redis refused the login, or its ACL refused a command.
    Denied,
    /// Redis is at its `maxmemory`.
    Full,
    /// The jobs reached the primary, but not all that their [`Durability`](crate::Durability) asks for.
    NotDurable,
    /// The consumer's jobs have been returned to the queue, so make a new one.
    LeaseLost,
    /// Anything else, such as a key of the wrong type.
    Other,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self { kind, message: format!("{cause:#}"), pushed: 0 }
    }

    pub(crate) fn invalid(cause: anyhow::Error) -> Self {
        Self::new(ErrorKind::InvalidInput, cause)
    }

    /// Keeps the kind of any such error that `cause` was made from.
    pub(crate) fn of(cause: anyhow::Error) -> Self {
        Self::new(cause.downcast_ref().map_or(ErrorKind::Other, Self::kind), cause)
    }

    pub(crate) fn after_pushing(self, pushed: usize) -> Self {
        Self { pushed, ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// For a push of many jobs, how many of the first are known to be in the queue.
    pub fn pushed(&self) -> usize {
        self.pushed
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
