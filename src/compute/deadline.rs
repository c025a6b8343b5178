//! When long work must end.

use super::{cancel::Cancel, fault::Fault};
use anyhow::Result;
use std::time::{Duration, Instant};

/// A time budget and a cancel token. The default is never due.
#[derive(Clone, Copy, Default)]
pub struct Deadline<'a> {
    pub(crate) end: Option<Instant>,
    pub(crate) cancel: Option<&'a Cancel>,
}

pub fn out_of_time() -> anyhow::Error {
    Fault::OutOfTime.error("it cannot end within the time budget")
}

impl Deadline<'_> {
    pub(crate) fn is_cancelled(self) -> bool {
        self.cancel.is_some_and(Cancel::is_requested)
    }

    /// Whether to leave the rest of the work, such as an epoch's batches.
    pub fn is_due(self) -> bool {
        self.is_cancelled() || self.end.is_some_and(|end| Instant::now() >= end)
    }

    /// Fails if it is due, for work that is worth nothing until it is whole.
    pub fn check(self) -> Result<()> {
        self.require(Duration::ZERO)
    }

    /// Gives up at once on work that would end too late.
    pub fn require(self, estimate: Duration) -> Result<()> {
        self.cancel.map_or(Ok(()), Cancel::check)?;
        if self.end.is_some_and(|end| Instant::now() + estimate >= end) { Err(out_of_time()) } else { Ok(()) }
    }
}
