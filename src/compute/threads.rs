//! Sharing the cores between libtorch's threads and ours.

/// Dismisses libtorch's OpenMP threads until its next operation. Otherwise they spin for some
/// milliseconds after each one, and take cores from the parallel work that follows.
pub fn rest_libtorch() {
    #[cfg(target_os = "linux")]
    {
        use libloading::os::unix::Library;
        use std::sync::LazyLock;
        type Pause = unsafe extern "C" fn(kind: i32) -> i32;
        const SOFT: i32 = 1;
        // SAFETY: this is the signature in OpenMP 5, and libtorch's OpenMP library is never unloaded.
        static PAUSE: LazyLock<Option<Pause>> =
            LazyLock::new(|| unsafe { Library::this().get("omp_pause_resource_all").ok().map(|pause| *pause) });
        // SAFETY: no OpenMP region calls back into Rust, so none is open on this thread.
        PAUSE.map(|pause| unsafe { pause(SOFT) });
    }
}
