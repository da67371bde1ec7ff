//! Systems on which we read no resource usage.

use super::Switches;
use crate::profile::Run;

/// One for each [`Usage`](crate::events::Usage).
pub const COUNTS: usize = 4;
pub const PER_THREAD: bool = false;

pub fn current_cpu() -> usize {
    0
}

pub fn read(_: &mut [u64]) {}

pub fn of_process() -> Run {
    Run::default()
}

pub struct Thread;

impl Thread {
    pub fn current() -> Self {
        Self
    }

    pub fn id(&self) -> Option<u64> {
        None
    }

    pub fn name_of_current() -> String {
        std::thread::current().name().unwrap_or("unnamed").to_owned()
    }

    pub fn cpu_ns(&self) -> u64 {
        0
    }

    pub fn read(&self, _: &mut [u64]) {}

    pub fn switches(&self) -> Option<Switches> {
        None
    }
}
