//! The process's threads: how many there are, and how they share the cores with other processes.

#[cfg(target_os = "linux")]
mod crowding;
#[cfg(target_os = "linux")]
mod usage;

use anyhow::{Context, Result};

/// Starts as many threads as `chosen`, or one for each core. No other thread may be running yet.
/// Only threads that share one task gain by giving way to other processes.
pub fn start(chosen: Option<usize>, share_a_task: bool) -> Result<()> {
    let count = chosen.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    // polars would count the cores when it is first used, which may be while we keep to one.
    if chosen.is_some() || std::env::var_os("POLARS_MAX_THREADS").is_none() {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("POLARS_MAX_THREADS", count.to_string()) };
    }
    // libtorch does not see a container's limit on cores.
    if chosen.is_some() || tch::get_num_threads() as usize > count {
        tch::set_num_threads(count as i32);
    }
    rayon::ThreadPoolBuilder::new().num_threads(chosen.unwrap_or(0)).build_global().context("cannot start threads")?;
    if share_a_task && count > 1 {
        #[cfg(target_os = "linux")]
        crowding::watch(count);
    }
    Ok(())
}
