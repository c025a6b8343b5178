//! Turning panics into errors. tch panics when libtorch fails, as when a GPU runs out of memory,
//! and polars can on a damaged file.

use super::fault::Fault;
use anyhow::{Result, anyhow};
use std::{
    fmt::{self, Display},
    panic::{AssertUnwindSafe, catch_unwind},
};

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

/// Marks the error of work that did not fit a GPU, so that whoever knows the model can add advice.
#[derive(Debug)]
pub struct GpuFull;

impl Display for GpuFull {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the GPU has no room for this work, which --device cpu runs on the CPU")
    }
}

/// How libtorch's allocator, the CUDA runtime, and cuBLAS or cuSOLVER each say it.
const OUT_OF_MEMORY: [&str; 3] = ["CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED"];

/// Drops libtorch's C++ backtrace, and its advice to users of Python.
fn plain(message: &str) -> anyhow::Error {
    let message = message.split("Exception raised").next().unwrap_or_default().trim_end_matches("\\n").trim_end();
    let message = message.trim_start_matches("called `Result::unwrap()` on an `Err` value: ");
    let message = message.trim_start_matches("Torch(\"").trim_start_matches("Internal torch error: ");
    // A panic's message has its line ends escaped.
    let first_line = message.lines().flat_map(|line| line.split("\\n")).next().unwrap_or_default();
    if OUT_OF_MEMORY.iter().any(|words| message.contains(words)) {
        let opening = Vec::from_iter(first_line.split(". ").take(2)).join(". ");
        return Fault::OutOfMemory.error(opening).context(GpuFull);
    }
    anyhow!("{}", if first_line.contains("CUDA error") { first_line } else { message })
}
