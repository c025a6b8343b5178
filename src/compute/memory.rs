//! Refusing work that cannot fit, before it starts.

use super::{device::device_name, driver, fault::Fault};
use anyhow::Result;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use tch::Device;

/// Bytes that this process can still take: the least of free memory, its container's limit and `ulimit -v`.
pub fn available() -> u64 {
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything())).ok();
    let limits = system.as_ref().and_then(System::cgroup_limits);
    let container = limits.map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let machine = system.as_ref().map(System::available_memory).filter(|&bytes| bytes > 0);
    [machine, container, address_space_left()].into_iter().flatten().min().unwrap_or(u64::MAX)
}

#[cfg(target_os = "linux")]
fn address_space_left() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: both calls only report, the first into a valid struct.
    let (_, page) = unsafe { (libc::getrlimit(libc::RLIMIT_AS, &mut limit), libc::sysconf(libc::_SC_PAGESIZE)) };
    let pages: u64 = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').next()?.parse().ok()?;
    Some(limit.rlim_cur.saturating_sub(pages * page as u64))
}

#[cfg(not(target_os = "linux"))]
fn address_space_left() -> Option<u64> {
    None
}

/// Fails unless there is room for `floats` 4-byte numbers.
pub fn require(floats: f64, what: &str, remedy: &str) -> Result<()> {
    const NOT_WORTH_ASKING: f64 = 32e6;
    let bytes = 4.0 * floats;
    if bytes > NOT_WORTH_ASKING {
        let free = available() as f64;
        if bytes > free {
            let [needed, free] = [bytes, free].map(|bytes| bytes / 1e9);
            return Err(Fault::OutOfMemory
                .error(format!("{what} needs {needed:.2} GB of memory and {free:.2} GB is free: {remedy}")));
        }
    }
    Ok(())
}

/// A GPU's whole memory, in bytes. What is free would mislead, since libtorch keeps what it once used for reuse.
pub fn of_gpu(device: Device) -> Option<u64> {
    if let Device::Cuda(index) = device { driver::total_memory(index) } else { None }
}

/// [`require`] for numbers that live on a device.
pub fn require_on(device: Device, floats: f64, what: &str, remedy: &str) -> Result<()> {
    if !device.is_cuda() {
        return require(floats, what, remedy);
    }
    let needed = 4.0 * floats / 1e9;
    match of_gpu(device).map(|bytes| bytes as f64 / 1e9) {
        Some(whole) if needed > whole => Err(Fault::OutOfMemory.error(format!(
            "{what} needs {needed:.2} GB of memory and {} has {whole:.2} GB: {remedy}",
            device_name(device)
        ))),
        _ => Ok(()),
    }
}

/// How many 4-byte numbers a piece of work should hold at once: `usual`, or fewer on a small GPU.
pub fn piece(device: Device, usual: usize) -> usize {
    // A piece has several temporaries of its own size, and the model needs its room too.
    const SHARE: u64 = 64;
    of_gpu(device).map_or(usual, |bytes| usual.min((bytes / 4 / SHARE) as usize).max(1))
}

/// Asks for a vector's capacity in huge pages. A large one then costs far fewer page faults and TLB misses.
pub fn in_huge_pages<T>(values: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    if let bytes @ 5_000_000.. = values.capacity() * size_of::<T>() {
        const PAGE: usize = 1 << 21;
        let skipped = values.as_ptr().addr().next_multiple_of(PAGE) - values.as_ptr().addr();
        let start = values.as_ptr().wrapping_byte_add(skipped).cast_mut().cast();
        // SAFETY: the range lies inside the allocation, and the advice changes no content.
        unsafe { libc::madvise(start, (bytes - skipped) / PAGE * PAGE, libc::MADV_HUGEPAGE) };
    }
    values
}

/// Asks for some values in cache, without waiting for them.
#[inline]
pub fn fetch_ahead<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in values.iter().step_by(64 / size_of::<T>()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it changes no content.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(line).cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}
