//! The time-stamp counter.

use std::arch::x86_64::_rdtsc;

use crate::machine::cpuid;

pub const NAME: &str = "rdtsc";

#[derive(Clone, Copy)]
pub struct Counter;

impl Counter {
    /// The counter must tick at one rate, and agree between CPUs. Linux checks both before it
    /// offers it as a clock source; elsewhere we take the CPU's word.
    pub fn detect() -> Option<Self> {
        const SOURCES: &str = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
        let trusted = match std::fs::read_to_string(SOURCES) {
            Ok(sources) => sources.split_whitespace().any(|source| source == "tsc"),
            Err(_) => cpuid::has_invariant_tsc(),
        };
        trusted.then_some(Self)
    }

    /// Not fenced: a fence would cost more than the few cycles of skew that it removes.
    #[inline(always)]
    pub fn read(self) -> u64 {
        // SAFETY: every x86-64 CPU has `rdtsc`, and it touches no memory.
        unsafe { _rdtsc() }
    }
}
