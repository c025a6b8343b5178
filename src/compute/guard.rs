//! Turning panics into errors. tch panics when libtorch fails, as when a GPU runs out of memory,
//! and polars can on a damaged file.

use super::fault::Fault;
use anyhow::{Result, anyhow};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work`, and returns any panic as an error.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Err(error)) if error.is::<tch::TchError>() => Err(plain(&format!("{error:#}"))),
        Ok(outcome) => outcome,
        Err(cause) => {
            let message = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
            Err(plain(message.unwrap_or("unknown cause")))
        }
    }
}

/// Drops libtorch's C++ backtrace, and adds a remedy where there is one.
fn plain(message: &str) -> anyhow::Error {
    let message = message.split("Exception raised").next().unwrap_or_default().trim_end_matches("\\n").trim_end();
    let message =
        message.trim_start_matches("called `Result::unwrap()` on an `Err` value: ").trim_start_matches("Torch(\"");
    if message.contains("CUDA out of memory") {
        return Fault::OutOfMemory.error(format!("{message}; use a smaller model or batch, or pass --device cpu"));
    }
    anyhow!("{message}")
}
