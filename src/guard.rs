//! Turning panics into errors. tch panics when libtorch fails, as when a GPU runs out of memory,
//! and polars can on a damaged file.

use anyhow::{Result, anyhow};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work`, and returns any panic as an error.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|cause| {
        let message = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
        // libtorch appends a C++ backtrace.
        let message = message.unwrap_or("unknown cause").split("\\nException raised").next().unwrap_or_default();
        Err(anyhow!("{}", message.trim_start_matches("called `Result::unwrap()` on an `Err` value: ")))
    })
}
