//! Kinds of error, for callers who act on them.

use std::fmt::{self, Display};

/// The kind of an error from this crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A file, a setting or a request is at fault, and the same call will fail again.
    BadInput,
    /// The input was accepted, but the fit diverged or libtorch failed.
    FailedFit,
    /// The work would not fit in memory.
    OutOfMemory,
    /// The work could not end within its budget.
    OutOfTime,
    /// A [`Cancel`](crate::Cancel) token stopped it.
    Cancelled,
    /// The output could not be written.
    FailedWrite,
}

#[derive(Debug)]
struct Marked {
    fault: Fault,
    message: String,
}

impl Display for Marked {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Marked {}

impl Fault {
    /// The kind of an error, whatever context has been added to it.
    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Marked>().map_or(Self::BadInput, |marked| marked.fault)
    }

    pub(crate) fn error(self, message: impl Display) -> anyhow::Error {
        Marked { fault: self, message: message.to_string() }.into()
    }

    /// Gives an error this kind, unless it has one.
    pub(crate) fn mark(self, error: anyhow::Error) -> anyhow::Error {
        if error.is::<Marked>() { error } else { self.error(format!("{error:#}")) }
    }
}
