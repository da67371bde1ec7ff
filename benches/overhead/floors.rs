//! What no profiler can beat: nothing, two clock readings, and two counter readings.

use std::hint::black_box;
use std::io;
use std::os::fd::AsRawFd;

use perf_event::events::{Event, Hardware, Software};
use perf_event::{Builder, Counter, ReadFormat};

use crate::bodies::Body;
use crate::tool::Tool;

pub struct Bare;

impl Tool for Bare {
    fn start() -> Self {
        Self
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        body.run();
    }
}

/// The CPU's own counter, unfenced, as perfscope reads it.
pub struct ClockPair;

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn ticks() -> u64 {
    // SAFETY: every x86-64 CPU has `rdtsc`, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn ticks() -> u64 {
    let count;
    // SAFETY: Linux lets user space read this register, and reading has no effect.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) count, options(nostack)) };
    count
}

impl Tool for ClockPair {
    fn start() -> Self {
        Self
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        let start = ticks();
        body.run();
        black_box(ticks().wrapping_sub(start));
    }
}

/// A plain `read` of a group of perfscope's default events. The leader is first.
pub struct GroupReadPair(Vec<Counter>);

impl GroupReadPair {
    fn open<E: Event + Copy>(leader: E, members: &[E]) -> io::Result<Self> {
        let times = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
        let format = ReadFormat::GROUP | times;
        let mut group = vec![Builder::new(leader).read_format(format).build()?];
        for &member in members {
            let member = Builder::new(member).enabled(true).build_with_group(&mut group[0])?;
            group.push(member);
        }
        group[0].enable()?;
        Ok(Self(group))
    }

    #[inline(always)]
    fn read(&self) {
        let mut values = [0_u64; 8];
        let (leader, size) = (self.0[0].as_raw_fd(), size_of_val(&values));
        // SAFETY: `values` is valid for writing `size` bytes.
        assert!(unsafe { libc::read(leader, values.as_mut_ptr().cast(), size) } > 0);
    }
}

impl Tool for GroupReadPair {
    fn start() -> Self {
        Self::open(Hardware::CPU_CYCLES, &[Hardware::INSTRUCTIONS, Hardware::CACHE_MISSES])
            .or_else(|_| Self::open(Software::TASK_CLOCK, &[Software::PAGE_FAULTS]))
            .expect("this row needs perf_event_open")
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        self.read();
        body.run();
        self.read();
    }
}
