//! Measuring how much of our cores other processes take.

use std::time::Instant;

/// Counters that only grow.
pub struct Reading {
    at: Instant,
    /// Seconds for which the cores ran anything.
    busy: f64,
    /// Seconds for which they ran this process.
    ours: f64,
    /// Times that one of our threads went to sleep.
    sleeps: f64,
}

/// What happened between two readings.
#[derive(Clone, Copy)]
pub struct Usage {
    /// How many cores' worth of time other processes left.
    pub free_cores: f64,
    /// For each second that we computed.
    pub sleep_rate: f64,
}

impl Reading {
    pub fn take(cores: &[usize]) -> Option<Self> {
        let ticks = busy_ticks(&std::fs::read_to_string("/proc/stat").ok()?, cores);
        // SAFETY: zeros are a valid `rusage`, and both calls only report.
        let (usage, ticks_in_a_second) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            (usage, libc::sysconf(libc::_SC_CLK_TCK))
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + 1e-6 * time.tv_usec as f64;
        Some(Self {
            at: Instant::now(),
            busy: ticks / ticks_in_a_second as f64,
            ours: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            sleeps: usage.ru_nvcsw as f64,
        })
    }

    pub fn since(&self, earlier: &Self, cores: usize) -> Usage {
        let ours = self.ours - earlier.ours;
        let others = (self.busy - earlier.busy - ours).max(0.0);
        Usage {
            free_cores: cores as f64 - others / (self.at - earlier.at).as_secs_f64(),
            sleep_rate: (self.sleeps - earlier.sleeps) / ours.max(1e-3),
        }
    }
}

/// The user, nice and system time of `cores`, from the text of `/proc/stat`.
fn busy_ticks(stat: &str, cores: &[usize]) -> f64 {
    let of_core = |line: &str| {
        let (core, times) = line.strip_prefix("cpu")?.split_once(' ')?;
        let ticks = times.split(' ').take(3).flat_map(str::parse::<f64>);
        cores.contains(&core.parse().ok()?).then(|| ticks.sum::<f64>())
    };
    stat.lines().filter_map(of_core).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_our_cores_count_and_idle_time_does_not() {
        let stat = "cpu  111 222 333 900\ncpu0 1 2 3 300\ncpu1 10 20 30 300\ncpu2 100 200 300 300\nctxt 5\n";
        assert_eq!(super::busy_ticks(stat, &[0, 2]), 606.0);
    }
}
