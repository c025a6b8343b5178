//! The limits that docs/data.md states. Every form of file passes through these checks.

use anyhow::{Result, ensure};

pub const MOST_BYTES: u64 = 8 << 30;
pub const MOST_COLUMNS: usize = 10_000;
pub const LONGEST_LINE: usize = 1 << 20;
pub const LARGEST_RATING: f32 = 1e6;
const MOST_ROWS: usize = 1_000_000_000;

pub fn bytes(count: u64) -> Result<()> {
    ensure!(count <= MOST_BYTES, "it is larger than the limit of {} GiB", MOST_BYTES >> 30);
    Ok(())
}

pub fn rows(count: usize) -> Result<()> {
    ensure!(count <= MOST_ROWS, "it has more than the limit of {MOST_ROWS} rows");
    Ok(())
}

pub fn columns(count: usize) -> Result<()> {
    ensure!(count <= MOST_COLUMNS, "it has more than the limit of {MOST_COLUMNS} columns");
    Ok(())
}

pub fn line(length: usize) -> Result<()> {
    ensure!(length <= LONGEST_LINE, "it is longer than the limit of {} MiB", LONGEST_LINE >> 20);
    Ok(())
}

/// Fails unless the machine has room for so many bytes of a table.
pub fn memory(bytes: f64) -> Result<()> {
    crate::compute::memory::require(bytes / 4.0, "reading it", "use a sample of the rows, or a larger machine")
}
