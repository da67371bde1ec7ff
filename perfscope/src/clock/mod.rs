//! Timestamps, and the CPU time of threads.

mod thread;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[cfg(posix)]
pub use thread::ThreadCpuClock;
pub use thread::thread_cpu_ns;

pub trait Clock: Send + Sync {
    /// In nanoseconds, and never 0.
    fn now(&self) -> u64;
}

/// For a simulation. It only keeps order, as each reading is one more than the last. With a real
/// clock our own branches and memory accesses would differ between runs, and so would the simulated
/// caches and predictor that the program finds.
pub struct LogicalClock;

impl Clock for LogicalClock {
    fn now(&self) -> u64 {
        static READINGS: AtomicUsize = AtomicUsize::new(1);
        READINGS.fetch_add(1, Relaxed) as u64
    }
}

/// The system's monotonic clock. The CPU's own counter is a few nanoseconds cheaper to read, but it
/// runs on or starts anew when the machine is suspended, and this clock stands still.
pub struct SystemClock;

impl SystemClock {
    pub const NAME: &str = "monotonic";
}

impl Clock for SystemClock {
    /// Not through `Instant`, whose subtraction has a branch: the instructions here are calibrated.
    #[cfg(target_os = "linux")]
    fn now(&self) -> u64 {
        thread::read_ns(libc::CLOCK_MONOTONIC)
    }

    #[cfg(not(target_os = "linux"))]
    fn now(&self) -> u64 {
        use std::time::Instant;
        // Calibration sets it under the fork gate, so no child finds it half set.
        static ORIGIN: std::sync::OnceLock<Instant> = std::sync::OnceLock::new();
        1 + ORIGIN.get_or_init(Instant::now).elapsed().as_nanos() as u64
    }
}
