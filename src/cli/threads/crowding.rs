//! Keeping threads quick when other processes hold the cores.
//!
//! A fit hands work between threads thousands of times a second. On idle cores it is quickest to spin until the
//! others arrive. On busy ones, each meeting then lasts until the scheduler next runs the slowest thread. So a
//! watcher changes how and where the threads wait. Their number and their work stay, and so do the results.

use super::usage::{Reading, Usage};
use libloading::os::unix::Library;
use std::{ffi::c_void, fs, thread, time::Duration};

/// Long enough for the kernel's counters, which tick a hundred times a second.
const WINDOW: Duration = Duration::from_millis(100);
/// Windows after which gathered threads are let go, so that the kernel can find them a better core.
const LONGEST_GATHERING: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Manner {
    /// Threads spin while they wait.
    Spinning,
    /// They sleep while they wait.
    Sleeping,
    /// They sleep, and share one core, where one of them is always ready to run.
    Gathered,
}

impl Manner {
    fn next(self, usage: Usage, threads: usize) -> Self {
        // One rival on a core takes half of it. The rest of the margin is for the counters' rounding.
        let is_crowded = usage.free_cores < 0.98 * threads as f64 - 0.3;
        let has_one_core_at_most = usage.free_cores < 1.5;
        // Spinning threads meet without sleeping, so of them the worst is assumed.
        let meets_often = self == Self::Spinning || usage.sleep_rate > 1000.0;
        match (is_crowded, has_one_core_at_most && meets_often) {
            (false, _) => Self::Spinning,
            (true, false) => Self::Sleeping,
            (true, true) => Self::Gathered,
        }
    }
}

/// Starts the watcher. Where the system does not tell how busy it is, nothing changes.
pub fn watch(threads: usize) {
    let cores = allowed_cores();
    if cores.len() > 1 {
        drop(thread::Builder::new().name("crowding".into()).spawn(move || adapt(&cores, threads.min(cores.len()))));
    }
}

fn adapt(cores: &[usize], threads: usize) -> Option<()> {
    let mut earlier = Reading::take(cores)?;
    let mut manner = Manner::Spinning;
    for window in 1..=usize::MAX {
        thread::sleep(WINDOW);
        let Some(reading) = Reading::take(cores) else { continue };
        let mut next = manner.next(reading.since(&earlier, cores.len()), threads);
        if manner == Manner::Gathered && next == Manner::Gathered && window % LONGEST_GATHERING == 0 {
            next = Manner::Sleeping;
        }
        change(manner, next, cores);
        manner = next;
        earlier = reading;
    }
    None
}

fn change(from: Manner, to: Manner, cores: &[usize]) {
    if from == to {
        return;
    }
    match from {
        Manner::Spinning => stop_spinning(cores.len()),
        Manner::Gathered => confine_threads(cores),
        Manner::Sleeping => None,
    };
    match to {
        Manner::Spinning => resume_spinning(),
        Manner::Gathered => main_core().and_then(|core| confine_threads(&[core])),
        Manner::Sleeping => None,
    };
}

/// GNU OpenMP, on which libtorch runs, reads how long to spin only when it is loaded. But it all but stops while
/// it has more threads than cores, so this thread takes a team of that size, which then lies asleep.
fn stop_spinning(cores: usize) -> Option<()> {
    type Work = extern "C" fn(*mut c_void);
    type Parallel = unsafe extern "C" fn(work: Work, data: *mut c_void, threads: u32, flags: u32);
    extern "C" fn nothing(_: *mut c_void) {}
    // SAFETY: this is the signature in libgomp's ABI, and the work reads no data.
    unsafe {
        Library::this().get::<Parallel>("GOMP_parallel").ok()?(nothing, std::ptr::null_mut(), cores as u32 + 1, 0)
    };
    Some(())
}

/// Dismisses this thread's team.
fn resume_spinning() -> Option<()> {
    type Pause = unsafe extern "C" fn(kind: i32) -> i32;
    const SOFT: i32 = 1;
    // SAFETY: this is the signature in OpenMP 5, and no parallel region is open on this thread.
    unsafe { Library::this().get::<Pause>("omp_pause_resource_all").ok()?(SOFT) };
    Some(())
}

fn allowed_cores() -> Vec<usize> {
    // SAFETY: zeros are an empty set, the call is given its size, and every index is inside it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &set)).collect()
    }
}

/// The core on which the main thread last ran.
fn main_core() -> Option<usize> {
    const PLACE_AFTER_NAME: usize = 36;
    fs::read_to_string("/proc/self/stat").ok()?.rsplit_once(") ")?.1.split(' ').nth(PLACE_AFTER_NAME)?.parse().ok()
}

/// Lets every thread of this process run on `cores` alone.
fn confine_threads(cores: &[usize]) -> Option<()> {
    // SAFETY: zeros are an empty set.
    let mut set: libc::cpu_set_t = unsafe { std::mem::zeroed() };
    // SAFETY: the kernel gave us these indices.
    cores.iter().for_each(|&core| unsafe { libc::CPU_SET(core, &mut set) });
    for task in fs::read_dir("/proc/self/task").ok()?.flatten() {
        let thread = task.file_name().to_str()?.parse().ok()?;
        // SAFETY: the call is given the set's size. It fails harmlessly for a thread that has just ended.
        unsafe { libc::sched_setaffinity(thread, size_of_val(&set), &set) };
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::{Manner::*, *};

    #[test]
    fn threads_give_way_only_as_far_as_the_crowd_calls_for() {
        for (from, threads, free_cores, sleep_rate, expected) in [
            (Spinning, 2, 1.85, 5000.0, Spinning),
            (Spinning, 2, 40.0, 5000.0, Spinning),
            (Spinning, 2, 1.0, 0.0, Gathered),
            (Spinning, 16, 12.0, 5000.0, Sleeping),
            (Sleeping, 16, 0.5, 5000.0, Gathered),
            (Gathered, 2, 0.6, 50.0, Sleeping),
            (Gathered, 2, 2.0, 5000.0, Spinning),
        ] {
            let next = from.next(Usage { free_cores, sleep_rate }, threads);
            assert_eq!(next, expected, "from {from:?}, with {free_cores} cores for {threads} threads");
        }
    }
}
