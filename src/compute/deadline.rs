//! A time by which long work must end.

use anyhow::{Result, ensure};
use std::time::{Duration, Instant};

/// The error of work that was given up for lack of time.
#[derive(Debug)]
pub struct OutOfTime;

impl std::fmt::Display for OutOfTime {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("it cannot end within the time budget")
    }
}

impl std::error::Error for OutOfTime {}

/// The default never passes.
#[derive(Clone, Copy, Default)]
pub struct Deadline(pub Option<Instant>);

impl Deadline {
    pub fn has_passed(self) -> bool {
        self.0.is_some_and(|end| Instant::now() >= end)
    }

    /// For work that is worth nothing until it is whole.
    pub fn check(self) -> Result<()> {
        ensure!(!self.has_passed(), OutOfTime);
        Ok(())
    }

    /// Gives up at once on work that would end too late.
    pub fn require(self, estimate: Duration) -> Result<()> {
        ensure!(self.0.is_none_or(|end| Instant::now() + estimate < end), OutOfTime);
        Ok(())
    }
}
