//! Allocator settings. They hold for the whole process, so the library leaves them to its host.

/// Makes glibc keep freed blocks. Otherwise each large temporary tensor of a full-batch step under autograd is
/// mapped and zeroed afresh by the kernel, which costs more than the arithmetic on it.
///
/// Memory then never returns to the system, so call this only for such a fit, and after the data is read.
pub fn reuse_freed_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these calls only set allocator parameters.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
    }
}
