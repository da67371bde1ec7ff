//! Raw ticks, which are converted to nanoseconds when they are reported.

use std::sync::OnceLock;
use std::time::Instant;

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(all(target_arch = "aarch64", target_os = "linux"), path = "aarch64.rs")]
mod cpu;

pub trait Clock: Copy + Send + Sync + 'static {
    fn ticks(&self) -> u64;
    fn ticks_per_ns(&self) -> f64;

    /// The same clock, if reading it calls no function. The hot path then saves no registers.
    #[inline(always)]
    fn inline(&self) -> Option<impl Fn() -> u64> {
        Some(|| self.ticks())
    }
}

/// The CPU's own counter where it can be trusted, else the system's monotonic clock.
#[derive(Clone, Copy)]
pub struct SystemClock {
    counter: Option<cpu::Counter>,
    origin: Instant,
    origin_ticks: u64,
}

impl SystemClock {
    /// All copies share an origin, so the rate is known better the longer the program runs.
    pub fn get() -> Self {
        static CLOCK: OnceLock<SystemClock> = OnceLock::new();
        let _gate = crate::sync::fork_gate();
        *CLOCK.get_or_init(|| {
            let mut clock =
                Self { counter: cpu::Counter::detect(), origin: Instant::now(), origin_ticks: 0 };
            if clock.counter.is_some() {
                (clock.origin, clock.origin_ticks) = clock.same_moment();
            }
            clock
        })
    }

    pub fn name(&self) -> &'static str {
        if self.counter.is_some() { cpu::NAME } else { "monotonic" }
    }

    /// Both clocks at once: the tightest of a few tries, as any one may be interrupted.
    fn same_moment(&self) -> (Instant, u64) {
        let attempt = || {
            let (before, instant, after) = (self.ticks(), Instant::now(), self.ticks());
            (after.wrapping_sub(before), instant, before.midpoint(after))
        };
        let (_, instant, ticks) = attempt().min(attempt()).min(attempt());
        (instant, ticks)
    }

    #[cold]
    fn monotonic_ticks(&self) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }
}

impl Clock for SystemClock {
    #[inline(always)]
    fn ticks(&self) -> u64 {
        match self.counter {
            Some(counter) => counter.read(),
            None => self.monotonic_ticks(),
        }
    }

    #[inline(always)]
    fn inline(&self) -> Option<impl Fn() -> u64> {
        self.counter.map(|counter| move || counter.read())
    }

    fn ticks_per_ns(&self) -> f64 {
        let (instant, ticks) = self.same_moment();
        let elapsed_ns = instant.duration_since(self.origin).as_nanos();
        if self.counter.is_none() || elapsed_ns == 0 || ticks <= self.origin_ticks {
            return 1.0;
        }
        (ticks - self.origin_ticks) as f64 / elapsed_ns as f64
    }
}
